"""Every form in which an image comes gives the same answer."""

import gzip
import json
import lzma
import subprocess

import pytest

from support import formats as f
from support.compilers import tool
from support.images import Image, layer_tar, layout_files, write_files
from support.packaged import sif, squashfs
from support.program import check, files, run, run_json, verdicts
from support.registry import real_registry, served

BASE = {
    "etc/os-release": b'PRETTY_NAME="Made-up Linux 1"\n',
    "app/libk.so": f.cuda_library("sm_80"),
    "app/libgone.so": f.cuda_library("sm_70"),
}
TOP = {"app/libk.so": f.cuda_library("sm_90"), "app/.wh.libgone.so": b""}
MERGED = {"etc/os-release": BASE["etc/os-release"], "app/libk.so": TOP["app/libk.so"]}
IMAGE = Image(BASE, TOP)


def by_skopeo(transport):
    def make(folder):
        layout, saved = IMAGE.layout(folder / "layout"), folder / "saved"
        command = [tool("skopeo"), "--insecure-policy", "copy", "-q", f"oci:{layout}"]
        subprocess.run([*command, f"{transport}:{saved}"], check=True)
        return saved.read_bytes()

    return make


ARCHIVES = {
    "docker-save": lambda _: IMAGE.saved(),
    "docker-save-plain-layers": lambda _: Image(BASE, TOP, packing="").saved(),
    "zstd-layers": lambda _: Image(BASE, TOP, packing="+zstd").saved(),
    "old-docker-save": lambda _: IMAGE.saved_by_old_docker(),
    "gzipped": lambda _: gzip.compress(IMAGE.saved_by_old_docker()),
    "xz": lambda _: lzma.compress(IMAGE.saved()),
    "skopeo-oci-archive": by_skopeo("oci-archive"),
    "skopeo-docker-archive": by_skopeo("docker-archive"),
    "root-tar": lambda _: layer_tar(MERGED),
    "root-tar-gz": lambda _: gzip.compress(layer_tar(MERGED)),
}
FILES = {
    "sif": lambda _: sif((squashfs(MERGED), 1, 2)),
    "root-squashfs": lambda _: squashfs(MERGED),
}


def assert_is_the_image(path, **options):
    document = run_json("check", path, "--on", "sm_90,sm_80", **options)
    assert [each["verdict"] for each in document["results"]] == ["runs", "fails"]
    errors = [each for each in document["results"][1]["findings"] if each["severity"] == "error"]
    assert [each["file"] for each in errors] == ["/app/libk.so"]
    (image,) = document["images"]
    assert (image["os_name"], image["judged"]) == ("Made-up Linux 1", ["/app/libk.so"])


@pytest.mark.parametrize("form", [*ARCHIVES, *FILES])
def test_a_file_of_any_name(form, put, tmp_path):
    path = put((ARCHIVES | FILES)[form](tmp_path), "image")
    assert_is_the_image(path)
    assert [each.lstrip("/") for each in files(path)] == ["app/libk.so"]


@pytest.mark.parametrize("form", ARCHIVES)
def test_a_pipe(form, put, tmp_path):
    path = put(ARCHIVES[form](tmp_path), "image")
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as writer:
        assert_is_the_image("-", stdin=writer.stdout)
    assert writer.returncode == 0


def test_a_shells_process_substitution(put):
    with subprocess.Popen(["cat", put(IMAGE.saved(), "image")], stdout=subprocess.PIPE) as writer:
        number = writer.stdout.fileno()
        assert_is_the_image(f"/dev/fd/{number}", pass_fds=[number])


def test_folders(tmp_path):
    assert_is_the_image(IMAGE.layout(tmp_path / "layout"))
    assert_is_the_image(write_files(tmp_path / "root", MERGED))
    (tmp_path / "old").mkdir()
    subprocess.run(["tar", "-xC", tmp_path / "old"], input=IMAGE.saved_by_old_docker(), check=True)
    assert_is_the_image(tmp_path / "old")


@pytest.mark.parametrize("flags", [(), ("--format=v2s2",)], ids=["oci", "docker"])
def test_a_registry(tmp_path, flags):
    with real_registry(tmp_path) as registry:
        name = registry.push(IMAGE.layout(tmp_path / "layout"), "team/app:1", *flags)
        assert_is_the_image(name, env=registry.env)


def test_a_link_in_a_root_folder_stays_in_it(tmp_path):
    outside = write_files(tmp_path / "outside", {"libdep.so": f.elf(soname="libdep.so")})
    program = f.cuda_library("sm_90", needed=["libdep.so"])
    root = write_files(tmp_path / "root", MERGED | {"app/libk.so": program})
    (root / "app/libdep.so").symlink_to(outside / "libdep.so")
    assert check(root, "sm_90", env={"LD_LIBRARY_PATH": str(outside)}).verdict == "fails"
    write_files(root / str(outside)[1:], {"libdep.so": f.elf(soname="libdep.so")})
    assert check(root, "sm_90").verdict == "runs"


def for_cpu(cpu, targets):
    machine = {"amd64": 62, "arm64": 183}[cpu]
    library = f.elf([(".nv_fatbin", f.fatbin(targets))], machine=machine)
    return Image({"app/libk.so": library}, cpu=cpu)


def test_an_index_gives_each_machine_its_own_image(tmp_path):
    both = [for_cpu("arm64", "sm_90"), for_cpu("amd64", "sm_80")]
    layout = write_files(tmp_path / "both", layout_files(latest=both))
    machines = ["--on", "gh200", "--on", "a100", "--on", "h100"]
    with served(layout, tmp_path) as (name, env):
        for path in (layout, name):
            document = run_json("check", path, *machines, env=env)
            assert [each["verdict"] for each in document["results"]] == ["runs", "runs", "fails"]
            assert [each["cpu"] for each in document["images"]] == ["aarch64", "x86_64"]


def test_an_image_for_another_cpu(tmp_path):
    answer = check(for_cpu("amd64", "sm_90").layout(tmp_path), "gh200")
    assert (answer.verdict, answer.codes) == ("fails", ["wrong-platform"])
    assert "--platform" in answer.fixes("wrong-platform")


def test_one_of_several_images_is_chosen_by_its_tag(tmp_path):
    tags = {"old": for_cpu("amd64", "sm_80"), "new": for_cpu("amd64", "sm_90")}
    layout = write_files(tmp_path / "layout", layout_files(**tags))
    assert verdicts(f"{layout}:old", ["sm_80", "sm_90"]) == {"sm_80": "runs", "sm_90": "fails"}
    assert verdicts(f"{layout}:new", ["sm_80", "sm_90"]) == {"sm_80": "fails", "sm_90": "runs"}
    for path, words in [(layout, "several images"), (f"{layout}:other", "no image named other")]:
        done = run("check", path, "--on", "sm_90")
        assert done.returncode == 2
        assert words in done.stderr
        assert "old and new" in done.stderr


def test_an_archive_with_another_manifest_is_no_image(put):
    members = {"manifest.json": json.dumps({"name": "x"}).encode(), "libk.so": TOP["app/libk.so"]}
    document = run_json("check", put(f.tar_of(members), "plugin.tar"), "--on", "sm_90")
    assert (document["results"][0]["verdict"], document["images"]) == ("runs", [])


def test_a_sifs_overlay_may_hold_what_it_lacks(put):
    answer = check(put(sif((squashfs(MERGED), 1, 2), (bytes(4096), 2, 4)), "a.sif"), "sm_80")
    assert answer.verdict == "unknown"
    assert "overlay" in [each["subject"] for each in answer.findings]


def test_pick_chooses_among_images(tmp_path):
    layouts = [for_cpu("amd64", each).layout(tmp_path / each) for each in ("sm_80", "sm_90")]
    for layout in layouts:
        assert run("pick", *layouts, "--on", layout.name).stdout == f"{layout}\n"


def test_why_looks_into_an_image(put):
    path = put(IMAGE.saved(), "image.tar")
    error = "CUDA error: no kernel image is available for execution on the device"
    done = run("why", error, "--in", path, "--on", "a100")
    assert "/app/libk.so has no code for sm_80" in done.stdout
    assert "layer 2" in done.stdout
