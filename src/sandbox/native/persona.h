/* Who the command is in a native sandbox: its account, and the name on its commits. */
#ifndef AV_PERSONA_H
#define AV_PERSONA_H

#include "sandbox/child.h"
#include "sandbox/native/files.h"

/* Asks the host's git, if there is one that the agent cannot have replaced. Does not wait. */
void av_persona_ask_git(const av_plan *plan, av_arena *arena, av_child *git);

/*
 * Waits for git's answer, and lists passwd, group, ~/.gitconfig and the skill. Where the agent's
 * folder lasts, it writes the skill there instead.
 */
void av_persona_furnish(const av_layout *layout, av_child *git, av_inside_files *files);

/* HOME, USER, PATH and the like. */
av_vector av_persona_variables(const av_plan *plan, av_arena *arena);

#endif
