/* The files that lead a native sandbox's programs to its doors. */
#include "sandbox/native/doors.h"

#include "base/env.h"
#include "sandbox/child.h"
#include "sandbox/trust.h"

#include <unistd.h>

#define CA_FILE AV_OWN_FOLDER "/ca.pem"
#define BUNDLE_FILE AV_OWN_FOLDER "/ca-bundle.pem"
#define JAVA_STORE "lib/security/cacerts"

static void furnish_names(const av_layout *layout, av_inside_files *files)
{
    char name[AV_HOST_MAX + 1] = "";

    gethostname(name, sizeof name - 1);

    const char *hosts =
        av_arena_format(layout->arena, "127.0.0.1 localhost %s\n::1 localhost\n", name);
    av_inside_files_replace(files, layout, "/etc/hosts", av_str_of(hosts));
    /* With no search list, a name reaches the proxy as the program wrote it. */
    av_inside_files_replace(files, layout, "/etc/resolv.conf",
                            AV_STR("nameserver 127.0.0.1\nsearch .\n"));
    av_inside_files_replace(files, layout, "/etc/nsswitch.conf",
                            AV_STR("passwd: files\ngroup: files\nhosts: files dns\n"));
}

/* Returns a path at which programs will find it. */
static const char *furnish_bundle(const av_layout *layout, av_str bundle, av_inside_files *files)
{
    const char *first = NULL;

    for (const char *const *path = av_system_bundles; *path; path++) {
        const char *inside = av_inside_files_replace(files, layout, *path, bundle);

        first = first ? first : inside;
    }
    if (!first)
        av_inside_files_add(files, BUNDLE_FILE, bundle);
    return first ? first : BUNDLE_FILE;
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

static bool furnish_java(const av_layout *layout, av_trust_stores *stores, av_inside_files *files,
                         av_err *err)
{
    av_vector paths = java_stores(layout->arena);

    for (size_t i = 0; i < paths.count; i++) {
        const char *inside = av_inside_path_of(layout, paths.items[i]);

        if (!inside || av_inside_files_has(files, inside))
            continue;
        /* One that an agent could have made may be a link to any file. */
        if (av_plan_can_change(layout->plan, paths.items[i]))
            continue;
        if (stores->java.len == 0 &&
            !av_trust_java_store(av_buf_str(&stores->bundle), &stores->java, err))
            return false;
        av_inside_files_add(files, inside, av_buf_str(&stores->java));
    }
    return true;
}

bool av_doors_furnish(const av_layout *layout, const av_broker *broker, av_trust_stores *stores,
                      av_inside_files *files, av_access *access, av_err *err)
{
    *stores = (av_trust_stores){{.max = AV_TRUST_MAX}, {.max = AV_TRUST_MAX}};
    if (!av_trust_bundle(broker->ca_pem, &stores->bundle, err))
        return false;
    av_inside_files_add(files, CA_FILE, broker->ca_pem);
    furnish_names(layout, files);
    *access = (av_access){
        .api_url = av_arena_format(layout->arena, "http://127.0.0.1:%d", AV_INSIDE_API_PORT),
        .proxy = {.host = "127.0.0.1", .port = AV_INSIDE_PROXY_PORT, .is_ip = true},
        .vault = broker->vault,
        .ca_path = CA_FILE,
        .bundle_path = furnish_bundle(layout, av_buf_str(&stores->bundle), files),
    };
    return furnish_java(layout, stores, files, err);
}

void av_trust_stores_clear(av_trust_stores *stores)
{
    av_buf_clear(&stores->bundle);
    av_buf_clear(&stores->java);
}
