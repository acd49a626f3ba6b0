#include "sandbox/environment.h"

#include "base/encoding.h"
#include "base/log.h"
#include "policy/catalog.h"

enum { NAME_MAX_BYTES = 255, REQUESTED_MAX = 256 };

// clang-format off
const char *const av_bundle_variables[] = {
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE",
    "PIP_CERT", "CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NPM_CONFIG_CAFILE",
    "npm_config_cafile", NULL,
};
static const char *const ca_variables[] = {"NODE_EXTRA_CA_CERTS", "DENO_CERT", NULL};
static const char *const proxy_variables[] = {
    "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "OPENCLAW_PROXY_URL", NULL,
};
static const char *const bypass_variables[] = {"NO_PROXY", "no_proxy", NULL};

/* Never inherited either: ours to set, a way round the proxy, or a secret of the server's. */
static const char *const withheld[] = {
    "AGENT_VAULT_TOKEN", "AGENT_VAULT_ADDR", "AGENT_VAULT_VAULT", "NODE_USE_ENV_PROXY",
    "ALL_PROXY", "all_proxy",
    "AGENT_VAULT_*PASSWORD*", "AGENT_VAULT_UPSTREAM_PROXY", "AGENT_VAULT_FROM_TOKEN",
    "INFISICAL_UNIVERSAL_AUTH_CLIENT_SECRET", "INFISICAL_LDAP_AUTH_PASSWORD", NULL,
};

static const char *const inherited_by_sandboxes[] = {
    "TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "TZ",
    "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY",
    "LC_NUMERIC", "LC_TIME", NULL,
};

/* These steer programs, so whoever names a credential on the server must not get to set them. */
static const char *const never_placeholders[] = {
    "*PATH", "*HOME", "*_PROXY", "AGENT_VAULT_*", "LD_*", "DYLD_*", "LC_*", "XDG_*", "OPENSSL_*",
    "USER", "LOGNAME", "HOSTNAME", "SHELL", "PWD", "OLDPWD", "TMPDIR", "TMP", "TEMP", "DISPLAY",
    "IFS", "ENV", "BASH_ENV", "BASHOPTS", "SHELLOPTS", "PS[0-4]", "PROMPT_COMMAND", "ZDOTDIR",
    "EDITOR", "VISUAL", "PAGER", "BROWSER", "SSL_CERT_DIR", "SSH_AUTH_SOCK", "*_ASKPASS",
    "NODE_OPTIONS", "PYTHONSTARTUP", "PERL5LIB", "PERL5OPT", "RUBYLIB", "RUBYOPT", "*JAVA*_OPTIONS",
    "GIT_CONFIG*", "GIT_DIR", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSL_NO_VERIFY", "GIT_EDITOR",
    "GIT_PAGER", "DOCKER_HOST", "CLAUDE_CONFIG_DIR", "*WGETRC", NULL,
};
// clang-format on

static bool matches(av_str name, const char *const *patterns)
{
    AV_OWNED(char) *text = av_str_dup(name);

    return av_words_match(patterns, text);
}

static bool is_managed(av_str name)
{
    return matches(name, av_bundle_variables) || matches(name, ca_variables) ||
           matches(name, proxy_variables) || matches(name, bypass_variables) ||
           matches(name, withheld);
}

av_str av_variable_name(const char *entry)
{
    return (av_str){entry, strcspn(entry, "=")};
}

const char *av_variables_find(const char *const *list, av_str name)
{
    for (; list && *list; list++)
        if (av_str_eq(av_variable_name(*list), name))
            return *list;
    return NULL;
}

void av_variables_set(av_vector *list, const char *entry)
{
    for (size_t i = 0; i < list->count; i++) {
        if (av_str_eq(av_variable_name(list->items[i]), av_variable_name(entry))) {
            list->items[i] = entry;
            return;
        }
    }
    av_vector_add(list, entry);
}

void av_variables_set_all(av_vector *list, const av_vector *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        av_variables_set(list, entries->items[i]);
}

static bool is_name_char(char c)
{
    return av_is_alnum(c) || c == '_';
}

bool av_is_variable_name(av_str name)
{
    return name.len > 0 && !av_is_digit(name.ptr[0]) && av_str_all(name, is_name_char);
}

bool av_environment_request(av_vector *requested, const char *text, const char *const *inherited,
                            av_err *err)
{
    av_str name = av_variable_name(text);

    /* Not echoed: what is not a name may be a secret, pasted in the wrong place. */
    if (name.len > NAME_MAX_BYTES || !av_is_variable_name(name))
        return av_err_set(err, AV_ERR_INVALID,
                          "--env takes NAME or NAME=VALUE; a name has up to %d letters, digits "
                          "and underscores, and no digit first",
                          NAME_MAX_BYTES);
    if (is_managed(name) || av_str_starts(name, AV_STR("AGENT_VAULT_")))
        return av_err_set(err, AV_ERR_INVALID, "--env cannot set %.*s: agent-vault manages it",
                          AV_FMT(name));
    if (requested->count == REQUESTED_MAX)
        return av_err_set(err, AV_ERR_INVALID, "--env can set %d variables at most", REQUESTED_MAX);

    const char *entry = text[name.len] == '=' ? text : av_variables_find(inherited, name);
    if (entry)
        av_variables_set(requested, entry);
    else
        av_warn("--env %s: that variable is not set here", text);
    return true;
}

/* The first placeholder for a key stays. */
static void offer(av_vector *list, av_str key, av_str placeholder)
{
    if (!is_managed(key) && !matches(key, never_placeholders) &&
        !matches(key, inherited_by_sandboxes) && !av_variables_find(list->items, key))
        av_vector_addf(list, "%.*s=%.*s", AV_FMT(key), AV_FMT(placeholder));
}

static av_str usual_placeholder(av_str key, av_arena *arena)
{
    char *text = av_arena_format(arena, "__%.*s__", AV_FMT(key));

    for (char *c = text; *c; c++)
        *c = av_lower(*c);
    return av_str_of(text);
}

/* gh prefers GH_TOKEN to GITHUB_TOKEN, so a real one must not be left there. */
static void offer_aliases(av_vector *list, json_t **catalog, const av_service *service)
{
    for (size_t i = 0; service->enabled && i < service->key_count; i++) {
        av_str key = service->keys[i];

        if (!*catalog && av_catalog_may_have_aliases(key))
            *catalog = av_catalog_load();

        const json_t *aliases = av_catalog_aliases(*catalog, service, key);
        const char *entry = aliases ? av_variables_find(list->items, key) : NULL;

        for (size_t j = 0; entry && j < json_array_size(aliases); j++)
            offer(list, av_json_str(json_array_get(aliases, j)),
                  av_str_after(av_str_of(entry), key.len + 1));
    }
}

/* AWS's SDKs sign only if they find these two, whatever the vault calls the credentials. */
static void offer_aws_variables(av_vector *list, const av_service *service)
{
    static const av_str names[] = {AV_STR_INIT("AWS_ACCESS_KEY_ID"),
                                   AV_STR_INIT("AWS_SECRET_ACCESS_KEY")};

    if (!service->enabled || service->auth.type != AV_AUTH_AWS_SIGV4)
        return;
    for (size_t i = 0; i < AV_COUNT(names); i++)
        offer(list, names[i], usual_placeholder(names[i], list->arena));
}

av_placeholders av_placeholders_of(const av_service *services, size_t count, av_arena *arena)
{
    av_placeholders found = {{.arena = arena}, {.arena = arena}};

    /* A substitution works only with its own placeholder, while any will do for a header. */
    for (const av_service *s = services; s < services + count; s++)
        for (size_t i = 0; s->enabled && i < s->substitution_count; i++)
            offer(&found.variables, s->substitutions[i].key, s->substitutions[i].placeholder);
    for (const av_service *s = services; s < services + count; s++)
        for (size_t i = 0; i < s->key_count; i++)
            offer(s->enabled ? &found.variables : &found.dormant, s->keys[i],
                  usual_placeholder(s->keys[i], arena));

    AV_OWNED(json_t) *catalog = NULL; /* until it is needed */
    for (const av_service *s = services; s < services + count; s++) {
        offer_aliases(&found.variables, &catalog, s);
        offer_aws_variables(&found.variables, s);
    }
    return found;
}

static void set_each(av_vector *list, const char *const *names, const char *value)
{
    for (; *names; names++)
        av_vector_addf(list, "%s=%s", *names, value);
}

static const char *proxy_url(const av_access *access, av_arena *arena)
{
    AV_AUTO(av_buf) userinfo = {.max = 3 * (strlen(access->token) + strlen(access->vault)) + 1};

    av_percent_encode(&userinfo, av_str_of(access->token), "");
    av_buf_add_char(&userinfo, ':');
    av_percent_encode(&userinfo, av_str_of(access->vault), "");
    AV_ASSERT(!userinfo.overflow);
    return av_arena_format(arena, "http://%.*s@%s", AV_FMT(av_buf_str(&userinfo)),
                           av_authority_format(&access->proxy, 0).text);
}

av_vector av_environment_for_access(const av_access *access, av_arena *arena)
{
    av_vector list = {.arena = arena};

    av_vector_addf(&list, "AGENT_VAULT_TOKEN=%s", access->token);
    av_vector_addf(&list, "AGENT_VAULT_ADDR=%s", access->api_url);
    av_vector_addf(&list, "AGENT_VAULT_VAULT=%s", access->vault);
    av_vector_add(&list, "NODE_USE_ENV_PROXY=1");
    set_each(&list, proxy_variables, proxy_url(access, arena));
    set_each(&list, bypass_variables,
             av_arena_format(arena, "localhost,127.0.0.1,%s",
                             access->server_host ? access->server_host : access->proxy.host));
    set_each(&list, ca_variables, access->ca_path);
    set_each(&list, av_bundle_variables, access->bundle_path);
    return list;
}

av_vector av_environment_for_command(const char *const *inherited, const av_vector *requested,
                                     const av_placeholders *placeholders, bool sandboxed,
                                     av_arena *arena)
{
    av_vector list = {.arena = arena};

    for (; *inherited; inherited++) {
        av_str name = av_variable_name(*inherited);
        bool allowed = sandboxed ? matches(name, inherited_by_sandboxes) : !is_managed(name);

        if (allowed && !av_variables_find(list.items, name))
            av_vector_add(&list, *inherited);
    }
    for (size_t i = 0; i < requested->count; i++) {
        av_str name = av_variable_name(requested->items[i]);

        if (av_variables_find(placeholders->variables.items, name) ||
            (sandboxed && av_variables_find(placeholders->dormant.items, name)))
            av_warn("--env %.*s is ignored: the vault brokers that credential", AV_FMT(name));
        else
            av_variables_set(&list, requested->items[i]);
    }
    av_variables_set_all(&list, &placeholders->variables);
    return list;
}
