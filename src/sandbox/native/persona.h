/* Who the command is in a native sandbox: its account, and the name on its commits. */
#ifndef AV_PERSONA_H
#define AV_PERSONA_H

#include "sandbox/native/files.h"

/* Lists passwd, group, ~/.gitconfig and the skill; or writes that to the agent's lasting folder. */
void av_persona_furnish(const av_layout *layout, av_str git_settings, av_inside_files *files);

/* HOME, USER, PATH and the like. */
av_vector av_persona_variables(const av_plan *plan, av_arena *arena);

#endif
