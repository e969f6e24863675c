"""Runs the real program. It uses only the standard library, as the hardware test must."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("WILLRUN", ROOT / "build" / "release" / "willrun"))
EXAMPLE = ROOT / "examples/saxpy-1.0-py3-none-linux_x86_64.whl"
SHARED = ROOT.parent / "shared"
MOCK_TRAINING = [sys.executable, "-S", str(ROOT / "tests/support/mock_training.py")]


CODES_SEEN = set()  # in any JSON that the program has printed


def environment(extra=None):
    """Nothing of the developer's own settings, and a status for sanitizers that is no verdict."""
    return {
        "PATH": os.environ["PATH"],
        # Loader tests preload libraries, none of which replaces a function that ASan watches.
        "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0",
        "UBSAN_OPTIONS": "exitcode=99",
        "TSAN_OPTIONS": "exitcode=99",
        **(extra or {}),
    }


def run(*arguments, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 600, **options}
    done = subprocess.run(
        [PROGRAM, *arguments], env=environment(env), text=True, check=False, **options
    )
    assert done.returncode in (0, 1, 2, 3), done.stderr
    return done


def output(*command, env=None, cwd="/"):
    """Of any command, which must succeed."""
    done = subprocess.run(
        command, env=environment(env), cwd=cwd, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_json(*arguments, **options):
    end = arguments.index("--") if "--" in arguments else len(arguments)
    done = run(*arguments[:end], "--json", *arguments[end:], **options)
    assert done.stdout, done.stderr
    document = json.loads(done.stdout)
    assert document["format"] == 1
    if arguments[:1] != ("explain",):
        CODES_SEEN.update(re.findall(r'"code": "([^"]+)"', done.stdout))
    return document


class Answer:
    """One result of `check`."""

    def __init__(self, result):
        self.result = result
        self.verdict = result["verdict"]
        self.findings = result["findings"]
        self.codes = [finding["code"] for finding in self.findings]

    def __getitem__(self, code):
        assert code in self.codes, self.findings
        return self.findings[self.codes.index(code)]

    def fixes(self, code):
        return "\n".join("\n".join([fix["text"], *fix["commands"]]) for fix in self[code]["fixes"])


def check(path, machine, *flags, **options):
    (result,) = run_json("check", path, "--on", machine, *flags, **options)["results"]
    return Answer(result)


def verdicts(path, machines):
    results = run_json("check", path, "--on", ",".join(machines))["results"]
    return {result["machine"]: result["verdict"] for result in results}


def assert_verdicts(path, **machines_by_verdict):
    """As in assert_verdicts(path, runs="sm_80 sm_86", fails="sm_75")."""
    expected = {
        machine: verdict.replace("_", "-")
        for verdict, machines in machines_by_verdict.items()
        for machine in machines.split()
    }
    assert verdicts(path, expected) == expected


def files(path):
    done = run("inspect", path, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return {file["path"]: file for file in json.loads(done.stdout)["files"]}


def images(path, sections=None):
    """Counts by "kind target", over every file."""
    counts = Counter()
    for file in files(path).values():
        for row in file["images"]:
            if sections is None or row["section"] in sections:
                counts[f"{row['kind']} {row['target']}"] += row["count"]
    return counts
