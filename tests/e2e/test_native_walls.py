"""What a native sandbox keeps from the kernel, and how one starts when things go wrong."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab.launch import live_tokens, script
from lab.support import SYSTEM_PATH

pytestmark = pytest.mark.parametrize("enforced", ["native-user", "native-root"])

NAMESPACES = [f"/proc/self/ns/{kind}" for kind in ("user", "mnt", "pid", "ipc", "uts", "net")]

# Names each call that works. The keyring is the thread's own, and ends with it.
CALLS = """
import ctypes
call = ctypes.CDLL(None).syscall
number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
THREAD_KEYRING, NEW_USER = ctypes.c_long(-1), 0x10000000
for name, *args in [
    (b"add_key", b"user", b"name", b"x", 1, THREAD_KEYRING),
    (b"keyctl", 0, THREAD_KEYRING, 1),
    (b"io_uring_setup", 1, ctypes.create_string_buffer(120)),
    (b"unshare", NEW_USER),
]:
    if call(number(name), *args) >= 0:
        print(name.decode())
"""


def test_the_command_has_its_own_namespaces_and_no_privileges(sandbox, server, user):
    inside = sandbox.run("readlink", *NAMESPACES).stdout.split()
    assert len(inside) == len(NAMESPACES)
    assert set(inside).isdisjoint(map(os.readlink, NAMESPACES))

    lines = sandbox.run("cat", "/proc/self/status").stdout.splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert "0" not in status["Uid"]
    assert {int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])

    devices = sandbox.run("cat", "/proc/net/dev").stdout.splitlines()[2:]
    assert [line.split(":")[0].strip() for line in devices] == ["lo"]


def test_keyrings_io_uring_and_user_namespaces_are_refused(sandbox, server, user):
    command = ("/usr/bin/python3", "-c", CALLS)
    assert sandbox.run(*command).stdout == ""
    worked = user.run("run", *command).stdout.split()
    assert worked == ["add_key", "keyctl", "io_uring_setup", "unshare"]


def test_tmp_is_private_and_init_is_out_of_reach(sandbox, server, user):
    outside = user.root / "tmp/outside"
    outside.touch()
    inside = Path("/tmp", f"{user.root.name}-inside")
    text = f"""touch {inside}; test ! -e {outside}; test -x /run/agent-vault/init
        for step in 'chmod +w /run/agent-vault/init' 'rm -f /run/agent-vault/init' \\
            'cat /proc/1/environ'; do $step || echo refused; done"""
    assert sandbox.run("sh", "-ec", text).stdout.split() == ["refused"] * 3
    assert not inside.exists()


def test_our_files_cannot_be_changed_and_leave_the_hosts_alone(sandbox, server, user):
    covered = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf"]
    before = [Path(path).read_text() for path in covered]
    text = f"""grep -c '^search .$' /etc/resolv.conf
        for path in {" ".join(covered)} "$SSL_CERT_FILE" /run/agent-vault/* /new ~/.gitconfig; do
            if (echo >>$path); then echo $path; fi; done"""
    done = sandbox.run("sh", "-ec", text)
    assert done.stdout.split() == ["1", str(user.home / ".gitconfig")]
    assert [Path(path).read_text() for path in covered] == before


def java_store_in(folder):
    store = folder / "lib/security/cacerts"
    store.parent.mkdir(parents=True)
    return store


def test_a_store_in_a_hidden_folder_is_made_there(sandbox, server, user):
    store = java_store_in(user.root / "jdk")
    store.write_text("the host's")
    (store.parent / "beside").touch()
    text = f"ls {store.parent}; od -An -N4 -tx1 {store}"
    done = sandbox.run("sh", "-ec", text, env={"JAVA_HOME": str(user.root / "jdk")})
    assert done.stdout.split() == ["cacerts", "fe", "ed", "fe", "ed"]
    assert store.read_text() == "the host's"


@pytest.mark.parametrize("planted", [False, True])
def test_a_mount_over_a_store_gets_no_file_of_ours(sandbox, server, user, planted):
    jdk, other = user.root / "jdk", user.root / "other"
    java_store_in(jdk).touch()
    place = java_store_in(other)
    if planted:
        place.symlink_to("/etc/hosts")
    done = sandbox.run(f"--mount={other}:{jdk}", "cat", "/etc/hosts", env={"JAVA_HOME": str(jdk)})
    assert done.stdout.startswith("127.0.0.1 localhost")
    assert list(place.parent.iterdir()) == [place] * planted


@pytest.mark.parametrize("slow", ["git", "roots"])
def test_ctrl_c_ends_a_launch_that_waits_for_a_file(sandbox, server, user, slow):
    pipe = user.root / "pipe"
    os.mkfifo(pipe)
    env = {"GIT_CONFIG_GLOBAL" if slow == "git" else "CURL_CA_BUNDLE": str(user.own(pipe))}
    launcher = user.spawn("run", "--sandbox=native", "touch", "ran", env=env)
    with pipe.open("w"):  # returns once it is being read
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait(30) == -signal.SIGINT
        pipe.unlink()  # or git, which reads it twice, would wait for ever
    assert list(user.workspace.iterdir()) == []
    assert live_tokens(server) == []


def many_roots(user):
    roots = user.root / "roots.pem"
    roots.write_text(Path(user.env["SSL_CERT_FILE"]).read_text() * 10_000)
    return roots


def test_thousands_of_roots_arrive_whole(sandbox, server, user):
    roots = many_roots(user)
    text = 'cat "$SSL_CERT_FILE"; echo and; cat /run/agent-vault/ca.pem'
    done = sandbox.run("sh", "-ec", text, env={"SSL_CERT_FILE": str(roots)})
    bundle, ca = done.stdout.split("\nand\n")
    assert f"{bundle}\n" == roots.read_text() + ca


def test_a_refusal_by_the_server_leaves_no_process_and_runs_nothing(sandbox, server, user):
    """bwrap is started first. Had any of it stayed, it would hold our pipes open."""
    for flag, cause in (("--vault=absent", "no vault named"), ("--allow=*.*.test", "*.*.test")):
        done = sandbox.run(flag, "touch", "ran", status=1)
        assert cause in done.stderr
        assert "bwrap" not in done.stderr
    assert list(user.workspace.iterdir()) == []
    assert live_tokens(server) == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ('--remount-ro /absent "$@"', "/absent"),
        ('--dir /run/agent-vault/ca.pem "$@"', "cannot create /run/agent-vault/ca.pem"),
        ('--symlink /usr/bin/env /etc/hosts "${@/#?etc//srv}"', "/etc/hosts: Too many levels"),
    ],
)
def test_walls_that_fall_late_run_nothing_and_leave_no_token(sandbox, server, user, fault, cause):
    bwrap = shutil.which("bwrap", path=SYSTEM_PATH)
    roots = many_roots(user)  # slow to write, which gives a command that is let go early its time
    # Root starts bwrap as another user, and with /tmp covered.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        script(Path(folder, "bwrap"), f"""exec /bin/bash -c 'exec {bwrap} {fault}' - "$@" """)
        env = {"PATH": f"{folder}:{user.env['PATH']}", "SSL_CERT_FILE": str(roots)}
        done = sandbox.run("touch", "ran", env=env, status=1)
    assert "the command was not run" in done.stderr
    assert cause in done.stderr
    assert list(user.workspace.iterdir()) == []
    assert live_tokens(server) == []


def test_a_socket_pair_is_no_way_to_another_family(sandbox, server, user):
    """The kernel makes both sockets, and loads their module, before it tries to pair them."""
    probe = """
import errno, socket
try:
    socket.socketpair(socket.AF_PACKET, socket.SOCK_SEQPACKET)
except OSError as error:
    print(errno.errorcode[error.errno])
socket.socketpair()
"""
    command = ("/usr/bin/python3", "-c", probe)
    assert sandbox.run(*command).stdout == "EAFNOSUPPORT\n"
    assert user.run("run", *command).stdout != "EAFNOSUPPORT\n"


def test_a_command_that_disables_init_ends_the_run(sandbox, server, user):
    text = "prlimit --pid 1 --nofile=0; kill -s CHLD 1; exec sleep 600"  # the signal wakes it
    assert "cannot watch the command" in sandbox.run("sh", "-c", text, status=1).stderr


def test_a_folder_is_refused_as_a_standard_stream(sandbox, server, user):
    (user.root / "canary").write_text("canary\n")
    folder = os.open(user.workspace, os.O_RDONLY)
    command = ("cat", "/dev/stdin/../canary")
    assert user.run("run", *command, stdin=folder).stdout == "canary\n"
    done = sandbox.run(*command, stdin=folder, status=None)
    os.close(folder)
    assert (done.returncode, done.stdout) == (1, "")
    assert "standard input is a folder" in done.stderr


# Takes its standard input off its peer, and connects it to another port.
REDIAL = """
import ctypes, socket, sys
stream = socket.socket(fileno=0)
ctypes.CDLL(None).connect(0, bytes(16), 16)
stream.connect(("127.0.0.1", int(sys.argv[1])))
print("connected")
"""


def test_a_socket_of_the_hosts_network_is_refused_as_a_standard_stream(sandbox, server, user):
    def redial(*launch):
        with socket.create_connection(first.getsockname()) as stream:
            command = ("/usr/bin/python3", "-c", REDIAL, str(second.getsockname()[1]))
            return user.run(*launch, *command, stdin=stream, status=None)

    here = ("127.0.0.1", 0)
    with socket.create_server(here) as first, socket.create_server(here) as second:
        assert redial("run").stdout == "connected\n"
        done = redial(*sandbox.launch)
    assert (done.returncode, done.stdout) == (1, "")
    assert "standard input is a socket" in done.stderr

    near, far = socket.socketpair()  # as Node.js and systemd give their children
    with near, far:
        sandbox.run("echo", "fine", stdout=far)
        assert near.recv(5) == b"fine\n"


# Leaves a child holding more connections than the launcher has descriptors.
HOARD = """
import os, resource, signal, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (1000, 1000))
held = [socket.create_connection(("127.0.0.1", 61321)) for _ in range(120)]
print(flush=True)
input()
if os.fork() == 0:
    signal.pause()
os._exit(0)
"""


def test_a_command_that_uses_up_the_launchers_descriptors_loses_its_token(sandbox, server, user):
    launcher = user.spawn(
        *(*sandbox.launch, "/usr/bin/python3", "-c", HOARD),
        stdin=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 1000)),
    )
    assert launcher.stdout.readline() == "\n"
    assert len(live_tokens(server)) == 1
    assert "Too many open files" in launcher.stderr.readline()
    assert "stays valid" not in launcher.communicate("\n", 60)[1]
    assert live_tokens(server) == []
