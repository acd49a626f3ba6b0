"""Compile and link the program for macOS, with warnings as errors. Nothing here runs it.

Zig brings Apple's headers and the list of what libSystem exports. The other libraries' headers
and lists of exports come from their Debian packages.

Usage: check_macos.py BUILD_FOLDER
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.supplies import cached
from lab.support import tool
from sources import ROOT, find

ZIG = "ziglang==0.16.0"
TARGET = "aarch64-macos.13.0"
LINUX_ONLY = {"libc6-dev", "libseccomp-dev"}
LOADED_AT_RUN_TIME = {"libpq-dev", "libsqlite3-dev"}
APPLE_LIBICONV = ["iconv", "iconv_close", "iconv_open"]
# Apple's SDK has this header, and Zig's copy does not.
APPLE_PTRACE_H = """#include <sys/types.h>
#define PT_DENY_ATTACH 31
int ptrace(int, pid_t, caddr_t, int);
"""
GENERATED = ["asset_table.c", "version.c"]


def fetch_zig() -> Path:
    def install(folder: Path) -> None:
        tool(sys.executable, "-m", "pip", "install", "--no-compile", "--target", folder, ZIG)

    return cached(ZIG.replace("==", "-"), install) / "ziglang/zig"


def library_packages() -> set[str]:
    lines = (ROOT / "tools/packages/build.txt").read_text().splitlines()
    return {line for line in lines if line.endswith("-dev")} - LINUX_ONLY


def files_of(packages: set[str], suffix: str) -> list[Path]:
    listing = tool("dpkg-query", "--listfiles", *packages).splitlines()
    return [Path(line) for line in listing if line.endswith(suffix)]


def gather_headers(folder: Path) -> None:
    """Only those that the libraries own, so that none of glibc's can be found."""
    searched = [tool("cc", "-print-multiarch").strip(), "postgresql", ""]
    roots = [Path("/usr/include", name) for name in searched]
    for header in files_of(library_packages(), ".h"):
        if root := next(filter(header.is_relative_to, roots), None):
            link = folder / header.relative_to(root)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(header)
    (folder / "sys").mkdir()
    (folder / "sys/ptrace.h").write_text(APPLE_PTRACE_H)


def write_library_stub(path: Path) -> None:
    """A text-based dylib, as in Apple's SDK, with all that the libraries export."""
    libraries = files_of(library_packages() - LOADED_AT_RUN_TIME, ".so")
    listing = tool("nm", "--dynamic", "--defined-only", "--just-symbols", *libraries)
    names = {line.partition("@")[0] for line in listing.splitlines()}.union(APPLE_LIBICONV)
    symbols = ", ".join(f"_{name}" for name in sorted(names) if name.isidentifier())
    path.write_text(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\n"
        "install-name: '/usr/lib/libraries.dylib'\n"
        f"exports:\n  - targets: [ arm64-macos ]\n    symbols: [ {symbols} ]\n...\n"
    )


def project_flags(build: Path) -> list[str]:
    """The dialect, macros and warnings that meson.build chose."""
    entries = json.loads((build / "compile_commands.json").read_text())
    command = next(each["command"] for each in entries if each["file"].endswith("cli/main.c"))
    return [word for word in shlex.split(command) if word.startswith(("-std", "-D", "-W"))]


def main(build: Path, scratch: Path) -> int:
    zig = fetch_zig()
    env = os.environ | dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(scratch))
    stub, headers = scratch / "libraries.tbd", scratch / "include"
    gather_headers(headers)
    write_library_stub(stub)
    flags = [*project_flags(build), "-Werror", "-O0", "-g0", "-fno-sanitize=undefined"]
    flags += ["-Isrc", "-isystem", str(headers)]
    sources = [*find("core", "darwin"), ROOT / "src/cli/main.c"]
    sources += [build / name for name in GENERATED]
    objects = [scratch / f"{number}-{source.stem}.o" for number, source in enumerate(sources)]

    def run_zig(verb: str, *words: str | Path) -> bool:
        argv = [zig, verb, "-target", TARGET, *words]
        done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
        print(done.stdout + done.stderr, end="")
        return done.returncode == 0

    def compile_one(source: Path, output: Path) -> bool:
        return run_zig("cc", *flags, "-c", source, "-o", output)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(compile_one, sources, objects)).count(False)
    # Zig's own run-time library would take longer to build than all the rest.
    link = ["-lc", "-fno-compiler-rt", "-fno-ubsan-rt", f"-femit-bin={scratch}/agent-vault"]
    linked = not failures and run_zig("build-exe", *link, *objects, stub)
    outcome = "linked" if linked else "not linked"
    print(f"{TARGET}: {len(sources)} files, {failures} failed, {outcome}")
    return 0 if linked else 1


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(sys.argv[1]).resolve(), Path(temporary)))
