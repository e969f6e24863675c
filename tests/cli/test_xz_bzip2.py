"""xz and bzip2 give the answers that gzip gives."""

import bz2
import lzma
import random
import shutil
import struct
import subprocess
import zipfile
import zlib

import pytest

from support import formats as f
from support.compilers import tool
from support.environments import MODULE, Environment
from support.program import assert_verdicts, check, files, run

LIBRARY = f.cuda_library("sm_80")
TAR = f.tar_of({"pkg/noise": random.Random(1).randbytes(300_000), "pkg/libk.so": LIBRARY})


def xz_with(*filters):
    return lzma.compress(TAR, filters=[*filters, {"id": lzma.FILTER_LZMA2, "preset": 0}])


def zip_with_xz(name, data):
    """Python cannot write method 95, so a stored member is relabelled."""
    archive = bytearray(f.zip_of({name: lzma.compress(data)}, zipfile.ZIP_STORED))
    for method_at in (8, archive.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H4xI", archive, method_at, 95, zlib.crc32(data))
        struct.pack_into("<I", archive, method_at + 14, len(data))
    return bytes(archive)


ARCHIVES = {
    "xz": xz_with(),
    "xz-x86": xz_with({"id": lzma.FILTER_X86}),
    "xz-sha256": lzma.compress(TAR, check=lzma.CHECK_SHA256, preset=0),
    "xz-streams": lzma.compress(TAR[:700]) + bytes(8) + lzma.compress(TAR[700:], preset=0),
    "bzip2": bz2.compress(TAR, 1),
    "bzip2-streams": bz2.compress(TAR[:700]) + bz2.compress(TAR[700:]),
    "bzip2-padded": bz2.compress(TAR) + bytes(512),
    "zip-bzip2": f.zip_of({"pkg/libk.so": LIBRARY}, zipfile.ZIP_BZIP2),
    "zip-xz": zip_with_xz("pkg/libk.so", LIBRARY),
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_each_form_under_a_misleading_name(put, kind):
    path = put(ARCHIVES[kind], "archive.txt")
    assert list(files(path)) == ["pkg/libk.so"]
    assert_verdicts(path, runs="sm_80", fails="sm_75")


@pytest.mark.parametrize("kind", ["xz", "bzip2"])
def test_damage_is_an_error(put, kind):
    whole = ARCHIVES[kind]
    flipped = whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:]
    for content, cause in [
        (whole[:-3], "truncated"),
        (whole[:9000], "truncated"),
        (flipped, "corrupt"),
    ]:
        done = run("check", put(content, "archive"), "--on", "sm_80")
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def with_dictionary(code):
    """The first block's header states its dictionary in one byte: 30 is 128 MiB, 40 is 4 GiB."""
    stream = bytearray(ARCHIVES["xz"])
    assert stream[14:16] == b"\x21\x01"
    stream[16] = code
    struct.pack_into("<I", stream, 20, zlib.crc32(stream[12:20]))
    return bytes(stream)


def test_the_dictionary_has_a_limit(put):
    assert check(put(with_dictionary(30), "a.txz"), "sm_80").verdict == "runs"
    answer = check(put(f.zip_of({"a.txz": with_dictionary(40)}), "a.zip"), "sm_80")
    assert answer.verdict == "unknown"
    assert "limit of 128 MiB" in answer["damaged-file"]["message"]
    assert "again" not in answer.fixes("damaged-file")


@pytest.mark.parametrize("compression", ["xz", "gzip", "zstd", "none"])
def test_a_deb_names_its_files_as_they_are_installed(put, tmp_path, compression):
    put(LIBRARY, "root/usr/lib/libk.so.1")
    fields = "Package: k\nVersion: 1\nArchitecture: amd64\nMaintainer: M\nDescription: k\n"
    put(fields, "root/DEBIAN/control").parent.chmod(0o755)
    command = [tool("dpkg-deb"), f"-Z{compression}", "--build", "root", "k.deb"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert list(files(tmp_path / "k.deb")) == ["usr/lib/libk.so.1"]
    assert_verdicts(tmp_path / "k.deb", runs="sm_80", fails="sm_75")


@pytest.mark.parametrize("flag", ["--xz", "--bzip2"])
def test_a_packed_environment(tmp_path, flag):
    venv = Environment(tmp_path / "env")
    venv.install("old", "1", {f"old/_k.{MODULE}": f.cuda_library("sm_60")})
    expected = check(venv.folder, "sm_90")
    subprocess.run(["tar", flag, "-cf", "packed", "env"], cwd=tmp_path, check=True)
    shutil.rmtree(venv.folder)
    answer = check(tmp_path / "packed", "sm_90")
    assert (answer.verdict, answer.codes) == ("fails", expected.codes)
    assert [package["name"] for package in answer.result["packages"]] == ["old"]
