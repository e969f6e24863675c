"""A program that carries its build is never taken for one with no GPU code."""

import gzip
import io
import os
import shutil
import struct
import subprocess
import tempfile
import zipapp
import zipfile
from pathlib import Path

import pytest

from support import formats as f
from support.packaged import appimage, program, pyinstaller_archive, sif
from support.program import PROGRAM, assert_verdicts, check, files, run, run_json

LIBRARY = f.cuda_library("sm_80")
TGZ = gzip.compress(f.tar_of({"libk.so": LIBRARY}), mtime=0)
STUBS = {"elf": program(), "pe": f.pe([(".text", bytes(64))]).replace(b"\x22\x20", b"\x22\0", 1)}
SCRIPT = b'#!/bin/sh\ntail -n +4 "$0" | tar -xz\nexit\n'

UNREAD = {
    "7z": (STUBS["pe"] + b";!@Install@!UTF-8!\n7z\xbc\xaf\x27\x1c" + bytes(64), "7z archive"),
    "nsis": (STUBS["pe"] + bytes(4) + b"\xef\xbe\xad\xdeNullsoftInst", "NSIS"),
    "tgz": (STUBS["elf"] + TGZ, "self-extracting archive"),
    "cut-zip": (STUBS["elf"] + f.zip_of({"libk.so": LIBRARY})[:-30], "self-extracting archive"),
    "upx": (program((".note", b"UPX!")), "UPX"),
    "iso-appimage": (appimage(bytes(4096), b"AI\1"), "AppImage"),
    "script": (SCRIPT + TGZ, "self-extracting script"),
    "makeself": (b"#!/bin/sh\n# This script was generated using Makeself 2.4.5\nH4sI", "makeself"),
    "pyinstaller": (program(("pydata", pyinstaller_archive({"libz.so": f.elf()}))), "PyInstaller"),
    "one-folder": (program(("pydata", pyinstaller_archive({}))), "PyInstaller"),
}


@pytest.mark.parametrize("kind", UNREAD)
def test_what_is_not_read_is_unknown(put, kind):
    content, named = UNREAD[kind]
    path = put(content, "folder/app")
    for each in (path, path.parent, put(f.zip_of({"app": content}), "app.zip")):
        answer = check(each, "sm_80")
        assert answer.verdict == "unknown"
        assert named in answer["unread-file"]["message"]


@pytest.mark.parametrize("stub", STUBS)
def test_a_signature_or_debug_data_is_no_archive(put, stub):
    reader_of_cookies = b"MEI\14\13\12\13\16" + b"\1" * 200
    for rest in (b"", b"\x30\x82" + bytes(3000), reader_of_cookies):
        assert check(put(STUBS[stub] + rest, "app"), "sm_80").verdict == "cpu-only"


def test_a_plain_script_is_no_installer(put, tmp_path):
    put(SCRIPT, "run.sh")
    put(f.elf())
    assert check(tmp_path, "sm_80").verdict == "cpu-only"


@pytest.mark.parametrize("stub", [*STUBS.values(), SCRIPT], ids=[*STUBS, "script"])
def test_a_zip_behind_a_program_is_read(put, stub):
    """Its offsets count from the file's start if it was written in place, and else from its own."""
    in_place = io.BytesIO()
    in_place.write(stub)
    with zipfile.ZipFile(in_place, "w") as archive:
        archive.writestr("libk.so", LIBRARY)
    for content in (in_place.getvalue(), stub + f.zip_of({"libk.so": LIBRARY})):
        path = put(content, "app")
        assert "libk.so" in files(path)
        assert_verdicts(path, runs="sm_80", fails="sm_75")


def test_a_zipapp(put, tmp_path):
    put("", "source/__main__.py")
    put(LIBRARY, "source/libk.so")
    zipapp.create_archive(tmp_path / "source", tmp_path / "app.pyz", "/usr/bin/env python3")
    assert list(files(tmp_path / "app.pyz")) == ["libk.so"]


def test_the_libraries_of_a_pyinstaller_program_are_judged(put):
    archive = pyinstaller_archive({"pkg\\libk.so": LIBRARY})
    for content in (program(("pydata", archive)), STUBS["pe"] + archive + b"signature"):
        path = put(content, "app")
        assert "pkg/libk.so" in files(path)
        assert_verdicts(path, runs="sm_80", fails="sm_75")


def test_pyinstallers_members_may_not_share_bytes(put):
    archive = bytearray(pyinstaller_archive({"a.so": LIBRARY, "b.so": LIBRARY}))
    struct.pack_into("!I", archive, archive.rindex(b"b.so") - 14, 0)
    done = run("check", put(STUBS["elf"] + archive, "app"), "--on", "sm_80")
    assert (done.returncode, "overlap" in done.stderr) == (2, True)


def test_a_sif_among_other_files_is_not_passed_over(put):
    answer = check(put(sif(), "folder/app.sif").parent, "sm_80")
    assert (answer.verdict, "a SIF image" in answer["unread-file"]["message"]) == ("unknown", True)


@pytest.mark.parametrize("version", [(3, 45), (0, 52), (0, 69), (65535, 65)])
def test_a_java_class_is_no_macos_binary(put, version):
    content = struct.pack(">IHH", 0xCAFEBABE, *version) + bytes(2000)
    assert "not a library" in run("inspect", put(content, "K.class")).stderr
    jar = put(f.zip_of({"K.class": content, "libk.so": LIBRARY}), "k.jar")
    assert run_json("inspect", jar)["findings"] == []
    assert_verdicts(jar, runs="sm_80")


def test_only_damage_is_mended_by_a_new_download(put):
    nested = LIBRARY
    for _ in range(12):
        nested = f.zip_of({"inner": nested})
    for content, is_damaged in [
        (f.zip_of({"libk.so": LIBRARY[:-100]}), True),
        (nested, False),
        (f.zip_of({"libk.so": LIBRARY}, zipfile.ZIP_LZMA), False),
        (f.tar_of({"n" * 5000: LIBRARY}), False),
    ]:
        answer = check(put(content, "folder/archive").parent, "sm_80")
        assert (answer.verdict, "again" in answer.fixes("damaged-file")) == ("unknown", is_damaged)


@pytest.mark.parametrize("locked", ["lib", "lib/libk.so"])
def test_a_permission_is_mended_by_asking_for_it(locked):
    # Root may read anything, and pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        build = Path(scratch, "build")
        (build / "lib").mkdir(parents=True)
        (build / "lib/libk.so").write_bytes(LIBRARY)
        (build / locked).chmod(0)
        command = [shutil.copy(PROGRAM, scratch), "check", build, "--on", "sm_80"]
        user = 65534 if os.geteuid() == 0 else None
        done = subprocess.run(
            command, user=user, env={}, capture_output=True, text=True, check=False
        )
    assert (done.returncode, "ask its owner" in done.stdout) == (3, True), done.stdout
    assert "again" not in done.stdout
