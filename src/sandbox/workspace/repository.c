#include "sandbox/workspace/repository.h"

#include "base/env.h"
#include "sandbox/workspace/git_config.h"
#include "sandbox/workspace/git_index.h"

enum { INCLUDE_DEPTH_MAX = 10 /* as in git */, NESTING_MAX = 32, INDEX_MAX = 128 * 1024 * 1024 };

typedef struct {
    av_survey *survey;
    av_vector trees;  /* working trees, in the order found; each is visited once */
    av_vector stores; /* the git folders whose worktrees and submodules have been listed */
} search;

/* The path that the file `folder`/`name` holds after `prefix`, or NULL. */
static const char *read_pointer(av_survey *survey, const char *folder, const char *name,
                                const char *prefix)
{
    const char *file = av_survey_join(survey, folder, name);
    /* .git may rightly be a link, and its prefix tells it from other files. */
    const char *real = *prefix ? av_survey_find(survey, file) : file;
    av_str text = real ? av_survey_read_path(survey, real) : AV_STR("");

    while (av_str_ends(text, AV_STR("\n")) || av_str_ends(text, AV_STR("\r")))
        text.len--;
    if (!av_str_skip(&text, av_str_of(prefix)) || text.len == 0)
        return NULL;
    return av_survey_join(survey, folder, av_arena_copy(survey->arena, text).ptr);
}

static const char *setting_as_path(av_survey *survey, const char *folder, const char *value)
{
    if (av_str_starts(av_str_of(value), AV_STR("~/")) && av_env("HOME"))
        return av_survey_join(survey, av_env("HOME"), value + 2);
    return av_survey_join(survey, folder, value);
}

/* Each by itself too, since a hook is often a link to a script in the working tree. */
static void guard_hooks(av_survey *survey, const char *folder)
{
    if (!av_survey_guard(survey, folder, AV_GUARD_CONTENT))
        return;

    av_vector hooks = av_survey_list(survey, folder, "*");
    for (size_t i = 0; i < hooks.count; i++)
        if (!av_str_ends(av_str_of(hooks.items[i]), AV_STR(".sample")))
            av_survey_guard(survey, hooks.items[i], AV_GUARD_CONTENT);
}

/* Every include and every hooksPath counts, since an agent can change which of them applies. */
static void guard_config(av_survey *survey, const char *file, const char *tree, unsigned depth)
{
    if (depth > INCLUDE_DEPTH_MAX || !av_survey_guard(survey, file, AV_GUARD_CONTENT))
        return;

    av_git_config config = {av_survey_read(survey, file)};
    while (!survey->failed && av_git_config_next(&config, survey->arena)) {
        if (!*config.value)
            continue;
        if (av_git_config_is(&config, "core", "hooksPath"))
            guard_hooks(survey, setting_as_path(survey, tree, config.value));
        if (av_git_config_includes(&config))
            guard_config(survey,
                         setting_as_path(survey, av_path_parent(file, survey->arena), config.value),
                         tree, depth + 1);
    }
}

static void guard_users_config(av_survey *survey, const char *tree)
{
    const char *xdg = av_env("XDG_CONFIG_HOME");
    const char *const files[] = {
        "/etc/gitconfig",
        "~/.gitconfig",
        av_survey_join(survey, xdg ? xdg : "~/.config", "git/config"),
        av_env("GIT_CONFIG_SYSTEM"),
        av_env("GIT_CONFIG_GLOBAL"),
    };

    for (size_t i = 0; i < AV_COUNT(files); i++)
        if (files[i])
            guard_config(survey, setting_as_path(survey, tree, files[i]), tree, 0);
}

static void guard_settings(av_survey *survey, const char *folder, const char *tree)
{
    guard_config(survey, av_survey_join(survey, folder, "config"), tree, 0);
    guard_hooks(survey, av_survey_join(survey, folder, "hooks"));
}

/*
 * Whether git, wherever it runs, will be led to a folder whose files we watch. It may not be by a
 * link, such as /proc/self/cwd, and the agent may have written to places that this run does not
 * share.
 */
static bool leads_in_sight(av_survey *survey, const char *pointer)
{
    const char *real = pointer ? av_survey_find(survey, pointer) : NULL;

    return real && av_survey_matters(survey, real) && !av_path_follows_link(pointer);
}

/* Returns the real path of the folder that holds its config and hooks, or NULL. */
static const char *guard_git_folder(av_survey *survey, const char *folder, const char *tree)
{
    const char *pointer = read_pointer(survey, folder, "commondir", "");
    const char *own = av_survey_guard(survey, folder, AV_GUARD_PLACE);
    const char *common = pointer ? av_survey_guard(survey, pointer, AV_GUARD_PLACE) : own;

    if (!own)
        return NULL;

    /* Git itself writes this file only in <common>/worktrees/<name>. */
    bool usual = common && av_path_below(own, av_survey_join(survey, common, "worktrees")) &&
                 leads_in_sight(survey, pointer);
    av_survey_guard(survey, av_survey_join(survey, own, "commondir"),
                    usual ? AV_GUARD_ROUTINE : AV_GUARD_CONTENT);
    guard_config(survey, av_survey_join(survey, own, "config.worktree"), tree, 0);
    guard_settings(survey, own, tree); /* these count again once a commondir is deleted */
    if (common && common != own)
        guard_settings(survey, common, tree);
    return common;
}

/* Git writes through a link at COMMIT_EDITMSG, a reflog and the like, to any file of the user's. */
static void watch_links(av_survey *survey, const char *folder)
{
    av_vector inner = av_survey_watch_links(survey, folder);
    av_vector logs = {.arena = survey->arena};

    for (size_t i = 0; i < inner.count; i++)
        if (av_str_ends(av_str_of(inner.items[i]), AV_STR("/logs")))
            av_vector_add(&logs, inner.items[i]);
    for (size_t i = 0; i < logs.count; i++)
        av_vector_add_all(&logs, av_survey_watch_links(survey, logs.items[i]).items);
}

/* False unless the agent can write in it. */
static bool add_tree(search *s, const char *path)
{
    const char *real = av_survey_find(s->survey, path);

    if (!real || !av_survey_is_writable(s->survey, real))
        return false;
    av_vector_add_once(&s->trees, real);
    return true;
}

static void guard_worktree_record(search *s, const char *record)
{
    av_survey *survey = s->survey;
    const char *entry = read_pointer(survey, record, "gitdir", "");
    const char *tree = entry ? av_path_parent(entry, survey->arena) : record;

    guard_git_folder(survey, record, tree);
    watch_links(survey, record);
    av_survey_guard(survey, av_survey_join(survey, record, "gitdir"), AV_GUARD_ROUTINE);
    /* Git inside would take a worktree that it cannot see for a deleted one, and prune it. */
    if (entry && !add_tree(s, tree))
        av_survey_guard(survey, record, AV_GUARD_ROUTINE);
}

static void guard_modules(search *s, const char *folder, unsigned depth);

static void guard_store(search *s, const char *common, unsigned depth)
{
    av_survey *survey = s->survey;

    if (!common || !av_survey_is_writable(survey, common) ||
        !av_vector_add_once(&s->stores, common))
        return;
    watch_links(survey, common);

    av_vector records = av_survey_list(survey, av_survey_join(survey, common, "worktrees"), "*");
    for (size_t i = 0; i < records.count; i++)
        guard_worktree_record(s, records.items[i]);
    guard_modules(s, av_survey_join(survey, common, "modules"), depth + 1);
}

/* A submodule's git folder outlives its checkout. Its name may hold slashes. */
static void guard_modules(search *s, const char *folder, unsigned depth)
{
    av_survey *survey = s->survey;

    if (depth > NESTING_MAX)
        return;

    av_vector modules = av_survey_list(survey, folder, "*");
    if (modules.count > 0)
        av_survey_watch_links(survey, folder);
    for (size_t i = 0; i < modules.count; i++) {
        const char *module = modules.items[i];

        if (av_survey_find(survey, av_survey_join(survey, module, "HEAD")))
            guard_store(s, guard_git_folder(survey, module, module), depth);
        else
            guard_modules(s, module, depth + 1);
    }
}

/* `git status` enters each repository that the index names, whatever .gitmodules says. */
static void add_submodules(search *s, const char *folder, const char *tree)
{
    av_survey *survey = s->survey;
    av_vector indexes = av_survey_list(survey, folder, "sharedindex.*");
    av_vector paths = {.arena = survey->arena};

    av_vector_add(&indexes, av_survey_join(survey, folder, "index"));
    for (size_t i = 0; i < indexes.count; i++) {
        AV_AUTO(av_buf) index = {.max = INDEX_MAX};

        av_survey_read_into(survey, indexes.items[i], &index);
        av_git_index_links(av_buf_str(&index), AV_SURVEY_STEPS_MAX, &paths);
    }
    for (size_t i = 0; i < paths.count; i++)
        add_tree(s, av_survey_join(survey, tree, paths.items[i]));
}

/* False if `tree` has no .git. */
static bool guard_tree(search *s, const char *tree)
{
    av_survey *survey = s->survey;
    const char *entry = av_survey_join(survey, tree, ".git");
    const char *pointer = read_pointer(survey, tree, ".git", "gitdir: ");
    const char *folder = pointer ? pointer : entry;
    struct stat info;
    av_guard guard = AV_GUARD_PLACE;

    if (stat(entry, &info) == 0 && !S_ISDIR(info.st_mode))
        guard = leads_in_sight(survey, pointer) ? AV_GUARD_ROUTINE : AV_GUARD_CONTENT;
    if (!av_survey_guard(survey, entry, guard))
        return false;

    const char *common = guard_git_folder(survey, folder, tree);
    guard_store(s, common, 0);
    guard_users_config(survey, tree);
    add_submodules(s, folder, tree);
    /* The main worktree's index is shared too, and can name a folder in a worktree below it. */
    if (pointer && common && tree == s->trees.items[0] &&
        av_str_ends(av_str_of(common), AV_STR("/.git")))
        add_submodules(s, common, av_path_parent(common, survey->arena));
    return true;
}

void av_repository_survey(av_survey *survey, const char *workspace)
{
    search s = {survey, {.arena = survey->arena}, {.arena = survey->arena}};
    const char *top = workspace;

    /* A repository further up may keep its hooks in here. */
    av_vector_add(&s.trees, workspace);
    while (!guard_tree(&s, top) && *top)
        top = av_path_parent(top, survey->arena);
    for (size_t i = 1; i < s.trees.count; i++)
        guard_tree(&s, s.trees.items[i]);

    /* Git takes the folder itself for a repository if it looks like one and .git does not. */
    if (av_survey_find(survey, av_survey_join(survey, workspace, "HEAD")))
        guard_store(&s, guard_git_folder(survey, workspace, workspace), 0);
}

const char *av_repository_of_worktree(av_survey *survey, const char *workspace)
{
    const char *pointer = read_pointer(survey, workspace, ".git", "gitdir: ");
    const char *record = pointer ? av_survey_find(survey, pointer) : NULL;

    /* An agent can write any .git file. It cannot write the repository that points back. */
    if (!record || av_survey_is_writable(survey, record))
        return NULL;

    const char *records = av_path_parent(record, survey->arena);
    const char *entry = read_pointer(survey, record, "gitdir", "");
    const char *tree = entry ? av_survey_find(survey, av_path_parent(entry, survey->arena)) : NULL;

    /* That worktree may have been a folder in here, which the agent has made a link to ".". */
    if (!tree || strcmp(tree, workspace) != 0 ||
        av_survey_follows_agents_link(survey, av_path_parent(entry, survey->arena)) ||
        !av_str_ends(av_str_of(records), AV_STR("/worktrees")))
        return NULL;

    /* An earlier run may have had the record for its workspace, in any folder named worktrees. */
    const char *store = av_path_parent(records, survey->arena);
    bool genuine = av_survey_find(survey, av_survey_join(survey, store, "HEAD")) &&
                   av_survey_find(survey, av_survey_join(survey, store, "objects"));
    return genuine ? store : NULL;
}
