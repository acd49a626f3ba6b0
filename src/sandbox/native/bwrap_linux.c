/* The bubblewrap process that builds a native sandbox's namespaces and file tree. */
#include "sandbox/native/native.h"

#include "base/assets.h"
#include "base/json.h"
#include "base/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char init_path[] = AV_OWN_FOLDER "/init";

enum { INFO_MAX = 4096 };

/* The functions from here to become_bwrap run in the child, which ends by exec or _exit. */

/* Lets `fd` through the exec, and returns its number as an argument. */
static const char *pass(av_fd fd, av_arena *arena)
{
    AV_ASSERT(fcntl(fd, F_SETFD, 0) == 0);
    return av_arena_format(arena, "%d", fd);
}

static bool withhold_descriptors(av_err *err)
{
    DIR *listing = opendir("/proc/self/fd");
    uint64_t fd;

    if (!listing)
        return av_err_errno(err, "cannot list /proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (av_str_to_u64(av_str_of(entry->d_name), INT32_MAX, &fd) && fd > STDERR_FILENO)
            fcntl((int)fd, F_SETFD, FD_CLOEXEC);
    closedir(listing);
    return true;
}

av_fd av_open_without_links(const char *path, uint64_t flags, uint64_t mode)
{
    struct open_how how = {flags | O_CLOEXEC, mode, RESOLVE_NO_SYMLINKS};

    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

/* It was checked as a real path. An agent in another sandbox may since have put a link there. */
av_fd av_open_source(const av_view *view, av_err *err)
{
    av_fd source = av_open_without_links(view->source, O_PATH, 0);

    if (source < 0)
        av_err_format_errno(err, "cannot share %s%s", view->source,
                            errno == ELOOP ? ", which has just become a link" : "");
    return source;
}

static bool add_view(av_vector *argv, const av_view *view, av_err *err)
{
    av_fd source;

    switch (view->kind) {
    case AV_VIEW_SYSTEM:
        av_vector_add_all(argv, AV_WORDS("--ro-bind", view->source));
        break;
    case AV_VIEW_READ:
    case AV_VIEW_WRITE: /* bwrap checks that it has mounted this very file, and closes it */
        source = av_open_source(view, err);
        if (source < 0)
            return false;
        av_vector_add_all(argv, AV_WORDS(view->kind == AV_VIEW_READ ? "--ro-bind-fd" : "--bind-fd",
                                         pass(source, argv->arena)));
        break;
    case AV_VIEW_EMPTY:
        av_vector_add(argv, "--tmpfs");
        break;
    case AV_VIEW_LINK:
        av_vector_add_all(argv, AV_WORDS("--symlink", view->source));
        break;
    case AV_VIEW_MASKED: /* a device, on a mount that allows none */
        av_vector_add_all(argv, AV_WORDS("--ro-bind", "/dev/null"));
        break;
    }
    av_vector_add(argv, view->target);
    return true;
}

static bool add_init(av_vector *argv, av_err *err)
{
    av_fd fd = memfd_create("agent-vault", 0);

    if (fd < 0 || !av_fd_write_all(fd, av_asset("sandbox-init"), err) ||
        lseek(fd, 0, SEEK_SET) != 0)
        return av_err_errno(err, "cannot prepare the sandbox's first process");
    av_vector_add_all(argv,
                      AV_WORDS("--perms", "0555", "--file", pass(fd, argv->arena), init_path));
    return true;
}

static bool become_bwrap(const av_bwrap *sandbox, const char *program, const av_layout *layout,
                         av_fd control, av_fd info, av_err *err)
{
    const av_plan *plan = layout->plan;
    av_arena *arena = layout->arena;
    av_vector argv = {.arena = arena};

    av_job_hold_signals(); /* or Ctrl-C would kill bwrap, and the sandbox with it */
    if (!withhold_descriptors(err) || (av_is_real_root() && !av_unroot(layout, err)))
        return false;

    /* If it died of a report that nobody reads, its child would wait for ever. Init closes it. */
    pass(sandbox->info, arena);

    /* Not --unshare-all, which goes on without a user namespace if it cannot have one. */
    av_vector_add_all(&argv, AV_WORDS(program, "--unshare-user", "--unshare-pid", "--unshare-ipc",
                                      "--unshare-uts", "--unshare-net", "--unshare-cgroup-try",
                                      "--die-with-parent", "--as-pid-1"));
    av_vector_add_all(&argv, AV_WORDS("--uid", av_arena_format(arena, "%u", plan->uid), "--gid",
                                      av_arena_format(arena, "%u", plan->gid), "--cap-drop", "ALL",
                                      "--info-fd", pass(info, arena)));
    av_vector_add_all(&argv, AV_WORDS("--proc", "/proc", "--dev", "/dev"));
    for (size_t i = 0; i < layout->count; i++)
        if (!add_view(&argv, &layout->views[i], err))
            return false;
    if (!add_init(&argv, err))
        return false;
    av_vector_add_all(
        &argv, AV_WORDS("--chdir", plan->mounts[0].target, "--", init_path, pass(control, arena)));
    av_vector_add_all(&argv, plan->request.command);

    /* With no environment: nothing that is meant for the command steers bwrap or init. */
    execve(program, (char *const *)argv.items, (char *const[]){NULL});
    return av_err_errno(err, "cannot run %s", program);
}

/* Any other could be aimed anew, and belongs to the network in which it was made: ours. */
static bool is_tied_for_good(av_fd socket)
{
    struct sockaddr_storage peer = {0};
    int type = 0;

    return getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.ss_family == AF_UNIX &&
           getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type != SOCK_DGRAM;
}

/* From a folder's descriptor, ".." leads to all of the host's files. */
static bool check_streams(av_err *err)
{
    static const char *const names[] = {"input", "output", "error"};

    for (av_fd fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat info;

        if (fstat(fd, &info) != 0)
            return av_err_errno(err, "cannot examine standard %s", names[fd]);
        if (S_ISDIR(info.st_mode) || (S_ISSOCK(info.st_mode) && !is_tied_for_good(fd)))
            return av_err_set(
                err, AV_ERR_FORBIDDEN,
                "standard %s is a %s, which would lead out of the sandbox; use a pipe", names[fd],
                S_ISDIR(info.st_mode) ? "folder" : "socket");
    }
    return true;
}

bool av_bwrap_start(av_bwrap *sandbox, const char *program, const av_layout *layout, av_err *err)
{
    av_fd ends[2];

    if (!check_streams(err))
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return av_err_errno(err, "cannot make a socket pair");
    sandbox->control = ends[0];
    AV_AUTO(av_fd) control = ends[1];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return av_err_errno(err, "cannot make a pipe");
    sandbox->info = ends[0];
    AV_AUTO(av_fd) info = ends[1];

    if (!av_child_fork(&sandbox->process, err))
        return false;
    if (sandbox->process.pid == 0 && !become_bwrap(sandbox, program, layout, control, info, err)) {
        av_note("agent-vault: %s", err->message);
        _exit(1);
    }
    return true;
}

/* Whatever failed has given its own reason on stderr. */
static bool not_built(av_err *err)
{
    return av_err_set(err, AV_ERR_FAILED,
                      "the sandbox could not be built, so the command was not run. If user "
                      "namespaces are denied, as on Ubuntu 24.04, allow them with an AppArmor "
                      "profile or a sysctl: `agent-vault doctor --sandbox=native` gives the fix. "
                      "If bwrap does not know an option, upgrade bubblewrap");
}

bool av_bwrap_await_namespaces(av_bwrap *sandbox, pid_t *inside, av_err *err)
{
    AV_AUTO(av_buf) text = {.max = INFO_MAX};

    if (!av_fd_read_all(sandbox->info, &text, err))
        return av_err_wrap(err, "bwrap's report");

    AV_OWNED(json_t) *report = av_json_parse(av_buf_str(&text), err);
    *inside = report ? (pid_t)json_integer_value(av_json_get(report, "child-pid")) : 0;
    return *inside > 0 || not_built(err);
}

bool av_bwrap_await_init(av_bwrap *sandbox, av_err *err)
{
    char greeting;

    return TEMP_FAILURE_RETRY(read(sandbox->control, &greeting, 1)) == 1 || not_built(err);
}

/* Init exits when we hang up. To kill a bwrap that is just starting would strand its child. */
void av_bwrap_clear(av_bwrap *sandbox)
{
    av_fd_clear(&sandbox->control);
    av_child_wait(&sandbox->process);
    av_fd_clear(&sandbox->info);
}
