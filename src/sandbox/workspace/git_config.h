/*
 * The syntax of git's configuration files, as git-config(1) gives it. We read them ourselves
 * because an agent may have written them, and git would obey them. No I/O.
 */
#ifndef AV_GIT_CONFIG_H
#define AV_GIT_CONFIG_H

#include "base/arena.h"

/* Start it as `av_git_config config = {text};`. */
typedef struct {
    av_str rest;
    av_str section; /* of the last setting, without its subsection */
    bool in_subsection;
    av_str name;
    const char *value; /* unquoted; empty if it has none */
} av_git_config;

/* Moves to the next setting. Lines that git would refuse are passed over. */
bool av_git_config_next(av_git_config *config, av_arena *arena);

bool av_git_config_is(const av_git_config *config, const char *section, const char *name);

/* Whether the setting names another file to read, with or without a condition. */
bool av_git_config_includes(const av_git_config *config);

#endif
