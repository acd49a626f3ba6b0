#include "base/file.h"

#include "base/env.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void av_fd_clear(av_fd *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

bool av_fd_read_all(int fd, av_buf *out, av_err *err)
{
    char chunk[4096];
    ssize_t got;

    do {
        got = read(fd, chunk, sizeof chunk);
    } while (got > 0 ? av_buf_put(out, (av_str){chunk, (size_t)got}) : got < 0 && errno == EINTR);
    av_wipe(chunk, sizeof chunk);
    if (got < 0)
        return av_err_errno(err, "cannot read");
    if (got > 0)
        return av_err_set(err, AV_ERR_TOO_LARGE, "larger than the limit of %zu bytes", out->max);
    return true;
}

bool av_file_read(const char *path, av_buf *out, av_err *err)
{
    AV_AUTO(av_fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;

    if (fd < 0)
        return av_err_errno(err, "cannot open %s", path);
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0)
        av_buf_expect(out, (size_t)info.st_size);
    return av_fd_read_all(fd, out, err) || av_err_wrap(err, "%s", path);
}

bool av_fd_write_all(int fd, av_str bytes, av_err *err)
{
    while (bytes.len > 0) {
        ssize_t sent = write(fd, bytes.ptr, bytes.len);
        if (sent < 0 && errno != EINTR)
            return av_err_errno(err, "cannot write");
        if (sent > 0)
            bytes = av_str_after(bytes, (size_t)sent);
    }
    return true;
}

void av_file_sync_parent(const char *path)
{
    av_str parent;
    av_str name;
    bool nested = av_str_cut_last(av_str_of(path), '/', &parent, &name);
    AV_OWNED(char) *dir = nested ? av_format("%.*s/", AV_FMT(parent)) : av_strdup(".");
    AV_AUTO(av_fd) fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0)
        fsync(fd);
}

bool av_file_replace_with(const char *path, bool (*fill)(int fd, const void *user, av_err *err),
                          const void *user, mode_t mode, av_err *err)
{
    AV_OWNED(char) *draft = av_format("%s.XXXXXX", path);
    AV_AUTO(av_fd) fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return av_err_errno(err, "cannot create %s", path);
    bool ok = fill(fd, user, err);
    if (ok && (fchmod(fd, mode) != 0 || fsync(fd) != 0 || rename(draft, path) != 0))
        ok = av_err_errno(err, "cannot write");
    if (!ok) {
        unlink(draft);
        return av_err_wrap(err, "%s", path);
    }
    av_file_sync_parent(path);
    return true;
}

static bool fill_with_bytes(int fd, const void *bytes, av_err *err)
{
    return av_fd_write_all(fd, *(const av_str *)bytes, err);
}

bool av_file_replace(const char *path, av_str bytes, mode_t mode, av_err *err)
{
    return av_file_replace_with(path, fill_with_bytes, &bytes, mode, err);
}

bool av_file_refresh(const char *path, av_str bytes, mode_t mode, av_err *err)
{
    AV_AUTO(av_buf) current = {.max = bytes.len};
    struct stat info;

    if (lstat(path, &info) == 0 && info.st_mode == (S_IFREG | mode) &&
        av_file_read(path, &current, err) && av_str_eq(av_buf_str(&current), bytes))
        return true;
    return av_file_replace(path, bytes, mode, err);
}

bool av_make_dirs(const char *path, mode_t mode, av_err *err)
{
    av_str whole = av_str_of(path);

    for (size_t end = 1; end <= whole.len; end++) {
        if (end < whole.len && path[end] != '/')
            continue;
        AV_OWNED(char) *dir = av_str_dup(av_str_head(whole, end));
        if (mkdir(dir, mode) != 0 && errno != EEXIST)
            return av_err_errno(err, "cannot create the folder %s", dir);
    }
    return true;
}

const char *av_home(av_err *err)
{
    const char *home = av_env("HOME");

    if (home && home[0] == '/')
        return home;
    av_err_format(err, AV_ERR_INVALID, "set HOME to the absolute path of your home folder");
    return NULL;
}

char *av_state_path(const char *name, av_err *err)
{
    const char *home = av_home(err);

    return home ? av_format("%s/.agent-vault%s%s", home, name ? "/" : "", name ? name : "") : NULL;
}

bool av_make_state_dir(av_err *err)
{
    AV_OWNED(char) *dir = av_state_path(NULL, err);

    if (!dir || !av_make_dirs(dir, 0700, err))
        return false;
    return chmod(dir, 0700) == 0 || av_err_errno(err, "cannot close %s to other users", dir);
}
