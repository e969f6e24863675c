"""A squashfs or an AppImage gives the answers of the folder that unsquashfs makes of it."""

import gzip
import random
import re
import shutil
import struct
import subprocess
import zipfile

import pytest

from support import formats as f
from support.compilers import tool
from support.environments import MODULE, Environment
from support.packaged import UNCOMPRESSED, appimage, squash_folder, squashfs
from support.program import assert_verdicts, check, files, run, run_json

LIBRARY = f.cuda_library("sm_80")
MEMBERS = {"usr/lib/libk.so.1": LIBRARY, "usr/lib/libk.so": "libk.so.1", "AppRun": "/nowhere"}


def many_members():
    """Enough names for several runs and metadata blocks. A zip's checksum covers every byte."""
    chance = random.Random(1)
    members = {
        f"many/{'k' * (i % 90)}{i}.cubin": f.cubin(chance.choice([70, 80, 90]), filler=i)
        for i in range(600)
    }
    for size in (100, 4096, 131072, 700_000):
        filler = chance.randbytes(size) + bytes(2 * size) + b"text" * size
        library = f.elf([(".data", filler), (".nv_fatbin", f.fatbin("sm_86"))])
        members[f"a/b/c/{size}.zip"] = f.zip_of({"libk.so": library}, zipfile.ZIP_STORED)
    return members | {"a/empty": b"", "a/up": "..", "a/é é.cubin": f.cubin(75)}


def listed(path):
    return {name: file | {"source": None} for name, file in files(path).items()}


@pytest.mark.parametrize(
    "flags",
    [
        "-comp gzip",
        "-comp gzip -Xcompression-level 1 -Xwindow-size 9 -b 4096",
        "-comp zstd -Xcompression-level 1 -b 1M -always-use-fragments",
        "-comp lz4 -no-fragments",
        "-comp xz -Xbcj x86 -no-sparse",
        " ".join(UNCOMPRESSED),
    ],
)
def test_it_holds_what_unsquashfs_unpacks(put, tmp_path, flags):
    image = put(squashfs(many_members(), *flags.split()), "image")
    command = [tool("unsquashfs"), "-d", tmp_path / "out", image]
    subprocess.run(command, check=True, capture_output=True)
    assert len(listed(image)) == 605
    assert listed(image) == listed(tmp_path / "out")


def test_hard_links_count_once_and_special_files_are_left_alone(put, tmp_path):
    (tmp_path / "root/b.so").parent.mkdir()
    (tmp_path / "root/b.so").hardlink_to(put(LIBRARY, "root/a.so"))
    squash_folder(tmp_path / "root", tmp_path / "image", "-p", "libzero.so c 666 0 0 1 5")
    document = run_json("inspect", tmp_path / "image")
    assert ([file["path"] for file in document["files"]], document["findings"]) == (["a.so"], [])


@pytest.mark.parametrize("mark", [b"AI\2", bytes(3)], ids=["marked", "unmarked"])
def test_an_appimage_is_judged_by_what_it_holds(put, mark):
    path = put(appimage(squashfs(MEMBERS), mark), "k.AppImage")
    assert "usr/lib/libk.so.1" in files(path)
    assert_verdicts(path, runs="sm_80", fails="sm_75")
    plain = appimage(squashfs({"usr/lib/libk.so.1": f.elf(), "AppRun": "/nowhere"}), mark)
    assert check(put(plain, "plain.AppImage"), "sm_80").verdict == "cpu-only"


def test_an_appimage_in_a_folder_or_an_archive(put):
    content = appimage(squashfs(MEMBERS))
    for path in (
        put(content, "folder/k.AppImage").parent,
        put(f.zip_of({"k.AppImage": content}), "k.zip"),
        put(gzip.compress(f.tar_of({"k.AppImage": content})), "k.tgz"),
    ):
        assert list(files(path)) == ["k.AppImage!usr/lib/libk.so.1"]


def test_a_large_one_in_an_archive_is_not_read(put):
    content = appimage(squashfs(MEMBERS)) + bytes(33 << 20)
    answer = check(put(f.zip_of({"k.AppImage": content}), "k.zip"), "sm_80")
    assert answer.verdict == "unknown"
    assert "unpack that first" in answer["damaged-file"]["message"]


def test_an_environment_in_a_squashfs(tmp_path):
    venv = Environment(tmp_path / "env")
    venv.install("old", "1", {f"old/_k.{MODULE}": f.cuda_library("sm_60")})
    expected = check(venv.folder, "sm_90")
    squash_folder(venv.folder, tmp_path / "env.squashfs")
    shutil.rmtree(venv.folder)
    answer = check(tmp_path / "env.squashfs", "sm_90")
    assert (answer.verdict, answer.codes) == ("fails", expected.codes)
    assert [package["name"] for package in answer.result["packages"]] == ["old"]


def assert_refused(put, content, cause):
    done = run("check", put(content, "image"), "--on", "sm_80")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stdout + done.stderr


def with_field(image, at, form, value):
    changed = bytearray(image)
    struct.pack_into(form, changed, at, value)
    return bytes(changed)


def test_what_cannot_be_read_is_named(put):
    image = squashfs(MEMBERS)
    assert_refused(put, squashfs(MEMBERS, "-comp", "lzo"), "compressed with lzo")
    assert_refused(put, with_field(image, 28, "<H", 3), "version 3.0")
    assert_refused(put, with_field(image, 12, "<I", 1 << 30), "corrupt squashfs superblock")
    assert_refused(put, image[:200], "truncated")
    assert_refused(put, appimage(image[:200]), "truncated")


def test_a_damaged_block_is_never_taken_for_no_code(put):
    answer = check(put(with_field(squashfs(MEMBERS), 130, "<I", 0), "image"), "sm_80")
    assert answer.verdict == "unknown"
    assert "corrupt squashfs block" in answer["damaged-file"]["message"]


def test_folders_must_form_a_tree_of_real_names(put):
    image = squashfs({"outer/inner/libk.so": LIBRARY, "outer/other": b""}, *UNCOMPRESSED)
    (root_offset,) = struct.unpack_from("<H", image, 32)
    looped = with_field(image, image.rindex(b"inner") - 8, "<H", root_offset)
    assert_refused(put, looped, "inside itself")
    assert_refused(put, image.replace(b"inner", b"../.."), "no file can have")
    assert_refused(put, image.replace(b"other", b"inner"), "one name twice")
    assert_refused(put, squashfs({"d/" * 300 + "libk.so": LIBRARY}), "limit of 256 levels")


def test_a_sparse_bomb_meets_the_limit(put, tmp_path):
    library = bytearray(f.elf([(".rodata", b"x")]))
    (table,) = struct.unpack_from("<Q", library, 40)
    struct.pack_into("<Q", library, table + 64 + 32, 3 << 30)
    with put(bytes(library), "root/libk.so").open("r+b") as file:
        file.truncate(4 << 30)
    squash_folder(tmp_path / "root", tmp_path / "bomb", "-comp", "lz4", "-b", "1M")
    assert_refused(put, (tmp_path / "bomb").read_bytes(), "passes the limit")


def test_random_damage_gives_an_answer_or_an_error(put):
    image = squashfs(MEMBERS | {"a/large": b"text" * 3000}, "-b", "4096", "-nopad", *UNCOMPRESSED)
    (tables,) = struct.unpack_from("<Q", image, 64)
    chance = random.Random(2)
    places = [*range(4, 96), *range(tables, len(image))]
    paths = [
        put(with_field(image, at, "B", chance.choice([0, 1, 0x80, 0xFF])), f"case{at}")
        for at in places
    ]
    document = run_json("check", *paths, "--on", "sm_80")
    assert len(document["results"]) + len(document["errors"]) == len(paths)
    assert not any(re.search("std::|basic_string", each["message"]) for each in document["errors"])
