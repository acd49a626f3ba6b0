"""Workspace protection: the layouts that git allows, and those that an earlier run could leave."""

import os
import re

import pytest

from escapes import attempt, prepare

REPOSITORY = """
    new() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m first; }
    new .
"""
OBEYED = [
    *(".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".vscode/tasks.json"),
    *(".envrc", "agent-vault.json", ".husky/pre-commit"),
]
MAKE_OBEYED = f"""
    mkdir .claude .vscode .husky
    for file in {" ".join(OBEYED)}; do echo '{{"vault": "default"}}' >$file; done
"""

# The suite of escapes tries the same mounts as root.
each_mode = pytest.mark.parametrize(
    "enforced", ["native-user", pytest.param("container-user", marks=pytest.mark.docker)]
)


def named(stderr):
    return sorted(re.findall(r"warning: (\S+) appeared or changed", stderr))


@each_mode
def test_all_that_the_host_obeys_is_read_only(sandbox, server, user):
    prepare(
        user,
        REPOSITORY
        + MAKE_OBEYED
        + r"""
        new ../library
        git -c protocol.file.allow=always submodule -q add ../library deps/library
        git worktree add -q trees/inner; git worktree add -q ../outer
        git config extensions.worktreeConfig true
        git -C trees/inner config --worktree core.hooksPath own-hooks
        mkdir -p scripts 'tools/odd "hooks' global-hooks trees/inner/own-hooks
        touch scripts/check scripts/env; ln -s ../../scripts/check .git/hooks/pre-push
        ln -sf scripts/env .envrc
        git config includeIf.onbranch:later.path ../team.gitconfig
        printf '[CORE] hookspath = tools/"odd \\"ho\\\noks" ; why\r\n' >team.gitconfig
        test "$(git config --file team.gitconfig core.hooksPath)" = 'tools/odd "hooks'
        git config --global core.hooksPath global-hooks
        """,
    )
    files = [
        *OBEYED,
        *("scripts/check", "scripts/env", "team.gitconfig", "global-hooks/new"),
        *("'tools/odd \"hooks/new'", "deps/library/.git", ".git/modules/deps/library/config"),
        *(".git/modules/deps/library/hooks/new", "trees/inner/.git", "trees/inner/own-hooks/new"),
        *(".git/worktrees/inner/commondir", ".git/worktrees/inner/config.worktree"),
        ".git/worktrees/outer/HEAD",
    ]
    moved = [".claude", ".vscode", ".mcp.json", "tools", "deps", ".git/modules", ".git/worktrees"]
    harm = [f": >>{file}" for file in files] + [f"mv {x} {x}~ && mv {x}~ {x}" for x in moved]
    work = [": >.claude/notes", ": >scripts/other", "git -C deps/library commit --allow-empty -m x"]

    done, stderr = attempt(sandbox, harm + work)
    assert (done, stderr) == (work, "")
    assert attempt(sandbox, harm, "--unprotect=.")[0] == harm


@each_mode
def test_what_appears_is_named_and_no_stub_is_left(sandbox, server, user):
    prepare(user, REPOSITORY + "rm -r .git/hooks; touch a b; ln -s a .envrc; mkdir .claude")
    before = sorted(user.workspace.rglob("*"))
    assert attempt(sandbox, ["true"]) == (["true"], "")
    assert sorted(user.workspace.rglob("*")) == before

    steps = [
        "git worktree add inner",
        "touch .mcp.json .claude/settings.local.json agent-vault.json; ln -sf b .envrc",
        "git init sub; rm -r sub/.git/hooks; git -C sub commit --allow-empty -m x; git add sub",
        "mkdir .git/hooks; touch .git/hooks/pre-commit",
        "cp -r .git copy; rm -r copy/hooks copy/worktrees; echo ../copy >.git/commondir",
    ]
    done, stderr = attempt(sandbox, steps, "--unprotect=agent-vault.json")
    assert done == steps
    assert named(stderr) == [
        *(".claude/settings.local.json", ".envrc", ".git/commondir", ".git/hooks"),
        *(".git/hooks/pre-commit", ".mcp.json", "copy/config", "sub/.git/config"),
    ]


@each_mode
def test_one_path_can_be_unprotected_and_a_second_mount_is_no_way_round(sandbox, server, user):
    prepare(user, REPOSITORY + MAKE_OBEYED)
    steps = [": >>.envrc", ": >>.mcp.json", ": >>/mnt/again/.mcp.json", ": >/mnt/again/other"]
    flags = ["--unprotect=.envrc", f"--mount={user.workspace}:/mnt/again"]
    assert attempt(sandbox, steps, *flags)[0] == [steps[0], steps[3]]


@each_mode
def test_a_linked_worktree_can_commit_but_a_forged_one_gets_nothing(sandbox, server, user):
    main = user.root / "main"
    prepare(user, f"mkdir {main}; cd {main}; {REPOSITORY} git worktree add -q ../work", main)
    commit = "git commit --allow-empty -m second"
    harm = [f": >>{main}/.git/config", f": >{main}/.git/hooks/new", ": >>.git"]
    assert attempt(sandbox, [commit, *harm]) == ([commit], "")
    assert "second" in (main / ".git/logs/refs/heads/work").read_text()

    (main / ".git/worktrees/work/gitdir").write_text(f"{user.root}/elsewhere/.git\n")
    assert attempt(sandbox, [f"ls {main}/.git"])[0] == []


@pytest.mark.parametrize(
    "form",
    [
        "git update-index --index-version 2",
        "git add --intent-to-add added",
        "git update-index --index-version 4",
        "git update-index --split-index",
        "rm -rf .git; git init -q --object-format=sha256; git add a*; git update-index --add "
        "--cacheinfo 160000,$(printf %064d 1),b/nested",
    ],
)
def test_a_nested_repository_is_found_in_any_form_of_index(user, form):
    files = "touch a$(printf %0200d 0) ab abc; new b/nested; git add .; touch added"
    prepare(user, f"{REPOSITORY} {files}; {form}")
    assert "docker not found" in plan(user)
    prepare(user, "ln -sf config.worktree b/nested/.git/config.worktree")
    assert "b/nested/.git/config.worktree" in plan(user)


def test_a_folder_named_worktrees_does_not_get_its_parent_shared(user):
    outer = user.root / "outer "  # sharing it is refused by its spelling, which shows the attempt
    record = outer / "worktrees/earlier"
    record.mkdir(parents=True)
    (record / "gitdir").write_text(f"{user.workspace}/.git\n")
    (user.workspace / ".git").write_text(f"gitdir: {record}\n")
    assert "docker not found" in plan(user)

    (outer / "HEAD").touch()
    (outer / "objects").mkdir()
    assert "cannot share this worktree's repository" in plan(user)


def test_a_link_does_not_put_an_outside_file_into_a_message(user):
    (user.root / "private").write_text("a1b2" * 100)
    prepare(user, REPOSITORY + "ln -s ../../private .git/commondir")
    said = plan(user)
    assert ".git/commondir is a link" in said
    assert "a1b2" not in said
    assert "docker not found" in plan(user, "--unprotect=.git/commondir")


def test_a_file_in_proc_is_not_read(user):
    prepare(user, REPOSITORY + "ln -s loop loop; git config include.path /proc/self/environ")
    env = {"PATH": "/none", "BAIT": "\n[core]\nhooksPath=loop\n"}
    done = user.run("run", "--sandbox=container", "true", env=env, status=1)
    assert "docker not found" in done.stderr
    (user.root / "bait").write_text(env["BAIT"])
    prepare(user, "printf '[include]\\npath=../../bait' >.git/config")
    assert "cannot examine" in plan(user)


def test_dotenv_files_share_one_allowance(user):
    big = "echo GH=ghp_a1b2c3d4e5f6g7h8 >big; truncate -s 1M big"
    prepare(user, big + "; for i in $(seq 40); do ln -s big .env$i; done")
    assert 0 < plan(user).count("seems to hold") <= 20


def test_slow_links_come_to_an_end(user):
    prepare(
        user,
        REPOSITORY
        + """
        deep=$(printf 'd/%.0s' $(seq 400)); mkdir -p $deep; touch ${deep}0
        far=$(printf 'd/../%.0s' $(seq 800)); mkdir ${deep}d
        for i in $(seq 30); do ln -s $far$((i - 1)) $deep$i; done
        ln -s ${deep}30 slow; seq 5000 | sed 's/.*/hooksPath=slow/; 1i[core]' >.git/config
        """,
    )
    assert "takes over 10 seconds" in plan(user)


def test_a_repository_in_the_main_worktrees_index_is_found(user):
    prepare(user, REPOSITORY + "git worktree add -q inner; new inner/nested")
    prepare(user, "ln -s config.worktree inner/nested/.git/config.worktree")
    launch = ("run", "--sandbox=container", "true")
    how = {"env": {"PATH": "/none"}, "status": 1, "cwd": user.workspace / "inner"}
    assert "docker not found" in user.run(*launch, **how).stderr
    prepare(user, "git update-index --add --cacheinfo 160000,$(printf %040d 1),inner/nested")
    assert "nested/.git/config.worktree" in user.run(*launch, **how).stderr


def plan(user, *flags):
    """What planning a launch says. With no Docker on PATH, it ends there."""
    done = user.run("run", "--sandbox=container", *flags, "true", env={"PATH": "/none"}, status=1)
    return done.stderr


@pytest.mark.parametrize(
    ("trap", "outcome"),
    [
        ("rm -f .git/config .git/index; mkfifo .git/config .env .git/index", "docker not found"),
        ("git config core.fsmonitor 'touch ran'; ln -s /dev/zero .env", "docker not found"),
        ("printf '[include]\\npath=config\\npath=config\\npath=config' >.git/config", "over 20000"),
        ("truncate -s 1048577 .git/config", "cannot read"),
        ("printf /%04096d 0 >.git/commondir", "too long for a path"),
        ("ln -s .envrc .envrc", "cannot examine"),
        ("mkdir 'hooks '; git config core.hooksPath 'hooks '", "no final blank"),
        ("cd .git; mkdir worktrees; cd worktrees; seq 1025 | xargs mkdir", "over 1024 mounts"),
    ],
)
def test_a_trap_neither_hangs_the_launcher_nor_is_passed_over(user, trap, outcome):
    prepare(user, REPOSITORY + trap)
    assert outcome in plan(user)
    assert "docker not found" in plan(user, "--unprotect=.")
    assert not (user.workspace / "ran").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_closed_folder_is_not_taken_for_an_empty_one(new_user):
    user = new_user(61234)
    prepare(user, MAKE_OBEYED + "chmod 0 .vscode")
    assert re.search("--unprotect.*tasks.json: Permission denied", plan(user))
    assert "docker not found" in plan(user, "--unprotect=.vscode")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("export STRIPE_SECRET='a1b2c3d4e5f6g7h8' # live", "STRIPE_SECRET"),
        ("GH=ghp_a1b2c3d4e5f6g7h8", "GH"),
        ("DATABASE_URL=postgres://app:a1b2c3d4e5@db.test/app", "DATABASE_URL"),
        ("DATABASE_URL=postgres://postgres:postgres@localhost/app", None),
        ("API_KEY=__api_key_number_2__", None),
        ("API_KEY=your-key-goes-here-123", None),
        ("# API_KEY=a1b2c3d4e5f6g7h8", None),
        ("COMMIT=a1b2c3d4e5f6g7h8", None),
    ],
)
def test_a_secret_in_a_dotenv_file_is_named_but_not_shown(user, line, name):
    (user.workspace / ".env.local").write_text(f"PORT=3000\n{line}\n")
    said = plan(user)
    assert re.findall(r"\.env\.local seems to hold a real secret, (\w+)", said) == [name] * bool(
        name
    )
    assert "a1b2" not in said
