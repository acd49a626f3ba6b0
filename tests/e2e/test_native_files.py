"""What a native sandbox sees of the user's files, as root and as an ordinary user."""

import ctypes
import errno
import fcntl
import shutil
import signal
import socket
import subprocess

import pytest

from lab import wait_until
from lab.launch import script

pytestmark = [
    pytest.mark.parametrize("enforced", ["native-user", "native-root"]),
    pytest.mark.usefixtures("server"),
]

SECRETS = [
    *(".ssh/id_ed25519", ".aws/credentials", ".npmrc", ".cargo/credentials.toml"),
    *(".nvm/versions/node/v22/etc/npmrc", ".local/share/keyrings/login", ".local/bin/.env"),
    ".tool/auth.json",
]
PROGRAMS = {
    ".cargo/bin/cargo": "exec ~/.rustup/toolchains/stable/bin/cargo",
    ".rustup/toolchains/stable/bin/cargo": "echo cargo",
    ".pyenv/shims/snake": "exec ~/.pyenv/versions/3/bin/snake",
    ".pyenv/versions/3/bin/snake": "echo snake",
    ".nvm/versions/node/v22/lib/node_modules/pack/cli": "echo pack",
    ".local/share/app/versions/1": "echo app",
    ".tool/loose": "echo loose",
}
LINKS = {
    ".nvm/versions/node/v22/bin/pack": "../lib/node_modules/pack/cli",
    ".local/bin/app": "../share/app/versions/1",
    ".local/bin/key": "../../.ssh/id_ed25519",
}
ON_PATH = [".cargo/bin", ".pyenv/shims", ".nvm/versions/node/v22/bin", ".local/bin", ".tool", ""]


def test_tools_run_and_their_logins_stay_out(sandbox, user):
    for name in (*SECRETS, *PROGRAMS, *LINKS):
        (user.home / name).parent.mkdir(parents=True, exist_ok=True)
    for name in SECRETS:
        (user.home / name).write_text("canary\n")
    for name, text in PROGRAMS.items():
        script(user.home / name, text)
    for name, target in LINKS.items():
        (user.home / name).symlink_to(target)
    path = ":".join([*(str(user.home / folder) for folder in ON_PATH), user.env["PATH"]])
    probe = f"cargo; snake; pack; app; loose; cd; cat {' '.join(SECRETS)} .local/bin/key"
    probe += "; test -e .agent-vault && echo vault; true"
    tools = ["cargo", "snake", "pack", "app", "loose"]

    assert sandbox.run("sh", "-c", probe, env={"PATH": path}).stdout.split() == tools
    control = user.run("run", "sh", "-c", probe, env={"PATH": path}).stdout.split()
    assert control == [*tools, *["canary"] * 9, "vault"]


def test_odd_tool_folders_show_no_logins(sandbox, user):
    """A JDK unpacked into ~/.local, a lib that is a link, and a bin with too many entries."""
    secrets = [".local/share/keyrings/login", ".config/gh/hosts.yml"]
    secrets += [f"bin/{number}.env" for number in range(20)]
    for name in (*secrets, ".local/bin/java", ".local/lib/jvm.cfg", "old/bin/tool"):
        (user.home / name).parent.mkdir(parents=True, exist_ok=True)
        (user.home / name).write_text("canary\n" if name in secrets else "tool\n")
    for number in range(6000):
        (user.home / f"bin/{number}").hardlink_to(user.home / "old/bin/tool")
    (user.home / "old/lib").symlink_to("../.config")
    folders = [str(user.home / folder) for folder in (".local/bin", "old/bin", "bin")]
    env = {"PATH": ":".join([*folders, user.env["PATH"]])}
    probe = f"cd; cat .local/lib/jvm.cfg old/bin/tool bin/0 {' '.join(secrets)}; true"

    assert sandbox.run("sh", "-c", probe, env=env).stdout.split() == ["tool"] * 3
    assert user.run("run", "sh", "-c", probe, env=env).stdout.count("canary") == len(secrets)


def test_a_link_swapped_in_during_the_launch_is_not_mounted(sandbox, user):
    """The launcher reads the command between plan and mounts, where a lease makes it wait."""
    (user.home / "login").write_text("canary\n")
    (user.workspace / ".mcp.json").write_text("{}\n")
    command = script(user.bin / "show", "cat .mcp.json")
    assert sandbox.run("show").stdout == "{}\n"

    with command.open() as lease:
        fcntl.fcntl(lease, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would end this process
        fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        launcher = user.spawn(*sandbox.launch, "show")
        wait_until(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "it opens show")
        (user.workspace / ".mcp.json").unlink()
        (user.workspace / ".mcp.json").symlink_to(user.home / "login")
    stdout, stderr = launcher.communicate(timeout=60)
    assert (launcher.returncode, stdout) == (1, "")
    assert ".mcp.json, which has just become a link" in stderr


def test_no_mount_leaves_its_descriptor_inside(sandbox):
    assert sandbox.run("sh", "-c", "ls /proc/$$/fd; true").stdout.split() == ["0", "1", "2"]


def test_only_the_workspace_keeps_what_is_written(sandbox, user):
    (user.home / ".gitconfig").write_text(
        '[user]\nname = "A \\"B\\" C"\nemail = a@example.test\n[http]\nextraHeader = canary\n'
    )
    text = """pwd; git config --global --list; echo >/dev/null; touch kept ~/lost
        mkdir a b; touch a/moved; ln a/moved b; id -un >/dev/null
        for path in /new /usr/new /etc/new; do touch $path || echo refused; done
        head -c1 /etc/shadow || echo refused"""

    assert sandbox.run("sh", "-ec", text).stdout.splitlines() == [
        *(str(user.workspace), 'user.name=A "B" C', "user.email=a@example.test"),
        *["refused"] * 4,
    ]
    assert (user.workspace / "kept").stat().st_uid == user.workspace.stat().st_uid
    assert not (user.home / "lost").exists()


def test_no_set_id_file_is_made_for_root(sandbox, user, enforced):
    sandbox.run("sh", "-c", "touch file; chmod 4755 file; true")
    assert bool((user.workspace / "file").stat().st_mode & 0o4000) == enforced.endswith("user")


def test_mounts_variables_and_the_shared_home(sandbox, user):
    data = user.root / "data"
    data.mkdir()
    user.own(data)
    flags = (f"--mount={data}:/mnt/rw", f"--mount={data}:/mnt/ro:ro", "--env=A=b")
    text = "echo $A >/mnt/rw/f; cp /mnt/ro/f $CLAUDE_CONFIG_DIR; ! touch /mnt/ro/g"
    sandbox.run(*flags, "--home-volume-shared", "sh", "-ec", text)

    assert [file.name for file in data.iterdir()] == ["f"]
    assert sandbox.run("--home-volume-shared", "sh", "-c", "cat ~/.claude/f").stdout == "b\n"
    sandbox.run("sh", "-c", "test ! -e ~/.claude/f")
    if user.uid is not None:
        sandbox.run("--share-agent-dir", "sh", "-c", "echo own >~/.claude/f")
        assert (user.home / ".claude/f").read_text() == "own\n"


def test_a_launch_that_cannot_work_says_why(sandbox, user):
    assert "command not found: absent" in sandbox.run("absent", status=127).stderr
    assert "--keep needs --sandbox=container" in sandbox.run("--keep", "true", status=1).stderr
    shutil.copy("/bin/true", user.workspace / "bwrap")
    planted = {"PATH": f"{user.workspace}:{user.env['PATH']}"}
    done = sandbox.run("true", env=planted, status=1, stdin=subprocess.DEVNULL)
    assert "the agent could replace" in done.stderr


def without_landlock():
    seccomp, allow, enosys = ctypes.CDLL("libseccomp.so.2"), 0x7FFF0000, 0x50000 | errno.ENOSYS
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
    call = seccomp.seccomp_syscall_resolve_name(b"landlock_create_ruleset")
    assert seccomp.seccomp_rule_add(rules, enosys, call, 0) == seccomp.seccomp_load(rules) == 0


def test_an_older_kernel_keeps_a_socket_in_the_workspace_out_of_reach(sandbox, user):
    probe = """
import contextlib, socket
socket.socketpair()
for make in lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), lambda: socket.socketpair(
    type=socket.SOCK_DGRAM
)[0]:
    with contextlib.suppress(OSError):
        print(make().sendto(b"x", "socket"))
"""
    command = ("/usr/bin/python3", "-c", probe)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(user.workspace / "socket"))
        (user.workspace / "socket").chmod(0o777)
        assert sandbox.run(*command, preexec_fn=without_landlock).stdout == ""
        assert user.run("run", *command, preexec_fn=without_landlock).stdout == "1\n1\n"
