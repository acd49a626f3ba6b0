/* The files that lead a native sandbox's programs to its doors. */
#include "sandbox/doors.h"

#include "base/env.h"
#include "sandbox/child.h"
#include "sandbox/trust.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define CA_FILE "/run/agent-vault/ca.pem"
#define BUNDLE_FILE "/run/agent-vault/ca-bundle.pem"
#define JAVA_STORE "lib/security/cacerts"

static void add_file(av_furnishings *out, const char *path, av_str contents)
{
    AV_ASSERT(out->file_count < AV_INSIDE_FILES_MAX);
    out->files[out->file_count++] = (av_inside_file){path, contents};
}

/* Returns the real path; or NULL, if the host has no such file and so no program looks for it. */
static const char *cover(av_furnishings *out, const char *path, av_str contents, av_arena *arena)
{
    char real[PATH_MAX];

    if (!realpath(path, real))
        return NULL;
    for (size_t i = 0; i < out->file_count; i++)
        if (strcmp(out->files[i].path, real) == 0)
            return out->files[i].path;
    add_file(out, av_arena_format(arena, "%s", real), contents);
    return out->files[out->file_count - 1].path;
}

static void furnish_names(av_furnishings *out, av_arena *arena)
{
    char name[AV_HOST_MAX + 1] = "";

    gethostname(name, sizeof name - 1);
    cover(out, "/etc/hosts",
          av_str_of(av_arena_format(arena, "127.0.0.1 localhost %s\n::1 localhost\n", name)),
          arena);
    /* With no search list, a name reaches the proxy as the program wrote it. */
    cover(out, "/etc/resolv.conf", AV_STR("nameserver 127.0.0.1\nsearch .\n"), arena);
    cover(out, "/etc/nsswitch.conf", AV_STR("passwd: files\ngroup: files\nhosts: files dns\n"),
          arena);
}

static void furnish_bundle(av_furnishings *out, av_str bundle, av_arena *arena)
{
    for (const char *const *path = av_system_bundles; *path; path++) {
        const char *real = cover(out, *path, bundle, arena);

        if (!out->access.bundle_path)
            out->access.bundle_path = real;
    }
    if (!out->access.bundle_path) {
        out->access.bundle_path = BUNDLE_FILE;
        add_file(out, BUNDLE_FILE, bundle);
    }
}

/* Java 8 keeps its store one folder further down. */
static void add_stores_of(av_vector *stores, av_str java_home)
{
    av_vector_addf(stores, "%.*s/" JAVA_STORE, AV_FMT(java_home));
    av_vector_addf(stores, "%.*s/jre/" JAVA_STORE, AV_FMT(java_home));
}

/* A distribution's Javas all link to one store. Any other has its own. */
static av_vector java_stores(av_arena *arena)
{
    av_vector stores = {.arena = arena};
    const char *program = av_find_program("java", arena);
    char real[PATH_MAX];

    av_vector_add_all(&stores, AV_WORDS("/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"));
    if (av_env("JAVA_HOME"))
        add_stores_of(&stores, av_str_of(av_env("JAVA_HOME")));
    if (program && realpath(program, real) && av_str_ends(av_str_of(real), AV_STR("/bin/java")))
        add_stores_of(&stores, av_str_head(av_str_of(real), strlen(real) - strlen("/bin/java")));
    return stores;
}

static bool furnish_java(const av_plan *plan, av_furnishings *out, av_str bundle, av_arena *arena,
                         av_err *err)
{
    av_vector paths = java_stores(arena);
    AV_AUTO(av_buf) store = {.max = AV_TRUST_MAX};
    av_str contents = {0};

    for (size_t i = 0; i < paths.count; i++) {
        /* One that an agent could have made may be a link to any file. */
        if (access(paths.items[i], F_OK) != 0 || av_plan_can_change(plan, paths.items[i]))
            continue;
        if (contents.len == 0) {
            if (!av_trust_java_store(bundle, &store, err))
                return false;
            contents = av_arena_copy(arena, av_buf_str(&store));
        }
        cover(out, paths.items[i], contents, arena);
    }
    return true;
}

bool av_doors_furnish(const av_plan *plan, const av_broker *broker, av_arena *arena,
                      av_furnishings *out, av_err *err)
{
    AV_AUTO(av_buf) bundle = {.max = AV_TRUST_MAX};

    *out = (av_furnishings){0};
    out->access = (av_access){
        .token = broker->token,
        .vault = broker->vault,
        .api_url = av_arena_format(arena, "http://127.0.0.1:%d", AV_INSIDE_API_PORT),
        .proxy = {.host = "127.0.0.1", .port = AV_INSIDE_PROXY_PORT, .is_ip = true},
        .ca_path = CA_FILE,
    };
    if (!av_trust_bundle(broker->ca_pem, &bundle, err))
        return false;
    add_file(out, CA_FILE, broker->ca_pem);
    furnish_names(out, arena);
    furnish_bundle(out, av_arena_copy(arena, av_buf_str(&bundle)), arena);
    return furnish_java(plan, out, av_buf_str(&bundle), arena, err);
}
