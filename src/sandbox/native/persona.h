/* Who the command is in a native sandbox: its account, and the name on its commits. */
#ifndef AV_PERSONA_H
#define AV_PERSONA_H

#include "sandbox/child.h"
#include "sandbox/native/doors.h"
#include "sandbox/native/layout.h"

enum { AV_PERSONA_FILES_MAX = 4 }; /* with the skill */

/* Asks the host's git, if there is one that the agent cannot have replaced. Does not wait. */
void av_persona_ask_git(const av_plan *plan, av_arena *arena, av_child *git);

/* Waits for git's answer, and gives the text of ~/.gitconfig, for the caller to clear. */
av_buf av_persona_git_settings(av_child *git);

/* Writes up to AV_PERSONA_FILES_MAX files to `out`, and returns how many. */
size_t av_persona_files(const av_plan *plan, const av_buf *git_settings_later, av_arena *arena,
                        av_inside_file *out);

/* Gives the skill text as one more file, or else writes it to the agent's lasting folder. */
size_t av_persona_skill(const av_layout *layout, av_inside_file *out);

/* HOME, USER, PATH and the like. */
av_vector av_persona_variables(const av_plan *plan, av_arena *arena);

#endif
