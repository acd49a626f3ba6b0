#include "sandbox/mount.h"

#include "base/encoding.h"
#include "base/file.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADVICE "; share only the files that the agent needs"

enum { LINKS_MAX = 40 }; /* as many as the kernel follows */

/* What root runs while it builds the walls, and what we mount ourselves. */
static const char *const reserved_targets[] = {
    "/etc", "/bin", "/sbin",      "/usr",       "/proc",
    "/sys", "/dev", AV_WORKSPACE, AV_AGENT_DIR, AV_AGENT_FILE,
};

static const char *const usual_sockets[] = {
    "/var/run/docker.sock",
    "/private/var/run/docker.sock",
};

/* By identity, so that bind mounts and file systems that ignore case do not fool us. */
static bool same_file(const char *a, const char *b)
{
    struct stat x;
    struct stat y;

    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static bool is_on_path(const char *outer, av_str path)
{
    av_str name;

    do {
        AV_OWNED(char) *step = av_str_dup(path);
        char real[PATH_MAX];

        if (same_file(outer, step))
            return true;
        /* The way to a link's target passes through other folders than the way to the link. */
        if (realpath(step, real) && strcmp(real, step) != 0 && is_on_path(outer, av_str_of(real)))
            return true;
    } while (av_str_cut_last(path, '/', &path, &name) && path.len > 0);
    return false;
}

/* Whether `outer` is `inner`, or a folder on the way to it. `inner` need not exist. */
static bool holds(const char *outer, const char *inner)
{
    return is_on_path(outer, av_str_of(inner));
}

/* Whether resolving `path` follows a link that lies in `folder`, or more links than `*budget`. */
static bool follows_link_in(const char *folder, av_str path, unsigned *budget)
{
    av_str parent;
    av_str name;

    for (; av_str_cut_last(path, '/', &parent, &name); path = parent) {
        AV_OWNED(char) *step = av_str_dup(path);
        AV_OWNED(char) *above = av_format("%.*s/", AV_FMT(parent));
        char text[PATH_MAX];
        char real[PATH_MAX];
        ssize_t length = name.len > 0 ? readlink(step, text, sizeof text) : -1;

        if (length <= 0)
            continue;
        if (*budget == 0 || !realpath(above, real) || holds(folder, real))
            return true;
        --*budget;

        AV_OWNED(char) *next = av_format("%s/%.*s", text[0] == '/' ? "" : real, (int)length, text);
        if (follows_link_in(folder, av_str_of(next), budget))
            return true;
    }
    return false;
}

bool av_mount_check_links(const av_mount *mount, const av_mount *writable, av_err *err)
{
    unsigned budget = LINKS_MAX;

    if (writable->read_only || holds(writable->source, mount->source) ||
        !follows_link_in(writable->source, av_str_of(mount->given), &budget))
        return true;
    return av_err_set(err, AV_ERR_FORBIDDEN,
                      "%s leads to %s by a link in %s, where the agent can write; if you mean to "
                      "share that, name it directly",
                      mount->given, mount->source, writable->source);
}

bool av_mount_can_change(const av_mount *mount, const char *path)
{
    AV_OWNED(char) *rooted = av_format("%s%s", path[0] == '/' ? "" : "./", path);
    unsigned budget = LINKS_MAX;

    return !mount->read_only && (holds(mount->source, rooted) || holds(rooted, mount->source) ||
                                 follows_link_in(mount->source, av_str_of(rooted), &budget));
}

/* Docker would alter such a path on its way through CSV and JSON, and mount something else. */
bool av_mount_check_spelling(av_str path, av_err *err)
{
    if (av_str_any(path, av_is_control) || !av_utf8_valid(path) ||
        av_str_trim(path).len != path.len)
        return av_err_set(err, AV_ERR_INVALID,
                          "the path must be UTF-8, with no control character and no final blank");
    return true;
}

bool av_mount_check_socket(const char *source, const char *socket, av_err *err)
{
    if (holds(source, socket))
        return av_err_set(err, AV_ERR_FORBIDDEN,
                          "%s would expose the Docker socket %s, and so the whole machine" ADVICE,
                          source, socket);
    return true;
}

static bool check_named_socket(const char *source, const char *path, av_err *err)
{
    struct stat info;

    return !av_str_ends(av_str_of(path), AV_STR("/docker.sock")) || stat(path, &info) != 0 ||
           !S_ISSOCK(info.st_mode) || av_mount_check_socket(source, path, err);
}

static bool check_source(const char *given, const char *real, av_err *err)
{
    AV_OWNED(char) *state = av_state_path(NULL, err);
    AV_OWNED(char) *socket_inside = av_format("%s/docker.sock", real);

    if (!state)
        return false;
    if (same_file(real, "/") || holds("/proc", real))
        return av_err_set(err, AV_ERR_FORBIDDEN, "%s would expose the whole machine" ADVICE, real);
    if (holds(real, state) || holds(state, real))
        return av_err_set(err, AV_ERR_FORBIDDEN,
                          "%s would expose the vault's own files in %s" ADVICE, real, state);
    for (size_t i = 0; i < AV_COUNT(usual_sockets); i++)
        if (!av_mount_check_socket(real, usual_sockets[i], err))
            return false;
    return check_named_socket(real, given, err) && check_named_socket(real, real, err) &&
           check_named_socket(real, socket_inside, err) &&
           av_mount_check_spelling(av_str_of(real), err);
}

const char *av_mount_source(const char *path, av_arena *arena, av_err *err)
{
    char real[PATH_MAX];

    if (!realpath(path, real)) {
        av_err_format_errno(err, "%s", path);
        return NULL;
    }
    return check_source(path, real, err) ? av_arena_copy(arena, av_str_of(real)).ptr : NULL;
}

/* The root comes out as the empty string. */
static const char *normalize(av_str path, av_arena *arena)
{
    AV_AUTO(av_buf) out = {.max = path.len};
    av_str part;

    while (av_str_next(&path, '/', &part)) {
        av_str parent;
        av_str last;

        if (av_str_is(part, "..")) {
            av_str_cut_last(av_buf_str(&out), '/', &parent, &last);
            av_buf_truncate(&out, parent.len);
        } else if (part.len > 0 && !av_str_is(part, ".")) {
            av_buf_add_char(&out, '/');
            av_buf_add(&out, part);
        }
    }
    return av_arena_copy(arena, av_buf_str(&out)).ptr;
}

const char *av_path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    if (strncmp(path, folder, length) != 0 || (path[length] != '\0' && path[length] != '/'))
        return NULL;
    return path + length;
}

static bool paths_overlap(const char *a, const char *b)
{
    return av_path_within(a, b) || av_path_within(b, a);
}

bool av_mounts_overlap(const av_mount *a, const av_mount *b)
{
    return paths_overlap(a->target, b->target);
}

static bool check_target(const char *target, av_err *err)
{
    bool reserved = av_str_starts(av_str_of(target), AV_STR("/lib"));

    for (size_t i = 0; i < AV_COUNT(reserved_targets); i++)
        reserved = reserved || paths_overlap(target, reserved_targets[i]);
    if (reserved)
        return av_err_set(err, AV_ERR_FORBIDDEN, AV_TARGET_RESERVED);
    return av_mount_check_spelling(av_str_of(target), err);
}

bool av_mount_parse(const char *text, av_arena *arena, av_mount *out, av_err *err)
{
    av_str source;
    av_str target;
    av_str mode;

    if (!av_str_cut(av_str_of(text), ':', &source, &target))
        return av_err_set(err, AV_ERR_INVALID, "write it as SOURCE:DESTINATION[:ro]");
    if (av_str_cut(target, ':', &target, &mode) && !av_str_is(mode, "ro") && !av_str_is(mode, "rw"))
        return av_err_set(err, AV_ERR_INVALID, "the mode after the second colon must be ro or rw");
    if (!av_str_starts(source, AV_STR("/")) || !av_str_starts(target, AV_STR("/")))
        return av_err_set(err, AV_ERR_INVALID, "both paths must be absolute");
    if (target.len >= PATH_MAX)
        return av_err_set(err, AV_ERR_INVALID, "the destination is over %d bytes", PATH_MAX - 1);

    out->read_only = av_str_is(mode, "ro");
    out->target = normalize(target, arena);
    out->given = av_arena_copy(arena, source).ptr;
    out->source = av_mount_source(out->given, arena, err);
    return out->source && check_target(out->target, err);
}
