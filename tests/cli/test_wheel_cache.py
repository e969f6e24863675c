"""The cache of wheels' facts never changes an answer, wherever it lies and whatever befalls it."""

import os
import random
import shutil
import stat

import pytest

from support import formats as f
from support.program import run, run_json
from support.wheels import PathLock, torch_files


@pytest.fixture
def lock(tmp_path):
    files = torch_files(f.cuda_library("sm_80"))
    lock = PathLock(tmp_path / "project").add("torch", "2.8.0", files)
    return lock.add("model", "1", {"model.py": "import torch\n"}, ["torch"])


def check(lock, **variables):
    env = {f"WILLRUN_{name}": str(value) for name, value in variables.items()}
    document = run_json("check", lock, "--on", "sm_80,sm_90", env=env)
    assert not document["errors"]
    assert [each["verdict"] for each in document["results"]] == ["runs", "fails"]
    return document


def remove_wheels(lock):
    for wheel in lock.wheels:
        wheel.unlink()


def state_of(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_a_named_folder_is_open_to_a_team_as_the_umask_allows(lock, tmp_path):
    folder = tmp_path / "team/facts"
    run("check", lock, "--on", "sm_80", env={"WILLRUN_CACHE_DIR": str(folder)}, umask=0o007)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o770
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o660, 0o660]
    described = run_json("cache", env={"WILLRUN_CACHE_DIR": str(folder)})
    assert (described["folder"], described["entries"]) == (str(folder), 2)


@pytest.mark.parametrize("time", [0, 2**32 - 1])
def test_a_copy_serves_with_other_times_and_modes(lock, tmp_path, time):
    first = check(lock, CACHE_DIR=tmp_path / "one")
    remove_wheels(lock)
    copy = shutil.copytree(tmp_path / "one", tmp_path / "two", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "one")
    for path in [*copy.iterdir(), copy]:
        os.utime(path, (time, time))
        path.chmod(0o555)
    assert check(lock, CACHE_DIR=copy) == first


def test_anothers_folder_is_read_and_never_changed(lock, tmp_path):
    theirs, own = tmp_path / "theirs", tmp_path / "own"
    first = check(lock, CACHE_DIR=theirs)
    remove_wheels(lock)
    before = state_of(theirs)
    shared = f"{tmp_path / 'missing'}::{theirs}"
    assert check(lock, CACHE_DIR=own, SHARED_CACHE=shared) == first
    assert check(lock, CACHE_MB=0, SHARED_CACHE=shared) == first
    assert not own.exists()

    lock.wheels.clear()
    check(lock.add("more", "1", {"more.py": ""}), CACHE_DIR=own, SHARED_CACHE=shared)
    assert len(state_of(own)) == 1
    run("cache", "--clear", env={"WILLRUN_CACHE_DIR": str(own), "WILLRUN_SHARED_CACHE": shared})
    assert (state_of(own), state_of(theirs)) == ({}, before)


def damaged_copies(sound):
    """Cut short, and with a bit flipped in each of many places."""
    yield from (sound[:length] for length in (0, 10, len(sound) // 2, len(sound) - 1))
    draw = random.Random(0)
    for at in range(0, len(sound), len(sound) // 12):
        yield sound[:at] + bytes([sound[at] ^ (1 << draw.randrange(8))]) + sound[at + 1 :]


def test_a_damaged_entry_is_read_again(lock, tmp_path):
    folder = tmp_path / "cache"
    first = check(lock, CACHE_DIR=folder)
    entry = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    sound = entry.read_bytes()
    for damaged in damaged_copies(sound):
        entry.write_bytes(damaged)
        assert check(lock, CACHE_DIR=folder) == first
        assert entry.read_bytes() == sound


def test_damage_in_anothers_folder_is_passed_over(lock, tmp_path):
    bad, good, own = tmp_path / "bad", tmp_path / "good", tmp_path / "own"
    first = check(lock, CACHE_DIR=good)
    for path in shutil.copytree(good, bad).iterdir():
        path.write_bytes(b"\xff" * 8 + path.read_bytes()[8:])
    before = state_of(bad)
    assert check(lock, CACHE_DIR=own, SHARED_CACHE=bad) == first
    assert (len(state_of(own)), state_of(bad)) == (2, before)
    remove_wheels(lock)
    assert check(lock, CACHE_DIR=bad, SHARED_CACHE=good) == first
