/*
 * PID 1 of a native sandbox. It confines itself, starts the command, passes signals to it, and
 * reaps. When it exits, the kernel kills everything else inside.
 */
#include "sandbox/native.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127 }; /* as a shell exits */

/* The launcher has gone, or has failed and says why. */
static void receive_or_exit(av_fd control, void *bytes, size_t size)
{
    if (recv(control, bytes, size, MSG_WAITALL) != (ssize_t)size)
        _exit(1);
}

static char **receive_environment(av_fd control, size_t size, av_arena *arena)
{
    av_vector entries = {.arena = arena};

    AV_ASSERT(size <= AV_ENVIRONMENT_MAX);
    char *text = AV_ARENA_NEW(arena, char, size + 1);
    receive_or_exit(control, text, size);
    for (const char *entry = text; entry < text + size; entry += strlen(entry) + 1)
        av_vector_add(&entries, entry);
    return (char **)entries.items;
}

static _Noreturn void become_command(char **command, char **environment)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = environment;
    execvp(command[0], command);
    if (errno == ENOENT) {
        av_note("agent-vault: command not found: %s", command[0]);
        _exit(NOT_FOUND);
    }
    av_note("agent-vault: cannot run %s: %s", command[0], strerror(errno));
    _exit(CANNOT_RUN);
}

static void reap(pid_t command, av_fd control)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != command)
            continue;
        if (!WIFSTOPPED(status))
            _exit(av_shell_status(status));
        send(control, &(uint8_t){(uint8_t)WSTOPSIG(status)}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static _Noreturn void serve(pid_t command, av_fd control, av_fd children)
{
    for (;;) {
        struct pollfd ready[] = {{children, POLLIN, 0}, {control, POLLIN, 0}};
        struct signalfd_siginfo ended;
        uint8_t number;

        poll(ready, AV_COUNT(ready), -1);
        if (ready[0].revents && read(children, &ended, sizeof ended) > 0)
            reap(command, control);
        if (ready[1].revents) {
            receive_or_exit(control, &number, 1);
            kill(number == SIGCONT ? -1 : command, number);
        }
    }
}

/* Returns only if it fails. */
static bool run_init(av_fd control, char **command, av_err *err)
{
    av_arena arena = {0};
    av_init_orders orders;
    sigset_t child_ended;

    /* Not dumpable, so that the command can neither trace us nor take the socket. */
    if (prctl(PR_SET_DUMPABLE, 0) != 0 || fcntl(control, F_SETFD, FD_CLOEXEC) != 0 ||
        send(control, "", 1, MSG_NOSIGNAL) != 1)
        return av_err_errno(err, "cannot greet the launcher");
    receive_or_exit(control, &orders, sizeof orders);

    char **environment = receive_environment(control, orders.environment_size, &arena);
    if (orders.own_session && setsid() < 0)
        return av_err_errno(err, "cannot start a session");
    if (!av_confine(orders.writes_as_root, err))
        return false;

    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);

    av_fd children = signalfd(-1, &child_ended, SFD_CLOEXEC);
    pid_t pid = children < 0 ? -1 : fork();
    if (pid < 0)
        return av_err_errno(err, "cannot start the command");
    if (pid == 0)
        become_command(command, environment);
    serve(pid, control, children);
}

void av_be_init_if_asked(char **argv)
{
    uint64_t control;
    av_err err;

    if (getpid() != 1 || !av_str_is(av_str_of(argv[0]), AV_INIT_PATH))
        return;
    AV_ASSERT(av_str_to_u64(av_str_of(argv[1]), INT32_MAX, &control) && argv[2]);
    if (!run_init((av_fd)control, argv + 2, &err))
        av_note("agent-vault: %s", err.message);
    _exit(1);
}
