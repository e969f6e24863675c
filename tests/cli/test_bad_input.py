"""Bytes that were not understood are never read as "no GPU code"."""

import gzip
import os
import random
import struct
import zipfile

import pytest

from support import formats as f
from support.program import check, run, run_json

CONTAINER = f.fatbin("sm_80", "ptx:sm_80")
SEVEN_ZIP = b"7z\xbc\xaf\x27\x1c" + bytes(26)
LIBRARY = f.cuda_library(CONTAINER)
TAR = f.tar_of({"libk.so": LIBRARY})
WHOLE = {
    "elf": LIBRARY,
    "pe": f.pe([(".nv_fatbin", f.pad(CONTAINER, 512))], ["cudart64_12.dll"]),
    "fatbin": CONTAINER,
    "cubin": f.cubin(80),
    "code-object": f.code_object(0x41),
    "bundle": f.bundle("gfx90a"),
    "compressed-bundle": f.compressed_bundle(f.bundle("gfx90a")),
    "zebin": f.zebin("20.1.0"),
    "ar": f.ar({"k.o": LIBRARY}),
    "zip": f.zip_of({"libk.so": LIBRARY}),
    "tar": TAR[: 512 + len(LIBRARY)],
    "tar.gz": gzip.compress(TAR),
    "tar.zst": f.zstd(TAR),
}


def patched(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


def assert_refused(path, cause=""):
    for arguments in (["inspect", path], ["check", path, "--on", "sm_80"]):
        done = run(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith(f"willrun: {path}: ")
        assert done.stderr.count("\n") == 1
        assert cause in done.stderr


@pytest.mark.parametrize("kind", WHOLE)
def test_every_truncation_is_refused(put, kind):
    content = WHOLE[kind]
    lengths = sorted({*range(1, len(content), 7), len(content) - 1})
    lengths = [length for length in lengths if content[:length] != f.ar({})]  # a whole archive
    paths = [put(content[:length], f"cut{length}") for length in lengths]
    document = run_json("check", *paths, "--on", "sm_80")
    assert document["results"] == []
    assert [error["path"] for error in document["errors"]] == [str(path) for path in paths]


@pytest.mark.parametrize("kind", WHOLE)
def test_random_damage_never_crashes(put, kind):
    chance = random.Random(kind)
    paths = []
    for i in range(150):
        content = WHOLE[kind]
        for _ in range(chance.randint(1, 3)):
            noise = chance.choice([b"\xff" * 8, bytes(4), chance.randbytes(1)])
            content = patched(content, chance.randrange(len(content)), noise)
        paths.append(put(content, f"case{i}"))
    document = run_json("check", *paths, "--on", "sm_80")
    assert len(document["results"]) + len(document["errors"]) == len(paths)
    assert all("std::" not in error["message"] for error in document["errors"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"just text\n", "not a library"),
        (SEVEN_ZIP, "7z"),
        (
            f.cuda_library(CONTAINER + b"garbage!"),
            "section .nv_fatbin: bytes that are not GPU code",
        ),
        (f.cuda_library(patched(CONTAINER, 8, b"\xff" * 8)), "overruns"),
        (f.cuda_library(patched(CONTAINER, 24, b"\xff" * 8)), "corrupt fatbin entry"),
        (f.cuda_library(patched(CONTAINER, 4, b"\2")), "unknown version"),
        (f.hip_library(patched(WHOLE["compressed-bundle"], 4, b"\x09")), "unknown version 9"),
        (f.hip_library(patched(WHOLE["compressed-bundle"], 24, b"oops")), "corrupt compressed"),
        (f.cuda_library(bytes(len(CONTAINER))), "zeros where GPU code should be"),
        (f.cuda_library(CONTAINER + bytes(len(CONTAINER))), "zeros where GPU code should be"),
        (f.pe([(".hip_fat", bytes(4096))]), "zeros where GPU code should be"),
        (f.ptx("sm_80")[:-4], "truncated"),
        (TAR[:512] + f.pad(LIBRARY, 512) + bytes(512) + TAR, "corrupt tar header"),
        (f.elf(f.sycl_sections([b"not an image"])), "not GPU code"),
        (patched(WHOLE["tar.gz"], len(WHOLE["tar.gz"]) - 6, b"\0\0"), "corrupt compressed"),
        (patched(TAR, 512 + len(f.pad(LIBRARY, 512)), b"junk"), "corrupt tar header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(put, content, cause):
    assert_refused(put(content, "input"), cause)


def test_paths_that_cannot_be_opened(tmp_path):
    assert_refused(tmp_path / "absent", "no such file")
    os.mkfifo(tmp_path / "fifo")
    assert_refused(tmp_path / "fifo", "not a regular file")
    (tmp_path / "loop").symlink_to("loop")
    assert_refused(tmp_path / "loop", "symbolic links")


def test_overlapping_zip_members_are_refused(put):
    content = f.zip_of({"a": LIBRARY, "b": LIBRARY})
    second = content.rindex(b"PK\1\2")
    assert_refused(put(patched(content, second + 42, struct.pack("<I", 0)), "a.zip"), "overlap")


def test_the_other_paths_are_still_reported(put, tmp_path):
    done = run("check", tmp_path / "absent", put(LIBRARY), "--on", "sm_75")
    assert done.returncode == 2
    assert "has no code for sm_75" in done.stdout


@pytest.mark.parametrize(
    "damaged",
    [LIBRARY[:-40], bytes(500), b"", b"version https://git-lfs.github.com/spec/v1\n"],
    ids=["cut", "zeroed", "empty", "lfs-pointer"],
)
@pytest.mark.parametrize(
    ("machine", "others", "verdict", "status"),
    [
        ("sm_80", {"libgood.so": LIBRARY}, "unknown", 3),
        ("sm_90", {"libgood.so": LIBRARY}, "unknown", 3),
        ("sm_80", {}, "unknown", 3),
        ("sm_75", {"libgood.so": LIBRARY}, "fails", 1),
    ],
)
def test_a_damaged_member_is_a_finding(put, damaged, machine, others, verdict, status):
    path = put(f.zip_of({"pkg/libbad.so": damaged, **others}), "k.whl")
    answer = check(path, machine)
    assert (answer.verdict, answer["damaged-file"]["file"]) == (verdict, "pkg/libbad.so")
    assert run("check", path, "--on", machine).returncode == status
    assert run("inspect", path).returncode == 3


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wrong_zip_checksum_is_damage(put, method):
    content = f.zip_of({"libk.so": LIBRARY}, method)
    answer = check(put(patched(content, content.rindex(b"PK\1\2") + 16, b"oops"), "k.whl"), "sm_80")
    assert answer.verdict == "unknown"
    assert "checksum" in answer["damaged-file"]["message"]


@pytest.mark.parametrize(
    "content",
    [
        f.zip_of({"libk.dylib": b"\xcf\xfa\xed\xfe" + bytes(64)}),
        f.zip_of({"libk.so": LIBRARY}, zipfile.ZIP_LZMA),
        f.zip_of({"libk.so": b"some text\n"}),
        f.zip_of({"libk.so": f.elf(needed=["libcudart.so.12"]), "kernels.7z": SEVEN_ZIP}),
        f.ar({"debian-binary": b"2.0\n", "data.tar.7z": SEVEN_ZIP}),
    ],
    ids=["macos", "lzma", "text", "links-only", "deb"],
)
def test_unread_formats_are_not_taken_for_no_code(put, content):
    assert check(put(content, "librocrand1.pkg"), "sm_80").verdict == "unknown"


def test_an_unread_side_file_does_not_cloud_real_kernels(put):
    answer = check(put(f.zip_of({"libk.so": LIBRARY, "data.7z": SEVEN_ZIP}), "k.whl"), "sm_80")
    assert (answer.verdict, answer["unread-file"]["severity"]) == ("runs", "note")
