#include "sandbox/native/persona.h"

#include "base/assets.h"
#include "base/env.h"
#include "sandbox/child.h"

#include <unistd.h>

static bool is_account_char(char c)
{
    return av_is_alnum(c) || av_is_one_of(c, "._-@");
}

static const char *account_name(void)
{
    av_str name = av_str_of(av_env("USER"));

    return geteuid() != 0 && name.len > 0 && av_str_all(name, is_account_char) ? name.ptr : "agent";
}

static const char *shell(void)
{
    return av_is_program("/bin/bash") ? "/bin/bash" : "/bin/sh";
}

/* The host's own may lack this user, as it does for root's stand-in and under LDAP. */
static void furnish_account(const av_layout *layout, av_inside_files *files)
{
    const av_plan *plan = layout->plan;
    av_arena *arena = layout->arena;
    const char *name = account_name();
    const char *accounts = av_arena_format(arena,
                                           "%s:x:%u:%u::%s:%s\nroot:x:0:0::/root:/bin/sh\n"
                                           "nobody:x:65534:65534::/nonexistent:/bin/false\n",
                                           name, plan->uid, plan->gid, plan->home, shell());
    const char *groups =
        av_arena_format(arena, "%s:x:%u:\nroot:x:0:\nnogroup:x:65534:\n", name, plan->gid);

    av_inside_files_replace(files, layout, "/etc/passwd", av_str_of(accounts));
    av_inside_files_replace(files, layout, "/etc/group", av_str_of(groups));
}

static void furnish_git(const av_plan *plan, av_str settings, av_inside_files *files,
                        av_arena *arena)
{
    const char *path = av_arena_format(arena, "%s/.gitconfig", plan->home);

    for (size_t i = 0; i < plan->mount_count; i++)
        if (av_path_within(path, plan->mounts[i].target))
            return;
    av_inside_files_add(files, path, settings);
}

static void furnish_skill(const av_layout *layout, av_inside_files *files)
{
    const av_plan *plan = layout->plan;

    if (!av_layout_shows(layout, plan->skill)) {
        av_inside_files_add(files, plan->skill, av_asset("skill/SKILL.md"));
        return;
    }
    /* A folder that lasts may hold an earlier run's links, which must not be followed. */
    for (const av_view *view = layout->views; view < layout->views + layout->count; view++)
        if (view->kind == AV_VIEW_WRITE && strcmp(view->target, plan->agent_dir) == 0 &&
            av_path_within(plan->skill, view->target))
            av_agent_leave_skill(view->source, av_path_below(plan->skill, view->target) + 1);
}

void av_persona_furnish(const av_layout *layout, av_str git_settings, av_inside_files *files)
{
    furnish_account(layout, files);
    furnish_git(layout->plan, git_settings, files, layout->arena);
    if (layout->plan->skill)
        furnish_skill(layout, files);
}

av_vector av_persona_variables(const av_plan *plan, av_arena *arena)
{
    av_vector list = {.arena = arena};

    av_vector_addf(&list, "HOME=%s", plan->home);
    av_vector_addf(&list, "USER=%s", account_name());
    av_vector_addf(&list, "LOGNAME=%s", account_name());
    av_vector_addf(&list, "SHELL=%s", shell());
    av_vector_addf(&list, "PWD=%s", plan->mounts[0].target);
    av_vector_addf(&list, "PATH=%s", av_env("PATH") ? av_env("PATH") : AV_DEFAULT_PATH);

    /* Otherwise Claude Code keeps part of its login beside the folder, not in it. */
    if (plan->request.home == AV_HOME_SHARED && plan->state.variable)
        av_vector_addf(&list, "%s=%s", plan->state.variable, plan->agent_dir);
    if (plan->skill)
        av_vector_addf(&list, AV_SKILL_VARIABLE "=%s", plan->skill);
    return list;
}
