"""What `make` leaves is hardened. This looks at that build whichever one is under test."""

import re

from lab.support import tool

DEFENCES = {
    "position independent": r"Flags:.* PIE",
    "relocations read-only": r"GNU_RELRO",
    "symbols bound at start": r"BIND_NOW",
    "stack not executable": r"GNU_STACK .* RW  ",
    "stack protector": r"__stack_chk_fail",
    "fortified libc calls": r"__\w+printf_chk",
}


def defences_of(program):
    headers = tool("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", program)
    return {name for name, sign in DEFENCES.items() if re.search(sign, headers)}


def test_the_release_build_has_every_defence(pytestconfig):
    assert defences_of(pytestconfig.rootpath / "build/agent-vault") == set(DEFENCES)


def test_a_careless_build_has_none(tmp_path):
    source = tmp_path / "careless.c"
    source.write_text('#include <stdio.h>\nint main() { char s[9]; snprintf(s, 9, "%p", s); }')
    flags = "-no-pie -fno-stack-protector -U_FORTIFY_SOURCE -Wl,-z,norelro,-z,lazy,-z,execstack"
    tool("cc", *flags.split(), source, "-o", tmp_path / "careless")
    assert defences_of(tmp_path / "careless") == set()
