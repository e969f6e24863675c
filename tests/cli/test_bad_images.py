"""A damaged or hostile image gets an error that names the cause, and leaves nothing behind."""

import gzip
import json
import random
import subprocess
import tarfile

import pytest

from support import formats as f
from support.images import (
    Image,
    add_blob,
    blob_path,
    index_of,
    layer_tar,
    layout_files,
    write_files,
)
from support.program import check, run

LAYER = {"app/libk.so": f.cuda_library("sm_90"), "noise": random.Random(0).randbytes(100_000)}


def error_of(path, **options):
    done = run("check", path, "--on", "sm_90", **options)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


def errors_of(archive, put):
    """From a file, and from a pipe."""
    path = put(archive, "image.tar")
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as writer:
        return [error_of(path), error_of("-", stdin=writer.stdout)]


def with_blob(blob):
    """An image whose digests are right for this layer."""
    image = Image({})
    image.blobs = [blob]
    return image


@pytest.mark.parametrize("packing", Image.PACKERS)
def test_a_truncated_layer(put, packing):
    image = Image(LAYER, packing=packing)
    half = image.blobs[0][:50_000]
    for archive in (image.saved(**{blob_path(image.blobs[0]): half}), with_blob(half).saved()):
        for error in errors_of(archive, put):
            assert "layer 1 (sha256:" in error
            assert "truncated" in error


def test_a_truncated_archive(put):
    for error in errors_of(Image(LAYER).saved()[:60_000], put):
        assert "truncated" in error


def test_a_layer_with_the_wrong_digest(put):
    image = Image(LAYER, packing="")
    changed = image.tars[0].replace(LAYER["noise"], LAYER["noise"][::-1])
    old_form = image.saved_by_old_docker().replace(image.tars[0], changed)
    for archive in (image.saved(**{blob_path(image.tars[0]): changed}), old_form):
        for error in errors_of(archive, put):
            assert f"should be sha256:{blob_path(image.tars[0])[-64:]}" in error


@pytest.mark.parametrize(
    ("mark", "part"), [(b"rootfs", "configuration"), (b"config.v1", "manifest")]
)
def test_a_document_with_the_wrong_digest(tmp_path, mark, part):
    files = layout_files(latest=Image(LAYER))
    (name,) = (name for name, data in files.items() if mark in data)
    error = error_of(write_files(tmp_path, files | {name: files[name] + b" "}))
    assert f"its {part}: it is damaged" in error


def test_a_missing_layer(tmp_path):
    image = Image(LAYER)
    (image.layout(tmp_path) / blob_path(image.blobs[0])).unlink()
    assert f"lacks its part {blob_path(image.blobs[0])}" in error_of(tmp_path)


def test_a_digest_is_no_path(tmp_path):
    files = layout_files(latest=Image(LAYER))
    files["index.json"] = json.dumps(index_of([{"digest": "sha256:../../../etc/passwd"}])).encode()
    assert "digest" in error_of(write_files(tmp_path, files))


def test_indexes_without_end(tmp_path):
    files = layout_files(latest=Image(LAYER))
    listed = json.loads(files["index.json"])["manifests"]
    for _ in range(40):
        listed = [add_blob(files, "index.v1+json", index_of(listed))] * 2
    files["index.json"] = json.dumps(index_of(listed)).encode()
    assert "limit of 256 manifests" in error_of(write_files(tmp_path, files))


def header(name, size=0):
    entry = tarfile.TarInfo(name)
    entry.size = size
    return entry.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize("front", [b"", header("zeros", 1 << 40)], ids=["padding", "file"])
def test_a_bomb(tmp_path, front):
    blob = f.zstd(front + bytes(512)) + f.zstd(bytes(1 << 26)) * (1 << 14)  # a tebibyte
    assert "limit" in error_of(with_blob(blob).layout(tmp_path))


def test_a_million_whiteouts(tmp_path):
    many = b"".join(header(f"app/.wh.{number}") for number in range(1000))
    error = error_of(with_blob(gzip.compress(many) * 1001).layout(tmp_path))
    assert "layer 1" in error
    assert "limit" in error


def test_nothing_is_written_and_no_link_leads_out(tmp_path):
    outside = write_files(tmp_path / "outside", {"libdep.so": f.elf(soname="libdep.so")})
    (tmp_path / "scratch").mkdir()
    layer = {
        "app/libk.so": f.cuda_library("sm_90", needed=["libdep.so"]),
        "app/libdep.so": f"../../../../..{outside}/libdep.so",
        "door": str(outside),
        "door/made": b"x",
        "door/.wh.libdep.so": b"",
        "../made": b"x",
        "loop": "loop",
        "loop/made": b"x",
    }
    layout = Image(layer_tar(layer)).layout(tmp_path / "layout")
    before = sorted(tmp_path.rglob("*"))
    answer = check(layout, "sm_90", env={"TMPDIR": str(tmp_path / "scratch")}, cwd=outside)
    assert answer["missing-library"]["subject"] == "libdep.so"
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("text", "words"), [("", "it is empty"), ("hello\n", "holds no image")], ids=["empty", "text"]
)
def test_a_pipe_without_an_image(text, words):
    assert words in error_of("-", input=text)
