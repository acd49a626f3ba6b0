/*
 * How the parts of native mode meet. Linux only.
 *
 *   launcher ── bwrap ── init (PID 1: this binary again) ── command
 *
 * The launcher and init share a stream socket. Init sends a zero byte once it runs. The launcher
 * sends av_init_orders and the command's environment. From then on each byte is a signal's number:
 * inwards one to pass on, outwards the one that has stopped the command.
 */
#ifndef AV_NATIVE_H
#define AV_NATIVE_H

#include "sandbox/child.h"
#include "sandbox/doors.h"
#include "sandbox/layout.h"

enum { AV_ENVIRONMENT_MAX = 4 * 1024 * 1024 };

typedef struct {
    uint32_t environment_size; /* strings that each end in a NUL */
    uint32_t own_session;      /* there is no terminal to share */
    uint32_t writes_as_root;   /* what the command creates may belong to root outside */
} av_init_orders;

/* bwrap_linux.c */

typedef struct {
    const char *program;
    const av_layout *layout;
    const av_inside_file *files;
    size_t file_count;
} av_bwrap_config;

/* Start it as AV_BWRAP_NONE. Clearing kills a sandbox that still runs. */
typedef struct {
    av_child process;
    av_fd control, info;
} av_bwrap;
#define AV_BWRAP_NONE                                                                              \
    {                                                                                              \
        .control = -1, .info = -1                                                                  \
    }

/* Returns while the walls are still going up. Call it before any thread starts. */
AV_MUST_USE bool av_bwrap_start(av_bwrap *sandbox, const av_bwrap_config *config, av_err *err);

/* Waits until the namespaces exist, and gives a process in them. */
AV_MUST_USE bool av_bwrap_await_namespaces(av_bwrap *sandbox, pid_t *inside, av_err *err);

/* Waits until init runs, behind finished walls. */
AV_MUST_USE bool av_bwrap_await_init(av_bwrap *sandbox, av_err *err);

void av_bwrap_clear(av_bwrap *sandbox);

/* An O_PATH descriptor of a view's source, or -1. */
av_fd av_open_source(const av_view *view, av_err *err);

/* unroot_linux.c */

/* False for a root that is only an ordinary user's name for itself in a user namespace. */
bool av_is_real_root(void);

/*
 * For root's child, before it becomes bwrap: turns into an ordinary user, having moved the sources
 * of `layout` to where that user can reach them.
 */
AV_MUST_USE bool av_unroot(const av_layout *layout, av_err *err);

/* confine_linux.c */

/* Landlock and seccomp, for this process and all that it starts. */
AV_MUST_USE bool av_confine(bool writes_as_root, av_err *err);

/* job_linux.c */

typedef struct {
    av_fd signals, terminal;
} av_job;

/* From now on the signals that are meant for the command wait, in children too. */
AV_MUST_USE bool av_job_begin(av_job *job, av_err *err);

/* Stands in for the command towards the shell, until init hangs up. */
void av_job_attend(const av_job *job, av_fd control);

/* Call it when the sandbox has gone. */
void av_job_clear(av_job *job);

#endif
