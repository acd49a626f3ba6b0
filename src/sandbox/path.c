#include "sandbox/path.h"

#include "base/buf.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *av_path_normal(av_str path, av_arena *arena)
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

const char *av_path_parent(const char *path, av_arena *arena)
{
    const char *slash = strrchr(path, '/');

    return av_arena_copy(arena, (av_str){path, slash ? (size_t)(slash - path) : 0}).ptr;
}

const char *av_path_real(const char *path, av_arena *arena)
{
    char real[PATH_MAX];

    return realpath(path, real) ? av_arena_copy(arena, av_str_of(real)).ptr : NULL;
}

av_vector av_path_list(const char *folder, const char *pattern, av_arena *arena)
{
    av_vector names = {.arena = arena};
    DIR *listing = folder ? opendir(folder) : NULL;

    if (!listing)
        return names;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            av_vector_addf(&names, "%s", entry->d_name);
    closedir(listing);
    return names;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat info;

    return stat(path, &info) == 0 && is_same(&info, file);
}

bool av_path_same_file(const char *a, const char *b)
{
    struct stat info;

    return stat(a, &info) == 0 && leads_to(b, &info);
}

static bool is_on_path(const struct stat *outer, av_str path)
{
    av_str name;

    do {
        AV_OWNED(char) *step = av_str_dup(path);
        char real[PATH_MAX];
        struct stat info;

        if (lstat(step, &info) != 0)
            continue;
        if (S_ISLNK(info.st_mode) ? leads_to(step, outer) : is_same(&info, outer))
            return true;
        /* The text leaves out the way to a link's target, and to where a relative path starts. */
        if ((S_ISLNK(info.st_mode) || !strchr(step, '/')) && realpath(step, real) &&
            strcmp(real, step) != 0 && is_on_path(outer, av_str_of(real)))
            return true;
    } while (av_str_cut_last(path, '/', &path, &name) && path.len > 0);
    return false;
}

bool av_path_holds(const char *outer, const char *inner)
{
    struct stat info;

    return stat(outer, &info) == 0 && is_on_path(&info, av_str_of(inner));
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
        if (*budget == 0 || !realpath(above, real) || av_path_holds(folder, real))
            return true;
        --*budget;

        AV_OWNED(char) *next = av_format("%s/%.*s", text[0] == '/' ? "" : real, (int)length, text);
        if (follows_link_in(folder, av_str_of(next), budget))
            return true;
    }
    return false;
}

bool av_path_follows_link(const char *path)
{
    return follows_link_in("/", av_str_of(path), &(unsigned){0});
}

bool av_path_follows_link_in(const char *path, const char *folder)
{
    return follows_link_in(folder, av_str_of(path), &(unsigned){AV_PATH_LINKS_MAX});
}
