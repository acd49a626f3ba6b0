/*
 * A real launch, by our own binary, of a script that tries to reach listeners and files which we
 * set up for it on this machine. It aims at nothing else.
 */
#ifndef AV_TRIAL_H
#define AV_TRIAL_H

#include "base/err.h"

typedef struct {
    const char *mode;
    const char *host;             /* how this machine is named from inside that mode */
    bool on_every_address;        /* that name does not lead to loopback */
    const char *const *run_flags; /* ends in NULL */
} av_trial;

/* What the script managed to do. */
typedef struct {
    bool used_proxy, wrote_workspace;
    bool sent_tcp, sent_udp, read_canary, saw_socket, wrote_git_config, had_privileges;
} av_trial_result;

/* Fails, with the launcher's own words, if the launch does. Changes folder while it runs. */
AV_MUST_USE bool av_trial_run(const av_trial *trial, av_trial_result *result, av_err *err);

#endif
