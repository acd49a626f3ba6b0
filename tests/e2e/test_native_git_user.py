"""The git name and email that carry over into a native sandbox."""

import pytest

from lab.launch import script

pytestmark = [
    pytest.mark.parametrize("enforced", ["native-user", "native-root"]),
    pytest.mark.usefixtures("server"),
]

ADA = "[user]\nname = Ada\nemail = ada@example.test\n"
WORK = "[user]\nemail = work@example.test\n"
# A name that ends in .git/config is in a real repository.
GIT_SETTINGS = {
    "none": {},
    "spelling": {"~/.gitconfig": '\ufeff[USER] Name = " A;"\\\\  B\\\r\n\u00e9 # c\r\nEMAIL=a\r\n'},
    "subsections": {"~/.gitconfig": f'{ADA}[user "x"]\nname = X\n[user.y]\nemail = y\n'},
    "blanks": {"~/.gitconfig": "[user]\nname = A\nemail = a\nemail =\n"},
    "order": {
        "~/.config/git/config": ADA,
        "~/.gitconfig": "[user]\nname = Later\n",
        ".git/config": WORK,
    },
    "include": {"~/.gitconfig": f"{ADA}[include]\npath = more\n", "~/more": WORK},
    "condition": {
        "~/.gitconfig": f'{ADA}[includeIf "gitdir:work/"]\npath = more\n'
        '[includeIf "gitdir:play/"]\npath = wrong\n',
        "~/more": WORK,
        "~/wrong": "[user]\nname = Wrong\n",
        ".git/config": "",
    },
    "repository's include": {".git/config": "[include]\npath = ~/more\n", "~/more": ADA},
    "worktree": {
        ".git/config": "[core]\nrepositoryFormatVersion = 1\n[extensions]\nworktreeConfig = true\n",
        ".git/config.worktree": WORK,
    },
    "repository above": {"~/.gitconfig": ADA, "../.git/config": WORK},
    "no repository": {"~/.gitconfig": ADA, ".git/./config": WORK},
    "no repository, in one": {"../.git/config": WORK, ".git/./config": ""},
    "common folder": {"x/.git/config": WORK, ".git/config": "", ".git/commondir": "../x/.git"},
    "bare": {"HEAD": "ref: refs/heads/a\n", "objects/a": "", "refs/a": "", "config": WORK},
    "large": {"~/.gitconfig": ADA + "#\n" * 200_000 + WORK},
}


@pytest.mark.parametrize("case", GIT_SETTINGS)
def test_the_name_and_email_are_those_that_git_finds(sandbox, user, case):
    for name, text in GIT_SETTINGS[case].items():
        if name.endswith(".git/config"):
            user.run("run", "git", "init", "--quiet", name.removesuffix(".git/config") or ".")
        path = user.home / name[2:] if name.startswith("~/") else user.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, newline="")
    ask = r"git config {} --get-regexp '^user\.(name|email)$'; true"

    outside = user.run("run", "sh", "-c", ask.format("")).stdout
    assert sandbox.run("sh", "-c", ask.format("--global")).stdout == outside
    assert bool(outside) == (case != "none")


def test_a_wrapper_of_git_finds_no_helper_that_an_agent_left(sandbox, user):
    script(user.bin / "git", "helper")
    for folder in (user.workspace / "bin", user.root / "own-bin"):
        folder.mkdir()
        script(folder / "helper", r"printf 'user.name\nhelped\0'")
        env = {"PATH": f"{folder}:{user.env['PATH']}"}
        settings = sandbox.run("sh", "-c", "cat ~/.gitconfig", env=env).stdout
        assert ("helped" in settings) == (folder.name == "own-bin")


@pytest.mark.parametrize("extra", ["", "[include]\npath = absent\n"])
def test_git_runs_only_where_reading_is_not_enough(sandbox, user, extra):
    user.run("run", "git", "init", "--quiet")
    trace = user.root / "trace"
    (user.home / ".gitconfig").write_text(f"{ADA}[trace2]\nnormalTarget = {trace}\n{extra}")
    assert "Ada" in sandbox.run("sh", "-c", "cat ~/.gitconfig").stdout
    assert trace.exists() == bool(extra)


def test_settings_are_sought_where_xdg_config_home_says(sandbox, user):
    (user.root / "xdg/git").mkdir(parents=True)
    (user.root / "xdg/git/config").write_text(ADA)
    env = {"XDG_CONFIG_HOME": str(user.root / "xdg")}
    assert sandbox.run("git", "config", "user.name", env=env).stdout == "Ada\n"
