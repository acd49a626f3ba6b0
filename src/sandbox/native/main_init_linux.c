/*
 * PID 1 of a native sandbox. It confines itself, starts the command, passes signals to it, and
 * reaps. When it exits, the kernel kills everything else inside.
 *
 * A program of its own, which links libc alone and so starts several times sooner than the binary
 * that carries it. Usage: init SOCKET COMMAND...
 */
#include "sandbox/native/init.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CONTROL = STDERR_FILENO + 1 };
enum { CANNOT_RUN = 126, NOT_FOUND = 127, SIGNALLED = 128 }; /* as a shell exits */

/* Newer than the headers that we build with. */
enum { SCOPE_SIGNAL = 1 << 1, ACCESS_REFER = 1 << 13, ACCESS_RESOLVE_UNIX = 1 << 16 };
typedef struct {
    uint64_t handled_access_fs, handled_access_net, scoped;
} ruleset_attr;

static _Noreturn void die(const char *failed)
{
    fprintf(stderr, "agent-vault: cannot %s: %s\n", failed, strerror(errno));
    _exit(1);
}

/* The launcher has gone, or has failed and says why. */
static void receive_or_exit(void *bytes, size_t size)
{
    if (recv(CONTROL, bytes, size, MSG_WAITALL) != (ssize_t)size)
        _exit(1);
}

static void greet(int socket)
{
    if (dup2(socket, CONTROL) < 0)
        die("find the launcher");
    closefrom(CONTROL + 1);

    /* Not dumpable, so that the command can neither trace us nor take the socket. */
    if (prctl(PR_SET_DUMPABLE, 0) != 0 || fcntl(CONTROL, F_SETFD, FD_CLOEXEC) != 0)
        die("guard the launcher's socket");
    if (send(CONTROL, "", 1, MSG_NOSIGNAL) != 1)
        _exit(1);
}

static void load_filter(size_t size)
{
    static struct sock_filter code[AV_FILTER_MAX / sizeof(struct sock_filter)];
    struct sock_fprog program = {(unsigned short)(size / sizeof *code), code};

    receive_or_exit(code, size);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        die("load the seccomp filter");
}

static void enter_landlock(bool unix_sockets)
{
    ruleset_attr handled = {.handled_access_fs =
                                unix_sockets ? ACCESS_RESOLVE_UNIX | ACCESS_REFER : 0,
                            .scoped = SCOPE_SIGNAL};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    int root = open("/", O_PATH | O_CLOEXEC);

    /* Any rule about files forbids moving them between folders, unless that is granted. */
    struct landlock_path_beneath_attr moves = {.allowed_access = ACCESS_REFER, .parent_fd = root};

    if (rules < 0 || root < 0 ||
        (unix_sockets &&
         syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &moves, 0) != 0) ||
        syscall(SYS_landlock_restrict_self, rules, 0) != 0)
        die("apply the Landlock rules");
    close(rules);
    close(root);
}

static void receive_environment(size_t size)
{
    static char text[AV_ENVIRONMENT_MAX + 1];
    size_t count = 0;

    receive_or_exit(text, size);
    for (const char *entry = text; entry < text + size; entry += strlen(entry) + 1)
        count++;
    environ = calloc(count + 1, sizeof *environ);
    if (!environ)
        die("hold the environment");
    count = 0;
    for (char *entry = text; entry < text + size; entry += strlen(entry) + 1)
        environ[count++] = entry;
}

static void obey_orders(void)
{
    av_init_orders orders;
    char go;

    receive_or_exit(&orders, sizeof orders);
    if (orders.filter_size > AV_FILTER_MAX || orders.environment_size > AV_ENVIRONMENT_MAX)
        abort();
    load_filter(orders.filter_size);
    if (orders.scope_signals)
        enter_landlock(orders.scope_unix_sockets);
    if (orders.own_session && setsid() < 0)
        die("start a session");
    receive_environment(orders.environment_size);
    receive_or_exit(&go, sizeof go);
}

/* For the terminal. The launcher has av_printable, which this program cannot link. */
static char *without_controls(char *text)
{
    for (char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    return text;
}

static _Noreturn void become_command(char **command)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], command);
    if (errno == ENOENT) {
        fprintf(stderr, "agent-vault: command not found: %s\n", without_controls(command[0]));
        _exit(NOT_FOUND);
    }
    fprintf(stderr, "agent-vault: cannot run %s: %s\n", without_controls(command[0]),
            strerror(errno));
    _exit(CANNOT_RUN);
}

static void reap(pid_t command)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != command)
            continue;
        if (!WIFSTOPPED(status)) {
            shutdown(CONTROL, SHUT_WR); /* the launcher need not wait for our exit to clean up */
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status));
        }
        send(CONTROL, &(uint8_t){(uint8_t)WSTOPSIG(status)}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static _Noreturn void serve(pid_t command, int children)
{
    for (;;) {
        struct pollfd ready[] = {{children, POLLIN, 0}, {CONTROL, POLLIN, 0}};
        struct signalfd_siginfo ended;
        uint8_t number;

        /* The command can make this fail for good, by lowering our limit on descriptors. */
        if (poll(ready, sizeof ready / sizeof *ready, -1) < 0 && errno != EINTR)
            die("watch the command");
        if (ready[0].revents && read(children, &ended, sizeof ended) > 0)
            reap(command);
        if (ready[1].revents) {
            receive_or_exit(&number, 1);
            kill(number == SIGCONT ? -1 : command, number);
        }
    }
}

int main(int argc, char **argv)
{
    sigset_t child_ended;

    /* Anywhere else, kill(-1) would reach all of the user's processes. */
    if (argc < 3 || getpid() != 1) {
        fputs("agent-vault: this program only starts a sandbox\n", stderr);
        return 1;
    }
    greet((int)strtol(argv[1], NULL, 10));
    obey_orders();

    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);

    int children = signalfd(-1, &child_ended, SFD_CLOEXEC);
    pid_t command = children < 0 ? -1 : fork();
    if (command < 0)
        die("start the command");
    if (command == 0)
        become_command(argv + 2);
    serve(command, children);
}
