"""The git name and email that carry over into a native sandbox."""

import pytest

from lab.launch import script

pytestmark = [
    pytest.mark.parametrize("enforced", ["native-user", "native-root"]),
    pytest.mark.usefixtures("server"),
]

ADA = "[user]\nname = Ada\nemail = ada@example.test\n"
WORK = "[user]\nemail = work@example.test\n"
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


@pytest.mark.parametrize("linked", [False, True])
def test_no_name_is_read_through_a_link_that_git_would_not_follow(sandbox, user, linked):
    (user.workspace / ".git").mkdir()  # with no HEAD, git takes it for no repository
    config = user.workspace / ".git/config"
    if linked:
        config.symlink_to(user.home / "private")
    config.write_text(ADA)
    assert ("Ada" in sandbox.run("sh", "-c", "cat ~/.gitconfig").stdout) != linked
