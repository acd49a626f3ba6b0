/* What particular agents need on the host, known by the name of their command. */
#ifndef AV_AGENTS_H
#define AV_AGENTS_H

#include "base/arena.h"
#include "base/err.h"

/*
 * If `program` is an agent that we know, teaches it to use the proxy, which may mean running it
 * in `environment`. A failure only warns.
 */
void av_agent_teach(const char *program, const char *const *environment);

/* The host's ~/.claude and ~/.claude.json, created if absent. */
AV_MUST_USE bool av_agent_prepare_home(av_arena *arena, const char **folder, const char **file,
                                       av_err *err);

#endif
