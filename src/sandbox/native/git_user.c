#include "sandbox/native/git_user.h"

#include "base/env.h"
#include "sandbox/workspace/git_config.h"
#include "sandbox/workspace/survey.h"

#define SYSTEM_GIT "/usr/bin/git"

enum { GIT_TIMEOUT_MS = 5000, PLAIN_FILE_MAX = 256 * 1024 };

static void add_setting(av_vector *lines, av_str name, av_str value)
{
    AV_AUTO(av_buf) quoted = {.max = 2 * value.len};

    for (size_t i = 0; i < value.len; i++) {
        if (av_is_one_of(value.ptr[i], "\"\\"))
            av_buf_add_char(&quoted, '\\');
        av_buf_add_char(&quoted, value.ptr[i]);
    }
    av_vector_addf(lines, "\t%.*s = \"%s\"\n", AV_FMT(name), av_buf_cstr(&quoted));
}

/* False if it has what we leave to git. Unlike git, it does not give up at bad syntax. */
static bool read_file(av_survey *survey, const char *path, av_vector *lines)
{
    AV_AUTO(av_buf) text = {.max = PLAIN_FILE_MAX};

    av_survey_read_into(survey, path, &text);

    av_git_config config = {av_buf_str(&text)};
    while (av_git_config_next(&config, survey->arena)) {
        bool is_name = av_git_config_is(&config, "user", "name");
        av_str value = av_str_of(config.value);

        if (av_git_config_includes(&config) ||
            av_git_config_is(&config, "extensions", "worktreeConfig"))
            return false;
        if (config.in_subsection || (!is_name && !av_git_config_is(&config, "user", "email")))
            continue;
        if (value.len == 0 || av_str_any(value, av_is_control))
            return false;
        add_setting(lines, is_name ? AV_STR("name") : AV_STR("email"), value);
    }
    return !survey->failed && !text.overflow;
}

static bool has(av_survey *survey, const char *folder, const char *name, struct stat *info)
{
    return lstat(av_survey_join(survey, folder, name), info) == 0;
}

/* Whether `folder` is no repository, or a plain one that names no user. */
static bool is_silent(av_survey *survey, const char *folder)
{
    av_vector lines = {.arena = survey->arena};
    struct stat info;

    if (has(survey, folder, "HEAD", &info))
        return false;
    if (!has(survey, folder, ".git", &info))
        return true;
    return S_ISDIR(info.st_mode) && !has(survey, folder, ".git/commondir", &info) &&
           read_file(survey, av_survey_join(survey, folder, ".git/config"), &lines) &&
           lines.count == 0;
}

/* All the way up, since only git knows which of them it would obey. */
static bool repositories_are_silent(av_survey *survey, const char *folder)
{
    for (; is_silent(survey, folder); folder = av_path_parent(folder, survey->arena))
        if (!*folder)
            return true;
    return false;
}

static bool is_steered_by_variables(void)
{
    for (const char *const *entry = av_own_environment(); *entry; entry++)
        if (av_str_starts(av_str_of(*entry), AV_STR("GIT_")))
            return true;
    return false;
}

/* In git's order, so that the last one counts. */
static bool read_files(const av_plan *plan, av_vector *lines)
{
    AV_AUTO(av_arena) arena = {0};
    av_survey survey = {&arena, plan->mounts, plan->mount_count, &(av_vector){0}};
    const char *xdg = av_env("XDG_CONFIG_HOME");
    const char *settings = xdg ? xdg : av_survey_join(&survey, plan->home, ".config");

    return !is_steered_by_variables() && read_file(&survey, "/etc/gitconfig", lines) &&
           read_file(&survey, av_survey_join(&survey, settings, "git/config"), lines) &&
           read_file(&survey, av_survey_join(&survey, plan->home, ".gitconfig"), lines) &&
           repositories_are_silent(&survey, plan->mounts[0].source);
}

/* One that is not the system's may be a script, which finds its own programs on PATH. */
static const char *const *environment_for(const char *git, const av_plan *plan, av_arena *arena)
{
    av_vector list = {.arena = arena};

    if (strcmp(git, SYSTEM_GIT) == 0)
        return NULL;
    av_vector_add_all(&list, av_own_environment());
    av_variables_set(&list, av_arena_format(arena, "PATH=%s", av_plan_trusted_path(plan, arena)));
    return list.items;
}

void av_git_user_seek(av_git_user *user, const av_plan *plan, av_arena *arena)
{
    const char *git = av_find_program("git", arena);
    av_err ignored;

    user->lines = (av_vector){.arena = arena};
    /* To run git would add a tenth to the launch. Another one may keep its files elsewhere. */
    if (!git || (strcmp(git, SYSTEM_GIT) == 0 && read_files(plan, &user->lines)))
        return;
    user->lines = (av_vector){.arena = arena};
    if (!av_plan_can_change(plan, git)) {
        AV_UNUSED bool started = av_child_start(
            &user->git, AV_WORDS(git, "config", "--null", "--get-regexp", "^user\\.(name|email)$"),
            environment_for(git, plan, arena), AV_CHILD_CAPTURED, &ignored);
    }
}

static void take_answer(av_str answer, av_vector *lines)
{
    av_str entry;
    av_str name;
    av_str value;

    while (av_str_next(&answer, '\0', &entry))
        if (av_str_cut(entry, '\n', &name, &value) && av_str_skip(&name, AV_STR("user.")) &&
            !av_str_any(value, av_is_control))
            add_setting(lines, name, value);
}

av_str av_git_user_settings(av_git_user *user)
{
    av_vector *lines = &user->lines;
    AV_AUTO(av_buf) text = {.max = SIZE_MAX}; /* what was read had its limit */
    av_err ignored;

    if (user->git.pid != 0 && av_child_finish(&user->git, GIT_TIMEOUT_MS, &ignored))
        take_answer(av_buf_str(&user->git.output), lines);
    av_git_user_clear(user);
    if (lines->count > 0)
        av_buf_add(&text, AV_STR("[user]\n"));
    for (size_t i = 0; i < lines->count; i++)
        av_buf_add(&text, av_str_of(lines->items[i]));
    return av_arena_copy(lines->arena, av_buf_str(&text));
}

void av_git_user_clear(av_git_user *user)
{
    av_child_clear(&user->git);
}
