#include "sandbox/native/files.h"

#include "base/file.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>

static bool enter(pid_t inside, av_err *err)
{
    AV_OWNED(char) *path = av_format("/proc/%d/ns/mnt", (int)inside);
    AV_AUTO(av_fd) mounts = open(path, O_RDONLY | O_CLOEXEC);
    struct stat root;

    if (mounts < 0 || setns(mounts, CLONE_NEWNS) != 0 || stat("/", &root) != 0)
        return av_err_errno(err, "cannot enter the sandbox's file tree");

    /* The host's root is nobody in there. These report no failure, but then no file can be made. */
    setfsgid(root.st_gid);
    setfsuid(root.st_uid);
    umask(022);
    return true;
}

static bool create(const char *path, av_str contents, av_arena *arena, av_err *err)
{
    if (!av_make_dirs(av_path_parent(path, arena), 0755, err))
        return false;

    AV_AUTO(av_fd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return av_err_errno(err, "cannot create %s", path);
    return av_fd_write_all(fd, contents, err) || av_err_wrap(err, "%s", path);
}

bool av_inside_files_place(const av_inside_files *files, const av_layout *layout, pid_t inside,
                           av_err *err)
{
    AV_AUTO(av_arena) arena = {0};
    const char *covers[AV_INSIDE_FILES_MAX] = {0};

    if (!enter(inside, err))
        return false;
    for (size_t i = 0; i < files->count; i++) {
        const av_inside_file *file = &files->items[i];

        if (av_layout_shows(layout, file->path))
            covers[i] = av_arena_format(&arena, AV_OWN_FOLDER "/cover-%zu", i);
        if (!create(covers[i] ? covers[i] : file->path, file->contents, &arena, err))
            return false;
    }

    /* Before the covers are mounted, since each takes these flags from it. */
    if (mount(NULL, "/", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) != 0)
        return av_err_errno(err, "cannot make the sandbox's root read-only");
    for (size_t i = 0; i < files->count; i++)
        if (covers[i] && mount(covers[i], files->items[i].path, NULL, MS_BIND, NULL) != 0)
            return av_err_errno(err, "cannot cover %s", files->items[i].path);
    return true;
}
