#include "sandbox/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>
#include <uv.h>

static int events[2] = {-1, -1};
static volatile sig_atomic_t first;

static void record(int number, siginfo_t *info, AV_UNUSED void *context)
{
    int saved_errno = errno;
    av_signal event = {0};

    if (number != SIGCHLD) {
        event.number = number;
        event.from_keyboard = (number == SIGINT || number == SIGQUIT) && info->si_code != SI_USER &&
                              info->si_pid == 0;
        if (!first)
            first = number;
    }
    /* If the pipe is full, the reader will wake anyway. */
    AV_UNUSED ssize_t sent = write(events[1], &event, sizeof event);
    errno = saved_errno;
}

bool av_signals_catch(av_err *err)
{
    static const int caught[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD};
    struct sigaction action = {.sa_sigaction = record, .sa_flags = SA_SIGINFO | SA_RESTART};
    int failure = uv_pipe(events, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);

    if (failure)
        return av_err_set(err, AV_ERR_FAILED, "cannot make a pipe: %s", uv_strerror(failure));
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < AV_COUNT(caught); i++) {
        struct sigaction before;

        sigaction(caught[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || caught[i] == SIGCHLD)
            sigaction(caught[i], &action, NULL);
    }
    return true;
}

int av_signals_first(void)
{
    return first;
}

av_signal av_signals_wait(int timeout_ms)
{
    struct pollfd ready = {.fd = events[0], .events = POLLIN};
    av_signal event;

    AV_ASSERT(events[0] >= 0);
    poll(&ready, 1, timeout_ms);
    return read(events[0], &event, sizeof event) == sizeof event ? event : (av_signal){0};
}
