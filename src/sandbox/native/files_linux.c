#include "sandbox/native/files.h"

#include "base/file.h"
#include "sandbox/native/native.h"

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

    /* The host's root is nobody in there. These return the ID from before, and no error. */
    setfsgid(root.st_gid);
    setfsuid(root.st_uid);
    if ((gid_t)setfsgid((gid_t)-1) != root.st_gid || (uid_t)setfsuid((uid_t)-1) != root.st_uid)
        return av_err_set(err, AV_ERR_FAILED, "cannot act as the sandbox's user");
    umask(022);
    return true;
}

/* Only in the fresh folders in memory, where no agent has been. */
static bool create(const char *path, av_str contents, av_arena *arena, av_err *err)
{
    if (!av_make_dirs(av_path_parent(path, arena), 0755, err))
        return false;

    AV_AUTO(av_fd) fd = av_open_without_links(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (fd < 0)
        return av_err_errno(err, "cannot create %s", path);
    return av_fd_write_all(fd, contents, err) || av_err_wrap(err, "%s", path);
}

/* The path had no link outside. One that it has now may be an agent's. */
static bool cover(const char *path, const char *ours, av_err *err)
{
    AV_AUTO(av_fd) target = av_open_without_links(path, O_PATH, 0);
    AV_AUTO(av_fd) tree =
        target < 0 ? -1 : open_tree(AT_FDCWD, ours, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    return (tree >= 0 && move_mount(tree, "", target, "",
                                    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0) ||
           av_err_errno(err, "cannot cover %s", path);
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
        if (covers[i] && !cover(files->items[i].path, covers[i], err))
            return false;
    return true;
}
