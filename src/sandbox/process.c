/* Process mode: the command takes our place, pointed at the proxy. Nothing is enforced. */
#include "sandbox/plan.h"

#include "base/env.h"
#include "sandbox/agents.h"
#include "sandbox/child.h"

#include <openssl/x509.h>
#include <unistd.h>

enum { BUNDLE_MAX = 16 * 1024 * 1024, WGETRC_MAX = 1024 * 1024 };

static const char *system_roots(void)
{
    const char *const usual[] = {
        X509_get_default_cert_file(),
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/cert.pem",
    };

    for (size_t i = 0; i < AV_COUNT(usual); i++)
        if (access(usual[i], R_OK) == 0)
            return usual[i];
    return NULL;
}

/* Leaves out what is there already, so that a run inside a run does not grow the bundle. */
static void add_roots(av_buf *bundle, av_str pem)
{
    pem = av_str_trim(pem);
    if (pem.len > 0 && av_str_find(av_buf_str(bundle), pem) == AV_NOWHERE) {
        av_buf_add(bundle, pem);
        av_buf_add_char(bundle, '\n');
    }
}

/* A file that cannot be read was not trusted before either. */
static void add_roots_from(av_buf *bundle, const char *path)
{
    AV_AUTO(av_buf) pem = {.max = BUNDLE_MAX};
    av_err ignored;

    if (path && av_file_read(path, &pem, &ignored))
        add_roots(bundle, av_buf_str(&pem));
}

/* These variables replace a client's roots, and hosts outside the proxy still need them. */
static bool write_bundle(const char *path, av_str ca_pem, av_err *err)
{
    AV_AUTO(av_buf) bundle = {.max = BUNDLE_MAX};

    if (!av_env("SSL_CERT_FILE"))
        add_roots_from(&bundle, system_roots());
    for (const char *const *name = av_bundle_variables; *name; name++)
        add_roots_from(&bundle, av_env(*name));
    add_roots(&bundle, ca_pem);
    if (bundle.overflow)
        return av_err_set(err, AV_ERR_TOO_LARGE, "the trusted roots take over %d bytes",
                          BUNDLE_MAX);
    return av_file_refresh(path, av_buf_str(&bundle), 0600, err);
}

/* wget on GnuTLS takes roots from no variable, so it gets the system's settings and one more. */
static bool write_wgetrc(const char *path, const char *bundle_path, av_err *err)
{
    const char *system_file = av_env("SYSTEM_WGETRC") ? av_env("SYSTEM_WGETRC") : "/etc/wgetrc";
    AV_AUTO(av_buf) text = {.max = WGETRC_MAX};

    if (strcmp(system_file, path) == 0) /* a run inside a run */
        return true;
    if (!av_file_read(system_file, &text, err))
        av_buf_clear(&text);
    av_buf_addf(&text, "\nca_certificate = %s\n", bundle_path);
    return av_file_refresh(path, av_buf_str(&text), 0600, err);
}

bool av_run_as_process(const av_plan *plan, AV_UNUSED int *status, av_err *err)
{
    const av_launch_request *request = &plan->request;
    AV_AUTO(av_arena) arena = {0};
    AV_AUTO(av_broker) broker = {0};
    AV_OWNED(char) *ca_path = av_state_path("mitm-ca.pem", err);
    AV_OWNED(char) *bundle_path = av_state_path("ca-bundle.pem", err);
    AV_OWNED(char) *wgetrc_path = av_state_path("wgetrc", err);
    const char *program = av_find_program(request->command[0], &arena);

    if (!program)
        return av_err_set(err, AV_ERR_NOT_FOUND, "command not found: %s", request->command[0]);
    if (!ca_path || !bundle_path || !wgetrc_path ||
        !av_broker_open(&broker, &request->broker, true, err) || !av_make_state_dir(err) ||
        !av_file_refresh(ca_path, broker.ca_pem, 0600, err) ||
        !write_bundle(bundle_path, broker.ca_pem, err) ||
        !write_wgetrc(wgetrc_path, bundle_path, err) ||
        !av_broker_mint(&broker, &request->broker, err))
        return false;

    av_access access = {broker.token, broker.vault, broker.client.address,
                        broker.proxy, ca_path,      bundle_path};
    av_vector pointers = av_environment_for_access(&access, &arena);
    av_vector environment = av_environment_for_command(av_own_environment(), &plan->variables,
                                                       &broker.placeholders, false, &arena);
    av_vector_addf(&pointers, "SYSTEM_WGETRC=%s", wgetrc_path);
    av_variables_set_all(&environment, &pointers);
    av_agent_teach(program, environment.items);

    execve(program, (char *const *)request->command, (char *const *)environment.items);
    return av_err_errno(err, "cannot run %s", program);
}
