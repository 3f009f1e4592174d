#!/usr/bin/env python3
"""Replays the conflicting merges of real repositories with the strategies, and compares with what their authors committed.

Usage: replay_merges.py [--tabs PROGRAM] [--keep FOLDER] CLONE...

It needs Python 3.11 and PyYAML, and changes nothing in the clones. It prints two Markdown tables, and fails if a result
drops or alters a side's change. `--keep` saves all versions of each file that differs from the author's.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

PARSERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".yaml": yaml.safe_load,
    ".yml": yaml.safe_load,
}
# These get `append`: changelogs, lists of people, ignore files, indexes and lists of exports.
LISTS: re.Pattern[str] = re.compile(
    r"(^|/)((changelog|changes|history|authors|contributors)(\.md|\.rst|\.txt)?|\.\w+ignore|\.gitmodules"
    r"|readme\.md|summary\.md|index\.rst|__init__\.py|prelude\.rs)$",
    re.IGNORECASE,
)
ABSENT: object = object()


@dataclass
class Conflict:
    merge: str
    path: str
    # The base, the first parent's version and the second parent's.
    versions: list[bytes]
    authors: bytes

    @property
    def parse(self) -> Callable[[str], object] | None:
        return PARSERS.get(Path(self.path).suffix)


def git(folder: Path, *words: str) -> bytes:
    return subprocess.run(["git", "-C", folder, *words], capture_output=True, check=True).stdout


def conflicts(clone: Path, scratch: Path) -> Iterator[Conflict]:
    """Yields each such file whose content git cannot merge, and which the author's merge still has."""
    git(scratch.parent, "clone", "--quiet", "--bare", "--shared", str(clone.resolve()), str(scratch))
    (scratch / "info").mkdir(exist_ok=True)
    (scratch / "info/attributes").write_text("* !merge\n")
    for line in git(scratch, "rev-list", "--parents", "--min-parents=2", "--max-parents=2", "HEAD").decode().splitlines():
        merge, *parents = line.split()
        command = ["git", "-C", scratch, "merge-tree", "--write-tree", "--allow-unrelated-histories", "--no-messages", "-z"]
        ran = subprocess.run(command + parents, capture_output=True)
        if not ran.stdout:
            sys.exit(f"{clone}: git cannot replay {merge}: {ran.stderr.decode()}")
        stages: dict[str, dict[str, str]] = {}
        for entry in filter(None, os.fsdecode(ran.stdout).split("\0")[1:]):
            _, blob, stage, path = entry.split(maxsplit=3)
            stages.setdefault(path, {})[stage] = blob
        for path, blobs in stages.items():
            is_wanted = Path(path).suffix in PARSERS or LISTS.search(path)
            if is_wanted and {"2", "3"} <= blobs.keys() and git(scratch, "ls-tree", merge, "--", path):
                versions = [git(scratch, "cat-file", "blob", blobs[it]) if it in blobs else b"" for it in "123"]
                yield Conflict(merge, path, versions, git(scratch, "cat-file", "blob", f"{merge}:{path}"))


def settle(tabs: str, project: Path, conflict: Conflict) -> bytes | None:
    """Merges one file with the driver that `tabs sync` gives to git."""
    files = [project / name for name in ("base", "ours", "theirs")]
    for file, content in zip(files, conflict.versions):
        file.write_bytes(content)
    strategy = "keys" if conflict.parse else "append"
    (project / ".tabs.toml").write_text(f'[[merge]]\npaths = ["**"]\nstrategy = "{strategy}"\n')
    ran = subprocess.run([tabs, "git-hook", "merge", "report", *files, conflict.path], cwd=project, capture_output=True)
    if ran.returncode > 1 or ran.stderr:
        sys.exit(f"{conflict.merge} {conflict.path}: exit {ran.returncode}: {ran.stderr.decode()}")
    return files[1].read_bytes() if ran.returncode == 0 else None


def lines(content: bytes) -> Counter[bytes]:
    return Counter(line for line in content.splitlines() if line.strip())


def keeps_lines(versions: list[bytes], result: bytes) -> bool:
    """Tells whether each line is there as often as the two changes say. One that both made may count once."""
    base, ours, theirs, merged = map(lines, [*versions, result])
    for line in base | ours | theirs | merged:
        changes = [ours[line] - base[line], theirs[line] - base[line]]
        once = max(changes, key=abs) if changes[0] * changes[1] > 0 else sum(changes)
        if not min(once, sum(changes)) <= merged[line] - base[line] <= max(once, sum(changes)):
            return False
    return True


def keeps_values(base: object, ours: object, theirs: object, merged: object) -> bool:
    """Tells whether each key has the value of the side that changed it. A list may hold both sides' changes."""
    if theirs in (base, ours) or ours == base:
        return merged == (theirs if ours == base else ours)
    if all(isinstance(it, dict) for it in (ours, theirs, merged)):
        maps = [base if isinstance(base, dict) else {}, ours, theirs, merged]
        return all(keeps_values(*(it.get(key, ABSENT) for it in maps)) for key in set().union(*maps))
    if all(isinstance(it, list) for it in (base, ours, theirs, merged)):
        *versions, result = ("\n".join(map(repr, it)).encode() for it in (base, ours, theirs, merged))
        in_step = len({len(it) for it in (base, ours, theirs, merged)}) == 1
        return keeps_lines(versions, result) or in_step and all(map(keeps_values, base, ours, theirs, merged))
    return False


def value(conflict: Conflict, content: bytes) -> object:
    return conflict.parse(content.decode("utf-8-sig")) if content.strip() else ABSENT


def is_sound(conflict: Conflict, result: bytes) -> bool:
    if conflict.parse:
        return keeps_values(*(value(conflict, content) for content in [*conflict.versions, result]))
    return keeps_lines(conflict.versions, result)


def difference(conflict: Conflict, result: bytes) -> str:
    """Says how the author's version differs from the result."""
    ours, authors = (Counter(line.strip().rstrip(b",") for line in lines(it).elements()) for it in (result, conflict.authors))
    if ours == authors:
        return "Order or spaces only"
    return "Has more lines" if ours < authors else "Leaves lines out" if authors < ours else "Rewrites lines"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tabs", default="tabs")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("clones", type=Path, nargs="+")
    arguments = parser.parse_args()
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    totals = ["| Repository | Commit | Strategy | Conflicts | Settled | Same as the author's | Wrong |", "|---" * 7 + "|"]
    differences: dict[tuple[str, str, str], list[str]] = {}
    wrong = 0
    for clone in arguments.clones:
        counts = {"append": Counter(), "keys": Counter()}
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder, "project")
            git(project.parent, "init", "--quiet", "project")
            for conflict in conflicts(clone, Path(folder, "clone")):
                result = settle(arguments.tabs, project, conflict)
                is_wrong = result is not None and not is_sound(conflict, result)
                count = counts["keys" if conflict.parse else "append"]
                count.update(all=1, settled=int(result is not None), same=int(result == conflict.authors), wrong=int(is_wrong))
                wrong += is_wrong
                if is_wrong or result not in (None, conflict.authors):
                    how = "**Wrong**" if is_wrong else difference(conflict, result)
                    differences.setdefault((clone.name, conflict.path, how), []).append(conflict.merge[:9])
                    if arguments.keep:
                        kept = arguments.keep / clone.name / conflict.merge[:9] / conflict.path
                        kept.mkdir(parents=True, exist_ok=True)
                        for name, content in zip(["base", "ours", "theirs", "authors", "result"], [*conflict.versions, conflict.authors, result]):
                            (kept / name).write_bytes(content)
        tip = git(clone, "rev-parse", "--short=9", "HEAD").decode().strip()
        for strategy, count in counts.items():
            figures = " | ".join(str(count[key]) for key in ("all", "settled", "same", "wrong"))
            totals.append(f"| {clone.name} | `{tip}` | `{strategy}` | {figures} |")
    rows = [f"| {name} | `{path}` | {how} | {' '.join(merges)} |" for (name, path, how), merges in sorted(differences.items())]
    print("\n".join([*totals, "", "| Repository | File | The author's version | Merges |", "|---" * 4 + "|", *rows]))
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
