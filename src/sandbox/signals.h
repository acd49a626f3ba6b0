/*
 * Turns the signals that would end the launcher into events, so that it can pass them on and
 * clean up first. For the main thread.
 */
#ifndef AV_SIGNALS_H
#define AV_SIGNALS_H

#include "base/err.h"

typedef struct {
    int number;         /* 0 if none came */
    bool from_keyboard; /* then our whole process group got it */
} av_signal;

/* SIGINT, SIGQUIT, SIGTERM and SIGHUP, but for those that are ignored, as under nohup. */
AV_MUST_USE bool av_signals_catch(av_err *err);

/* The first of them that came, or 0. */
int av_signals_first(void);

/* Sleeps until one comes, a child ends or the time is up. -1 is no limit. */
av_signal av_signals_wait(int timeout_ms);

#endif
