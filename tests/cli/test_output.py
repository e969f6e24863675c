"""Exit statuses, text and terminals."""

import contextlib
import os
import pty
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import formats as f
from support.program import PROGRAM, environment, run, run_json

SIMPLE = f.cuda_library("sm_80 ptx:sm_80")


def on_terminal(*arguments, env=None):
    """What the program writes when both its streams are a terminal."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [PROGRAM, *arguments], stdout=theirs, stderr=theirs, env=environment(env)
    ):
        os.close(theirs)
        written = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                written += chunk
    os.close(ours)
    return written.decode()


@pytest.mark.parametrize(
    ("machines", "plain", "strict"),
    [
        ("sm_80", 0, 0),
        ("sm_90", 0, 1),
        ("sm_80,sm_87", 0, 1),
        ("10de:ffff", 3, 1),
        ("sm_75", 1, 1),
        ("10de:ffff,sm_75,sm_80", 1, 1),
    ],
)
def test_exit_status(put, machines, plain, strict):
    path = put(SIMPLE)
    assert run("check", path, "--on", machines).returncode == plain
    assert run("check", "--strict", "--on", machines, path).returncode == strict


def test_partial_and_cpu_only_statuses(put):
    assert (
        run("check", put(f.cuda_library("sm_80 sm_90", "sm_90")), "--on", "sm_80").returncode == 3
    )
    assert run("check", put(f.elf()), "--on", "sm_80").returncode == 1


@pytest.mark.parametrize(
    "arguments", [["chek"], ["inspect"], ["check", "x", "--on"], ["check", "x", "--nope"]]
)
def test_usage_errors(arguments):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--help" in done.stderr


def test_several_machines_print_a_matrix(put, tmp_path):
    put(SIMPLE, "a.so")
    put(f.cuda_library("sm_75 sm_90"), "b.so")
    lines = run(
        "check", "a.so", "b.so", "--on", "sm_75,sm_80", "--on", "h100", cwd=tmp_path
    ).stdout.splitlines()
    assert lines[:3] == [
        "      sm_75  sm_80  h100",
        "a.so  fails  runs   jit",
        "b.so  runs   fails  runs",
    ]
    assert "a.so on sm_75 (Turing)" in lines
    assert "a.so on sm_80 (Ampere)" not in lines


def test_the_json_of_a_result(put):
    path = put(SIMPLE)
    document = run_json("check", path, "--on", "t4@535.104.05")
    (result,) = document["results"]
    assert document["survey"] is False
    assert (result["path"], result["machine"], result["verdict"]) == (
        str(path),
        "t4@535.104.05",
        "fails",
    )
    device = {
        "vendor": "nvidia",
        "name": "Tesla T4",
        "arch": "sm_75",
        "generation": "Turing",
        "pci": None,
    }
    assert device.items() <= result["device"].items()
    assert list(result["findings"][0]) == [
        "code",
        "severity",
        "file",
        "message",
        "fixes",
        "package",
        "subject",
        "device_id",
        "effect",
        "layer",
        "origin",
    ]
    assert list(result["findings"][0]["fixes"][0]) == ["text", "commands", "edit"]


def test_a_machine_without_a_gpu_surveys(put):
    path = put(SIMPLE)
    document = run_json("check", path)
    if document["results"][0]["machine"] == "here":
        pytest.skip("this machine has a GPU")
    assert document["survey"] is True
    found = {result["machine"]: result["verdict"] for result in document["results"]}
    assert {
        "sm_35": "fails",
        "sm_86": "runs",
        "sm_120": "jit",
        "gfx1201": "fails",
        "ptl-h": "fails",
    }.items() <= found.items()
    done = run("check", path)
    assert done.returncode == 0
    assert re.search(r"Ada +runs +sm_89", done.stdout)
    assert re.search(r"AMD +all +fails", done.stdout)
    for flags in (["--on", "here"], ["--strict"]):
        (result,) = run_json("check", path, *flags)["results"]
        assert (result["verdict"], result["device"]) == ("fails", None)


def test_colour_follows_the_terminal(put):
    arguments = "check", put(SIMPLE), "--on", "sm_75"
    assert "\x1b[31mfails" in on_terminal(*arguments)
    assert "\x1b" not in on_terminal(*arguments, env={"NO_COLOR": "1"})
    assert "\x1b" not in on_terminal(*arguments, env={"TERM": "dumb"})
    assert "\x1b" not in run(*arguments).stdout


def test_a_long_read_shows_progress_only_on_a_terminal(put):
    # Frames of zeros that take a second or more to read, and padding to stay within the limit.
    header = tarfile.TarInfo("zeros")
    header.size = 8 << 30
    noise = b"\x50\x2a\x4d\x18" + (96 << 10).to_bytes(4, "little") + bytes(96 << 10)
    frames = (f.zstd(bytes(16 << 20)) + noise) * 512
    path = put(f.zstd(header.tobuf()) + frames + f.zstd(bytes(1024)), "big.tar.zst")
    assert re.search(r"\rreading big.tar.zst \d+%", on_terminal("inspect", path))
    assert run("inspect", path).stderr == ""


def test_names_stay_text(put):
    name = "pkg/é \x1b[2J\n\u202e$(x)\udcff.so"
    path = put(f.tar_of({name: SIMPLE}), "k.tar")
    shown = r"pkg/é \x1b[2J\x0a\xe2\x80\xae$(x)\xff.so"
    assert shown in run("inspect", path).stdout
    assert shown in run("check", path, "--on", "sm_75").stdout
    assert run_json("inspect", path)["files"][0]["path"] == name.replace("\udcff", r"\xff")
    assert run("inspect", "a\x1b\nb").stderr.startswith(r"willrun: a\x1b\x0ab: ")


def test_a_full_disk_is_an_error(put):
    with Path("/dev/full").open("w") as full:
        done = run("inspect", put(SIMPLE), stdout=full)
    assert done.returncode == 2
    assert "no space left" in done.stderr


def test_each_command_has_plain_help_with_examples_that_use_its_flags():
    listing = run("--help").stdout.split("Subcommands:")[1].split("\n\n")[0]
    for command in (line.split()[0] for line in listing.strip().splitlines()):
        options, examples = run(command, "--help").stdout.split("\nExamples:\n")
        assert not re.search(r"Excludes:|Needs:|Env:|REQUIRED| :\{", options)
        assert f"willrun {command}" in examples
        for flags in re.findall(rf"willrun {command} (.*?)(?:  | -- |$)", examples, re.MULTILINE):
            assert all(flag in options for flag in re.findall(r"--[a-z-]+", flags))


def test_a_usage_error_names_its_cause(tmp_path):
    for arguments, env, cause in [
        (["chek", "k.whl"], {}, '"chek" is not a command; did you mean check?'),
        (["torch-2.13.whl"], {}, "willrun check PATH"),
        (["devices", "--json", "--format", "markdown"], {}, "excludes"),
        (["devices"], {"WILLRUN_TIMEOUT": "abc"}, "WILLRUN_TIMEOUT"),
        (["snapshot", "--on", tmp_path], {}, "no sys folder"),
    ]:
        done = run(*arguments, env=env)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr
