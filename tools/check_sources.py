"""Check two rules that no compiler holds: layers point one way, and some of libc is banned."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder includes from itself and from the rows above its own.
LAYERS = [
    ["base"],
    ["crypto", "http"],
    ["policy"],
    ["net", "store"],
    ["vault", "client"],
    ["proxy", "api", "sandbox"],
    ["server"],
    ["cli"],
]
ROW = {folder: row for row, folders in enumerate(LAYERS) for folder in folders}

# Each overruns, truncates or hides an error in silence; the last two run a shell string.
BANNED = re.compile(r"\b(strcpy|strcat|strncpy|v?sprintf|sscanf|strtok|atoi|system|popen)\(")
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"/]+)/')


def faults(folder: str, source: Path) -> Iterator[str]:
    if folder not in ROW:
        yield f"{source}: {folder}/ has no row in {Path(__file__).name}"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if call := BANNED.search(line):
            yield f"{source}:{number}: {call[1]} is banned"
        include = INCLUDE.match(line)
        if include and include[1] != folder and ROW.get(include[1], len(LAYERS)) >= ROW[folder]:
            yield f"{source}:{number}: {folder}/ may not include from {include[1]}/"


def main(root: Path) -> int:
    sources = sorted(root.rglob("*.[ch]"))
    found = [fault for file in sources for fault in faults(file.relative_to(root).parts[0], file)]
    print(*found, f"{len(sources)} source files checked, {len(found)} faults", sep="\n")
    return 1 if found or not sources else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
