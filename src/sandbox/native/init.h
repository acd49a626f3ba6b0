/*
 * What the launcher and a native sandbox's PID 1 say to each other, over a stream socket.
 *
 * Init sends a zero byte once it runs. The launcher, which need not wait for that, sends
 * av_init_orders, the seccomp filter and the command's environment; and a zero byte when the
 * command may start. From then on each byte is a signal's number: inwards one to pass on, outwards
 * the one that has stopped the command. Init exits when the socket is closed.
 */
#ifndef AV_INIT_H
#define AV_INIT_H

#include <stdint.h>

enum { AV_ENVIRONMENT_MAX = 4 * 1024 * 1024, AV_FILTER_MAX = 32 * 1024 };

typedef struct {
    uint32_t filter_size;        /* BPF instructions, in bytes */
    uint32_t environment_size;   /* strings that each end in a NUL */
    uint32_t own_session;        /* there is no terminal to share */
    uint32_t scope_signals;      /* Landlock is to keep signals inside the sandbox */
    uint32_t scope_unix_sockets; /* and Unix sockets too, which the filter then allows */
} av_init_orders;

#endif
