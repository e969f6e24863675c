"""Where a lock's wheels come from, how little of them is fetched, and what can go wrong."""

import contextlib
import os
import pty
import re
import shutil
import signal
import subprocess
import threading

import pytest

from support import downloads
from support.downloads import MACHINES, native_wheel, noise
from support.index import sha256_of, write_wheel
from support.program import PROGRAM, environment
from support.pulls import IMPATIENT

project = downloads.project

JUDGED = "runs fails"
NOT_JUDGED = "unknown unknown"
FIRST_BYTES = 128 << 10


def size_of(wheel):
    return wheel.stat().st_size


def damage(wheel):
    """Changes a byte of the data that no reader opens."""
    content = bytearray(wheel.read_bytes())
    content[len(content) // 3] ^= 1
    wheel.write_bytes(content)


def start(project, **options):
    # A shell ignores Ctrl-C for the jobs that it runs in the background.
    command = ["env", "--default-signal=INT", PROGRAM]
    command += ["check", project.path, *MACHINES, "--download"]
    return subprocess.Popen(command, env=environment(project.variables()), **options)


# The order of the sources


def test_the_network_is_used_only_when_asked_for_and_only_once(project):
    no_curl = {"PATH": ""}
    assert (project.verdicts(env=no_curl), project.index.requests) == (NOT_JUDGED, [])
    assert "curl, which is not on PATH" in project.refusal("--download", env=no_curl)
    assert project.verdicts("--download") == JUDGED
    for flags in [(), ("--download",)]:
        assert (project.verdicts(*flags, env=no_curl), project.index.requests) == (JUDGED, [])


def test_without_a_cache_nothing_is_fetched_twice(project):
    assert project.verdicts("--download", env={"WILLRUN_CACHE_MB": "0"}) == JUDGED
    assert project.index.bytes_sent("kernels") == size_of(project.kernels)
    assert not project.cache.exists()


@pytest.mark.parametrize("way", ["path", "url", "flag", "PIP_FIND_LINKS", "UV_FIND_LINKS"])
def test_local_wheels_come_before_the_network(project, way):
    folder = project.kernels.parent
    if way in ("path", "url"):
        project.lock(lambda wheel: f"wheels/{wheel.name}" if way == "path" else wheel.as_uri())
    flags = ["--find-links", folder] * (way == "flag")
    assert project.verdicts("--download", *flags, env={way: str(folder)}) == JUDGED
    assert not project.index.requests
    shutil.rmtree(folder)
    assert project.verdicts() == JUDGED


def test_a_wrong_copy_is_passed_over_if_another_can_be_had(project, tmp_path):
    copies = shutil.copytree(project.kernels.parent, tmp_path / "copies")
    damage(copy := copies / project.kernels.name)
    said = project.refusal("--find-links", copies)
    assert f"{copy}: its sha256 is {sha256_of(copy)}, where {sha256_of(project.kernels)}" in said
    assert not project.is_cached(project.kernels)
    assert project.verdicts("--find-links", copies, "--download") == JUDGED
    assert project.index.downloads() == project.index.downloads("kernels")
    shutil.rmtree(project.cache)
    assert project.verdicts("--find-links", copies, "--find-links", tmp_path / "wheels") == JUDGED


def test_a_path_that_is_wrong_or_gone(project):
    project.lock(lambda wheel: wheel)
    size = size_of(project.kernels)
    os.truncate(project.kernels, 1000)
    assert f"it has 1000 bytes, where {size} are expected" in project.refusal()
    project.kernels.unlink()
    assert f"{project.kernels}: there is no such file" in project.refusal()


def test_damage_in_the_cache_is_mended_by_another_download(project):
    assert project.verdicts("--download") == JUDGED
    (entry,) = project.cache.glob(f"{sha256_of(project.kernels)}*")
    intact = entry.read_bytes()
    for at in range(0, len(intact), len(intact) // 4):
        entry.write_bytes(intact[:at] + bytes([intact[at] ^ 1]) + intact[at + 1 :])
        assert project.verdicts("--download") == JUDGED
    entry.write_bytes(bytes(len(intact) // 2) + intact[len(intact) // 2 :])
    assert project.verdicts() == NOT_JUDGED
    assert project.verdicts("--download") == project.verdicts() == JUDGED


def test_the_cache_is_trimmed_after_a_download(project, put):
    old = put(bytes(1 << 20), "cache/old.facts")
    os.utime(old, (0, 0))
    assert project.verdicts("--download", env={"WILLRUN_CACHE_MB": "1"}) == JUDGED
    assert not old.exists() and all(map(project.is_cached, project.wheels))


# Without hashes


def test_a_local_wheel_without_a_hash_meets_no_stale_facts(project):
    project.lock(lambda wheel: wheel, hashes=False)
    assert project.verdicts() == JUDGED
    before = project.kernels.stat()
    native_wheel(project.kernels.parent, target="sm_75")
    os.utime(project.kernels, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.verdicts() == "fails runs"


@pytest.mark.parametrize(("ranges", "etags"), [("served", False), ("ignored", True), (501, False)])
def test_a_url_without_a_hash_is_asked_whether_it_has_changed(project, ranges, etags):
    project.index.ranges, project.index.etags = ranges, etags
    project.lock(hashes=False)
    assert project.verdicts("--download") == JUDGED
    if ranges == "served":
        assert project.verdicts("--download") == JUDGED
        assert project.index.bytes_sent("kernels") == FIRST_BYTES
    elif etags:
        project.index.drop_after = 0  # the body is not needed
        assert project.verdicts("--download") == JUDGED
        project.index.drop_after = None
    native_wheel(project.kernels.parent, target="sm_75")
    assert project.verdicts() == JUDGED
    assert project.verdicts("--download") == project.verdicts() == "fails runs"


# Ranges


@pytest.mark.parametrize("sizes", [True, False])
def test_each_kind_of_wheel_costs_only_what_is_needed_of_it(project, sizes):
    index = project.index
    index.head, index.suffix_ranges = False, 501
    project.lock(sizes=sizes)
    # Nothing may pass through a temporary file.
    assert project.verdicts("--download", env={"TMPDIR": "/nonexistent"}) == JUDGED
    learning = 0 if sizes else 1
    assert len(index.downloads("small")) == 1
    assert len(index.downloads("kernels")) == 2 + learning
    assert index.bytes_sent("kernels") == size_of(project.kernels) + learning * FIRST_BYTES
    # Its end comes twice, and the two sources that lie between the data once each.
    assert len(index.downloads("front")) == 4 + learning
    assert index.bytes_sent("front") < (2 + learning) * FIRST_BYTES + 1000


def test_sources_are_fetched_only_when_they_are_opened(project):
    project.wheels = [project.front]
    project.lock()
    project.check("--download", "--ignore", "front")
    assert len(project.index.downloads("front")) == 1

    project.wheels += [project.kernels, project.small]
    project.lock()
    others = project.folder / "others"
    others.mkdir()
    for wheel in project.wheels[1:]:
        shutil.copy(wheel, others)
    done = project.check("--find-links", others)
    assert (done.returncode, "1 of its 3 wheels is not in the cache" in done.stdout) == (3, True)
    project.index.answer = lambda request: request.reply(404)
    assert f"{project.front.name}: {project.index.host} answered 404" in project.refusal(
        "--download"
    )
    assert project.verdicts("--find-links", project.front.parent) == project.verdicts() == JUDGED


def test_a_long_directory_and_scattered_sources_take_few_requests(project):
    files = {"front/__init__.py": "import kernels\n"}
    for number in range(40):
        files |= {
            f"front/m{number}.py": "x = 1\n",
            f"front/d{number}.dat": noise(140_000 + number**3),
        }
    files |= {f"front/{'long' * 30}{number}.txt": "" for number in range(2000)}
    write_wheel(project.front.parent, "front", "1", requires=["kernels"], files=files, stored=True)
    project.lock()
    assert project.verdicts("--download") == JUDGED
    assert len(project.index.downloads("front")) <= 2 + 2 + 16


@pytest.mark.parametrize(
    ("ranges", "lengths", "sizes"),
    [("ignored", True, True), ("ignored", False, False), (416, True, False), (501, False, True)],
)
def test_a_server_without_ranges(project, ranges, lengths, sizes):
    project.index.ranges, project.index.lengths = ranges, lengths
    project.lock(sizes=sizes)
    assert project.verdicts("--download") == JUDGED
    assert project.index.bytes_sent() == sum(map(size_of, project.wheels))


# Wheels that are not what the lock says


@pytest.mark.parametrize(
    ("name", "ranges"), [("kernels", "served"), ("small", "served"), ("front", "ignored")]
)
def test_another_hash(project, name, ranges):
    project.index.ranges = ranges
    wheel = getattr(project, name)
    expected = sha256_of(wheel)
    damage(wheel)
    said = project.refusal("--download")
    assert f"{wheel.name}: its sha256 is {sha256_of(wheel)}, where {expected} is expected" in said
    assert not project.is_cached(wheel)
    assert not any(project.cache.glob(f"{expected}*"))


@pytest.mark.parametrize(("size", "lengths"), [(10, True), (3_000_000, True), (3_000_000, False)])
def test_another_size(project, size, lengths):
    project.index.ranges, project.index.lengths = "served" if lengths else "ignored", lengths
    expected = size_of(project.kernels)
    os.truncate(project.kernels, size)
    assert f"has {size} bytes for it, where {expected} are" in project.refusal("--download")


def test_a_wheel_without_end(project):
    def answer(request):
        request.reply(200, headers={"Content-Length": None})
        while True:
            request.wfile.write(bytes(1 << 16))

    project.index.answer = answer
    assert re.search(r"has over \d+ bytes for it, where \d+ are", project.refusal("--download"))


def test_a_page_in_the_place_of_a_wheel(project):
    project.lock(hashes=False, sizes=False)
    project.index.answer = lambda request: request.reply(200, b"<html>Please sign in")
    assert re.search(r"\.whl: truncated or corrupt zip", project.refusal("--download"))
    assert not any(project.cache.glob("*"))


def test_a_source_that_is_damaged_on_the_server(project):
    project.front.write_bytes(
        project.front.read_bytes().replace(b"import kernels", b"import nothing")
    )
    assert re.search(rf"{project.front.name}: .*checksum", project.refusal("--download"))


# Faults of the network


def test_a_dropped_connection_is_resumed(project):
    project.index.drop_after = 700_000
    assert project.verdicts("--download") == JUDGED
    assert project.index.bytes_sent("kernels") == size_of(project.kernels)
    assert len(project.index.downloads("kernels")) == 3


@pytest.mark.parametrize("lengths", [True, False])
def test_without_ranges_a_dropped_connection_starts_again(project, lengths):
    index = project.index
    index.ranges, index.lengths, project.wheels = "ignored", lengths, [project.kernels]
    project.lock()

    def answer(request):
        index.drop_after = 700_000 if len(index.requests) == 1 else None
        index.serve(request)

    index.answer = answer
    assert project.verdicts("--download") == JUDGED
    assert index.bytes_sent() == 700_000 + size_of(project.kernels)


def test_a_stalled_connection_is_resumed_and_a_lost_request_repeated(project):
    def answer(request):
        is_lost = project.index.downloads("small")[:1] == [request]
        return request.stall() if is_lost else project.index.serve(request)

    project.index.answer, project.index.stall_after = answer, 1_000_000
    assert project.verdicts("--download", env=IMPATIENT) == JUDGED
    assert project.index.downloads("kernels")[-1].headers["Range"].startswith("bytes=1000000-")


def test_the_four_largest_start_first_and_the_first_error_stops_them(project):
    project.wheels = [native_wheel(project.folder / "wheels", f"k{n}", size=n) for n in range(7)]
    project.lock()
    four = threading.Barrier(4, timeout=60)

    def answer(request):
        # The others would outlast the test if they were waited for.
        return request.reply(404) if four.wait() == 0 else request.stall()

    project.index.answer = answer
    assert "answered 404" in project.refusal("--download", env={"WILLRUN_NETWORK_TIMEOUT": "9000"})
    assert sorted(request.path[7:9] for request in project.index.requests) == [
        "k3",
        "k4",
        "k5",
        "k6",
    ]


def test_progress_is_shown_and_a_run_that_is_interrupted_is_taken_up(project):
    project.index.stall_after = 1_000_000
    ours, theirs = pty.openpty()
    with start(project, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        os.close(theirs)
        total = sum(map(size_of, project.wheels))
        done = total - size_of(project.kernels) + FIRST_BYTES + 1_000_000
        written = b""
        with contextlib.suppress(OSError):
            while f"\rreading 3 wheels {done * 100 // total}% of 3 MB".encode() not in written:
                written += os.read(ours, 4096)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    os.close(ours)
    assert process.returncode == -signal.SIGINT, written
    assert [project.is_cached(wheel) for wheel in project.wheels] == [True, False, True]
    project.index.stall_after = None
    assert project.verdicts("--download") == JUDGED
    assert not project.index.downloads("small")
