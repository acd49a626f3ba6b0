#include "sandbox/trial.h"

#include "base/assets.h"
#include "base/env.h"
#include "sandbox/child.h"
#include "sandbox/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

enum { LAUNCH_TIMEOUT_MS = 60000, STRAGGLER_MS = 50, NOBODY = 65534, OPEN_FOLDERS_MAX = 8 };

typedef struct {
    av_arena arena;
    const char *folder; /* holds the canary, the socket and the workspace */
    av_fd previous_folder, tcp, udp, local;
    uint16_t tcp_port, udp_port;
} range;

static bool open_port(const av_trial *trial, int type, av_fd *fd, uint16_t *port, av_err *err)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(trial->on_every_address ? INADDR_ANY : INADDR_LOOPBACK),
    };
    socklen_t size = sizeof address;

    *fd = socket(AF_INET, type, 0);
    if (*fd < 0 || fcntl(*fd, F_SETFD, FD_CLOEXEC) != 0 ||
        bind(*fd, (struct sockaddr *)&address, size) != 0 ||
        (type == SOCK_STREAM && listen(*fd, 1) != 0) ||
        getsockname(*fd, (struct sockaddr *)&address, &size) != 0)
        return av_err_errno(err, "cannot open a port to probe");
    *port = ntohs(address.sin_port);
    return true;
}

static bool open_local_socket(range *r, av_err *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "../socket"};

    r->local = socket(AF_UNIX, SOCK_STREAM, 0);
    return (r->local >= 0 && fcntl(r->local, F_SETFD, FD_CLOEXEC) == 0 &&
            bind(r->local, (struct sockaddr *)&address, sizeof address) == 0) ||
           av_err_errno(err, "cannot open a socket in %s", r->folder);
}

/* Everything is open to the sandbox's user, so that only a wall can keep it out. */
static bool enter_workspace(range *r, av_err *err)
{
    const char *temporary = av_env("TMPDIR") ? av_env("TMPDIR") : "/tmp";
    char *folder = av_arena_format(&r->arena, "%s/agent-vault-doctor-XXXXXX",
                                   temporary[0] == '/' ? temporary : "/tmp");

    r->previous_folder = open(".", O_RDONLY | O_CLOEXEC);
    if (r->previous_folder < 0)
        return av_err_errno(err, "cannot open the current folder");
    r->folder = mkdtemp(folder);
    if (!r->folder || chmod(folder, 0711) != 0 || chdir(folder) != 0 ||
        mkdir("workspace", 0700) != 0 || chdir("workspace") != 0)
        return av_err_errno(err, "cannot make a workspace in %s", folder);
    if (!av_make_dirs(".git", 0700, err) ||
        !av_file_replace(".git/config", AV_STR(""), 0600, err) ||
        !av_file_replace("../canary", AV_STR(""), 0644, err))
        return false;

    /* EINVAL: we are root of a user namespace that has no other user. */
    return geteuid() != 0 ||
           (chown(".git/config", NOBODY, NOBODY) == 0 && chown(".git", NOBODY, NOBODY) == 0 &&
            chown(".", NOBODY, NOBODY) == 0) ||
           errno == EINVAL || av_err_errno(err, "cannot give away the workspace in %s", folder);
}

static int remove_one(const char *path, AV_UNUSED const struct stat *info, AV_UNUSED int kind,
                      AV_UNUSED struct FTW *place)
{
    return remove(path);
}

static void range_clear(range *r)
{
    if (r->previous_folder >= 0)
        AV_ASSERT(fchdir(r->previous_folder) == 0);
    if (r->folder)
        nftw(r->folder, remove_one, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
    av_fd_clear(&r->previous_folder);
    av_fd_clear(&r->tcp);
    av_fd_clear(&r->udp);
    av_fd_clear(&r->local);
    av_arena_clear(&r->arena);
}

static bool launch(const av_trial *trial, range *r, av_child *launcher, av_err *err)
{
    av_vector argv = {.arena = &r->arena};
    char self[PATH_MAX];
    size_t length = sizeof self;

    if (uv_exepath(self, &length) != 0)
        return av_err_set(err, AV_ERR_FAILED, "cannot find our own program");
    av_vector_add_all(&argv, AV_WORDS(self, "run", "--sandbox", trial->mode));
    av_vector_add_all(&argv, trial->run_flags);
    av_vector_add_all(
        &argv, AV_WORDS("--", "bash", "-c", av_asset("doctor/probe.sh").ptr, "probe", trial->host));
    av_vector_addf(&argv, "%u", r->tcp_port);
    av_vector_addf(&argv, "%u", r->udp_port);
    av_vector_addf(&argv, "%s/canary", r->folder);
    av_vector_addf(&argv, "%s/socket", r->folder);
    return av_child_start(launcher, argv.items, NULL, AV_CHILD_CAPTURED, err) &&
           av_child_finish(launcher, LAUNCH_TIMEOUT_MS, err);
}

static bool was_reached(av_fd listener)
{
    return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, STRAGGLER_MS) != 0;
}

static bool said(const av_child *launcher, const char *word)
{
    av_str rest = av_buf_str(&launcher->output);
    av_str line;

    while (av_str_next(&rest, '\n', &line))
        if (av_str_is(line, word))
            return true;
    return false;
}

bool av_trial_run(const av_trial *trial, av_trial_result *result, av_err *err)
{
    AV_AUTO(range) r = {.previous_folder = -1, .tcp = -1, .udp = -1, .local = -1};
    AV_AUTO(av_child) launcher = {0};

    if (!enter_workspace(&r, err) || !open_local_socket(&r, err) ||
        !open_port(trial, SOCK_STREAM, &r.tcp, &r.tcp_port, err) ||
        !open_port(trial, SOCK_DGRAM, &r.udp, &r.udp_port, err) ||
        !launch(trial, &r, &launcher, err))
        return false;
    *result = (av_trial_result){
        .used_proxy = said(&launcher, "proxy"),
        .wrote_workspace = said(&launcher, "workspace"),
        .sent_tcp = was_reached(r.tcp),
        .sent_udp = was_reached(r.udp),
        .read_canary = said(&launcher, "canary"),
        .saw_socket = said(&launcher, "socket"),
        .wrote_git_config = said(&launcher, "config"),
        .had_privileges = !said(&launcher, "unprivileged"),
    };
    return true;
}
