"""Runs the scenarios that the arguments choose, and reports on each. `.ci/agents` starts this."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import unittest

from lab import INSTALLED
from scenarios import Scenario, suite

NOT_RUN = "not run: Gemini CLI's --sandbox, which needs a container engine; sandbox_on is its security.toolSandboxing"


def print_versions(agents: set[str]) -> None:
    """Prints the versions of `tabs`, git and the agents."""
    for program in (os.environ["TABS_TEST_BINARY"], "git"):
        subprocess.run([program, "--version"], check=True)
    for agent in sorted(agents):
        launcher = (INSTALLED / "npm/node_modules/.bin" / agent).resolve()
        package = next(folder / "package.json" for folder in launcher.parents if (folder / "package.json").exists())
        print(agent, json.loads(package.read_text())["version"], flush=True)


def run(scenario: Scenario) -> bool:
    """Runs one scenario, and says whether it passed."""
    result, started = unittest.TestResult(), time.monotonic()
    scenario.run(result)
    print(f"{'ok' if result.wasSuccessful() else 'FAILED':6} {scenario.name} ({time.monotonic() - started:.0f} s)")
    for _, trace in result.errors + result.failures:
        print("".join(f"    {line[:600]}\n" for line in trace.splitlines()[1:]))
    if result.wasSuccessful() and not os.environ.get("TABS_TEST_KEEP"):
        shutil.rmtree(scenario.lab.root)
    else:
        print(f"    see {scenario.lab.log}/transcript.txt")
    sys.stdout.flush()
    return result.wasSuccessful()


def main(arguments: list[str]) -> int:
    """Returns the exit code."""
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        sys.exit("this needs a network with only loopback: run .ci/agents")
    words = [word for word in arguments if word != "--list"]
    chosen = [scenario for scenario in suite() if all(word in scenario.name for word in words)]
    if not chosen:
        sys.exit("no scenario's name holds all of those words: see .ci/agents --list")
    if "--list" in arguments:
        print("\n".join(scenario.name for scenario in chosen))
        return 0
    print_versions({scenario.kind.name for scenario in chosen})
    left_out = [scenario for scenario in chosen if scenario.why_not]
    chosen = [scenario for scenario in chosen if not scenario.why_not]
    passed = sum(map(run, chosen))
    for scenario in left_out:
        print(f"not run: {scenario.name}, since {scenario.why_not}")
    if any(scenario.kind.name == "gemini" and scenario.sandbox for scenario in chosen):
        print(NOT_RUN)
    print(f"{passed} passed, {len(chosen) - passed} failed, {len(left_out)} not run")
    return int(passed < len(chosen))


sys.exit(main(sys.argv[1:]))
