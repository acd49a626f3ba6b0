/* The files that lead a native sandbox's programs to its doors. */
#include "sandbox/native/doors.h"

#include "base/env.h"
#include "sandbox/child.h"
#include "sandbox/trust.h"

#include <unistd.h>

#define CA_FILE "/run/agent-vault/ca.pem"
#define BUNDLE_FILE "/run/agent-vault/ca-bundle.pem"
#define JAVA_STORE "lib/security/cacerts"

static void add_file(av_furnishings *out, av_inside_file file)
{
    AV_ASSERT(out->file_count < AV_INSIDE_FILES_MAX);
    out->files[out->file_count++] = file;
}

/* NULL if the host has no such file, and so no program looks for it. */
static const char *real_path(const char *path, av_arena *arena)
{
    return access(path, F_OK) == 0 ? av_path_real(path, arena) : NULL;
}

static bool needs_cover(const av_furnishings *out, const char *real)
{
    for (size_t i = 0; real && i < out->file_count; i++)
        if (strcmp(out->files[i].path, real) == 0)
            return false;
    return real != NULL;
}

static void cover(av_furnishings *out, const char *path, const char *text, av_arena *arena)
{
    const char *real = real_path(path, arena);

    if (needs_cover(out, real))
        add_file(out, (av_inside_file){real, av_str_of(text)});
}

static void furnish_names(av_furnishings *out, av_arena *arena)
{
    char name[AV_HOST_MAX + 1] = "";

    gethostname(name, sizeof name - 1);
    cover(out, "/etc/hosts",
          av_arena_format(arena, "127.0.0.1 localhost %s\n::1 localhost\n", name), arena);
    /* With no search list, a name reaches the proxy as the program wrote it. */
    cover(out, "/etc/resolv.conf", "nameserver 127.0.0.1\nsearch .\n", arena);
    cover(out, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n", arena);
}

static void furnish_bundle(av_furnishings *out, av_arena *arena)
{
    for (const char *const *path = av_system_bundles; *path; path++) {
        const char *real = real_path(*path, arena);

        if (needs_cover(out, real))
            add_file(out, (av_inside_file){real, .later = &out->bundle});
        if (!out->access.bundle_path)
            out->access.bundle_path = real;
    }
    if (!out->access.bundle_path) {
        out->access.bundle_path = BUNDLE_FILE;
        add_file(out, (av_inside_file){BUNDLE_FILE, .later = &out->bundle});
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
    const char *real = program ? av_path_real(program, arena) : NULL;

    av_vector_add_all(&stores, AV_WORDS("/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"));
    if (av_env("JAVA_HOME"))
        add_stores_of(&stores, av_str_of(av_env("JAVA_HOME")));
    if (real && av_str_ends(av_str_of(real), AV_STR("/bin/java")))
        add_stores_of(&stores, av_str_head(av_str_of(real), strlen(real) - strlen("/bin/java")));
    return stores;
}

static void furnish_java(const av_plan *plan, av_furnishings *out, av_arena *arena)
{
    av_vector paths = java_stores(arena);

    for (size_t i = 0; i < paths.count; i++) {
        const char *real = real_path(paths.items[i], arena);

        /* One that an agent could have made may be a link to any file. */
        if (needs_cover(out, real) && !av_plan_can_change(plan, paths.items[i])) {
            add_file(out, (av_inside_file){real, .later = &out->java_store});
            out->has_java = true;
        }
    }
}

void av_doors_furnish(const av_plan *plan, av_arena *arena, av_furnishings *out)
{
    *out = (av_furnishings){0};
    out->access = (av_access){
        .api_url = av_arena_format(arena, "http://127.0.0.1:%d", AV_INSIDE_API_PORT),
        .proxy = {.host = "127.0.0.1", .port = AV_INSIDE_PROXY_PORT, .is_ip = true},
        .ca_path = CA_FILE,
    };
    add_file(out, (av_inside_file){CA_FILE, .later = &out->ca});
    furnish_names(out, arena);
    furnish_bundle(out, arena);
    furnish_java(plan, out, arena);
}

bool av_doors_trust(av_furnishings *furnishings, av_str ca_pem, av_err *err)
{
    furnishings->ca.max = ca_pem.len;
    furnishings->bundle.max = AV_TRUST_MAX;
    furnishings->java_store.max = AV_TRUST_MAX;
    av_buf_add(&furnishings->ca, ca_pem);
    return av_trust_bundle(ca_pem, &furnishings->bundle, err) &&
           (!furnishings->has_java ||
            av_trust_java_store(av_buf_str(&furnishings->bundle), &furnishings->java_store, err));
}

void av_furnishings_clear(av_furnishings *furnishings)
{
    av_buf_clear(&furnishings->ca);
    av_buf_clear(&furnishings->bundle);
    av_buf_clear(&furnishings->java_store);
}
