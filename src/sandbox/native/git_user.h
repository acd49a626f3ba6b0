/* The user's git name and email, and nothing else: git's other settings may hold tokens. */
#ifndef AV_GIT_USER_H
#define AV_GIT_USER_H

#include "sandbox/child.h"
#include "sandbox/plan.h"

/* Start it as all zeros. */
typedef struct {
    av_vector lines;
    av_child git;
} av_git_user;

/*
 * Reads them from git's files. Where that takes more than reading, as with includeIf, it asks the
 * host's git, if there is one that the agent cannot have replaced, and does not wait.
 */
void av_git_user_seek(av_git_user *user, const av_plan *plan, av_arena *arena);

/* Waits for any answer, and gives the text of a ~/.gitconfig. */
av_str av_git_user_settings(av_git_user *user);

void av_git_user_clear(av_git_user *user);

#endif
