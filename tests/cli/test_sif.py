"""A SIF is judged as the image in its primary partition."""

import struct

import pytest

from support.packaged import TWO_PROGRAMS, sif, squashfs
from support.program import check, run

EXT3, ENCRYPTED = 2, 5
PRIMARY, DATA = 2, 3
CONVERTED = b'#!/bin/sh\nexport LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-"/opt/own libs"}"\n'


def root(program="new", **scripts):
    runscript = f'#!/bin/sh\nOCI_ENTRYPOINT=\'"/opt/{program}"\'\nOCI_CMD=\'"--port" "80"\'\n'
    members = {f".singularity.d/env/{name}.sh": text for name, text in scripts.items()}
    return squashfs(TWO_PROGRAMS | members | {".singularity.d/runscript": runscript.encode()})


def answer_for(put, image, **more):
    return check(put(sif((b"data", 1, DATA), (image, 1, PRIMARY), **more), "app"), "sm_90")


def test_the_entry_point_decides(put):
    assert answer_for(put, root("new", a=CONVERTED)).verdict == "runs"
    answer = answer_for(put, root("old", a=CONVERTED))
    assert (answer.verdict, answer["no-code-for-device"]["file"]) == ("fails", "/opt/old")


@pytest.mark.parametrize(
    ("scripts", "verdict"),
    [
        ({}, "fails"),
        ({"a": b"HOME_OF='/opt/own libs'", "b": b"export LD_LIBRARY_PATH=$HOME_OF"}, "runs"),
        ({"a": CONVERTED, "b": b"export LD_LIBRARY_PATH=/elsewhere"}, "fails"),
        ({"a": CONVERTED, "b": b"if false; then\n  unset LD_LIBRARY_PATH\nfi"}, "runs"),
    ],
)
def test_the_scripts_set_the_search_path(put, scripts, verdict):
    assert answer_for(put, root(**scripts)).verdict == verdict


def test_a_bare_squashfs_of_a_system_is_a_root_file_system(put):
    assert check(put(root(), "root"), "sm_90")["no-code-for-device"]["file"] == "/opt/old"


def test_what_cannot_be_read_is_named(put):
    image = root()
    whole = sif((image, 1, PRIMARY))
    for content, cause in [
        (sif((image, ENCRYPTED, PRIMARY)), "encrypted"),
        (sif((image, EXT3, PRIMARY)), "ext3"),
        (sif((image, 1, DATA)), "no primary partition"),
        (sif((image, 1, PRIMARY), (image, 1, PRIMARY)), "two primary partitions"),
        (sif((bytes(4096), 1, PRIMARY)), "no squashfs"),
        (sif((squashfs({}, "-comp", "lzo"), 1, PRIMARY)), "lzo"),
        (whole[:100], "truncated"),
        (whole[:5000], "truncated"),
        (whole[:88] + struct.pack("<Q", 1 << 60) + whole[96:], "limit"),
        (sif((root(a=b"PATH=$PATH$PATH\n" * 64), 1, PRIMARY)), "limit"),
    ]:
        done = run("check", put(content, "app.sif"), "--on", "sm_90")
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
