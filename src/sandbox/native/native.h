/*
 * How the parts of native mode meet. Linux only.
 *
 *   launcher ── bwrap ── init (PID 1: main_init_linux.c) ── command
 */
#ifndef AV_NATIVE_H
#define AV_NATIVE_H

#include "sandbox/child.h"
#include "sandbox/native/doors.h"
#include "sandbox/native/init.h"
#include "sandbox/native/layout.h"
#include "sandbox/native/persona.h"

/* bwrap_linux.c */

/* Start it as AV_BWRAP_NONE. Clearing ends a sandbox that still runs, and waits for it. */
typedef struct {
    av_child process;
    av_fd control, info;
} av_bwrap;
#define AV_BWRAP_NONE                                                                              \
    {                                                                                              \
        .control = -1, .info = -1                                                                  \
    }

/* Returns while the walls are still going up. Call it before any thread starts. */
AV_MUST_USE bool av_bwrap_start(av_bwrap *sandbox, const char *program, const av_layout *layout,
                                av_err *err);

/* Waits until the namespaces exist, and gives a process in them. */
AV_MUST_USE bool av_bwrap_await_namespaces(av_bwrap *sandbox, pid_t *inside, av_err *err);

/* Waits until init runs, behind finished walls. The root is writable until our files are placed. */
AV_MUST_USE bool av_bwrap_await_init(av_bwrap *sandbox, av_err *err);

void av_bwrap_clear(av_bwrap *sandbox);

/* As open, and closed on exec. Fails with ELOOP at a symbolic link anywhere in the path. */
av_fd av_open_without_links(const char *path, uint64_t flags, uint64_t mode);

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

/* filter_linux.c */

/* Fills the empty `code` with the seccomp filter, and in `orders` sets all that confines init. */
AV_MUST_USE bool av_filter_make(av_init_orders *orders, av_buf *code, av_err *err);

/* job_linux.c */

typedef struct {
    av_fd signals, terminal;
} av_job;

/* From now on the signals that are meant for the command wait, here and in what this becomes. */
void av_job_hold_signals(void);

/* Holds them, and watches for them. */
AV_MUST_USE bool av_job_begin(av_job *job, av_err *err);

/* Stands in for the command towards the shell, until init hangs up. */
void av_job_attend(const av_job *job, av_fd control);

/* Call it when the sandbox has gone. */
void av_job_clear(av_job *job);

#endif
