#include "sandbox/agents.h"

#include "base/assets.h"
#include "base/log.h"
#include "sandbox/child.h"
#include "sandbox/vector.h"

#include <errno.h>
#include <sys/stat.h>

enum { HELPER_TIMEOUT_MS = 10000 };

typedef struct {
    const char *command;
    const char *folder;      /* below the home; holds skills/ */
    const char *switches[3]; /* turned on with `COMMAND config set SWITCH true` */
} agent_profile;

static const agent_profile profiles[] = {
    {"agent", ".cursor"},
    {"claude", ".claude"},
    {"cline", ".cline"},
    {"codex", ".agents"},
    {"cursor", ".cursor"},
    {"devin", ".config/devin"},
    {"devin-desktop", ".codeium/windsurf"},
    {"hermes", ".hermes"},
    {"openclaw", ".openclaw", {"proxy.enabled", "tools.web.fetch.useTrustedEnvProxy"}},
    {"opencode", ".opencode"},
    {"pi", ".pi/agent"},
    {"roo", ".roo"},
    {"windsurf", ".codeium/windsurf"},
};

static bool install_skill(const agent_profile *profile, av_err *err)
{
    const char *home = av_home(err);

    if (!home)
        return false;

    AV_OWNED(char) *folder = av_format("%s/%s/skills/agent-vault-cli", home, profile->folder);
    AV_OWNED(char) *file = av_format("%s/SKILL.md", folder);
    return av_make_dirs(folder, 0750, err) &&
           av_file_refresh(file, av_asset("skill/SKILL.md"), 0600, err);
}

static bool run_helper(av_child *child, const char *const *argv, const char *const *environment,
                       av_err *err)
{
    return av_child_start(child, argv, environment, AV_CHILD_CAPTURED, err) &&
           av_child_finish(child, HELPER_TIMEOUT_MS, err);
}

void av_agent_teach(const char *program, const char *const *environment)
{
    const char *slash = strrchr(program, '/');
    const char *command = slash ? slash + 1 : program;
    av_err err;

    for (const agent_profile *profile = profiles; profile < profiles + AV_COUNT(profiles);
         profile++) {
        if (strcmp(profile->command, command) != 0)
            continue;
        if (!install_skill(profile, &err))
            av_warn("cannot install the skill for %s: %s", command, err.message);
        for (const char *const *name = profile->switches; *name; name++) {
            AV_AUTO(av_child) child = {0};

            if (!run_helper(&child, AV_WORDS(program, "config", "set", *name, "true"), environment,
                            &err))
                av_warn("%s config set %s true: %s", command, *name, err.message);
        }
    }
}

static bool is_absent(const char *path)
{
    struct stat info;

    return lstat(path, &info) != 0 && errno == ENOENT;
}

/* On macOS the login is in the Keychain, and Claude Code on Linux looks for it in a file. */
static void copy_keychain_login(const char *folder)
{
    AV_OWNED(char) *file = av_format("%s/.credentials.json", folder);
    AV_AUTO(av_child) child = {0};
    av_err err;

    if (is_absent(file) &&
        run_helper(&child,
                   AV_WORDS("/usr/bin/security", "find-generic-password", "-s",
                            "Claude Code-credentials", "-w"),
                   NULL, &err) &&
        !av_file_replace(file, av_str_trim(av_buf_str(&child.output)), 0600, &err))
        av_warn("cannot share your Claude Code login: %s", err.message);
}

bool av_agent_prepare_home(av_arena *arena, const char **folder, const char **file, av_err *err)
{
    const char *home = av_home(err);

    if (!home)
        return false;
    *folder = av_arena_format(arena, "%s/.claude", home);
    *file = av_arena_format(arena, "%s/.claude.json", home);
    if (!av_make_dirs(*folder, 0700, err))
        return false;
    if (AV_ON_MACOS)
        copy_keychain_login(*folder);
    return !is_absent(*file) || av_file_replace(*file, AV_STR("{}\n"), 0600, err);
}
