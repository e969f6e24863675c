"""NVIDIA's real libcuda and PTX compiler, from its forward-compatibility packages, with no GPU."""

import ctypes
import json
import re
import subprocess
from pathlib import Path

import pytest

import specimens
from support import formats as f
from support.linked import link
from support.program import ROOT, check, environment, run, run_json
from support.roots import Devices
from support.started_images import COMPAT, Started

# Each with the CUDA level that it is published for.
DRIVERS = {"575.57.08": "12.9", "595.45.04": "13.2"}
GPUS = [50, 52, 60, 61, 70, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121]
TARGETS = [f"sm_{n}" for n in (50, 61, 70, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121)]
TARGETS += ["sm_90a", "sm_100a", "sm_100f", "sm_103a", "sm_103f", "sm_120a", "sm_120f", "sm_121f"]

each_driver = pytest.mark.parametrize("driver", DRIVERS)


def folder_of(driver):
    return specimens.from_conda(f"cuda-compat-impl={driver}", "libcuda.so.*").parent


def forbid_device_files():
    """As root, libcuda would create /dev/nvidiactl and leave it there."""
    drop_capability, mknod = 24, 27
    ctypes.CDLL(None).prctl(drop_capability, mknod, 0, 0, 0)


def note_of(driver):
    command = ["readelf", "-p", ".note.cuda.fwd_compatibility", folder_of(driver) / "libcuda.so.1"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(re.search(r"\{.*\}", listing)[0])


def compiles(driver, ptx, gpu):
    """Whether the driver's compiler takes it. A GPU has its own features, which `a` turns on."""
    library = ctypes.CDLL(folder_of(driver) / "libnvidia-ptxjitcompiler.so.1")
    for suffix in ("", "a"):
        compiler = ctypes.c_void_p()
        size = ctypes.c_size_t(len(ptx))
        assert library.nvPTXCompilerCreate(ctypes.byref(compiler), size, ptx) == 0
        options = (ctypes.c_char_p * 1)(f"--gpu-name=sm_{gpu}{suffix}".encode())
        status = library.nvPTXCompilerCompile(compiler, 1, options)
        library.nvPTXCompilerDestroy(ctypes.byref(compiler))
        if status == 0:
            return True
    return False


def disagreements(put, driver, modules, gpus):
    paths = {str(put(ptx, f"{name}.ptx")): name for name, ptx in modules.items()}
    machines = {f"sm_{gpu}@{driver}": gpu for gpu in gpus}
    results = run_json("check", *paths, "--on", ",".join(machines))["results"]
    assert len(results) == len(modules) * len(gpus)
    assert {result["verdict"] for result in results} == {"jit", "fails"}
    return [
        (paths[each["path"]], each["machine"], each["verdict"])
        for each in results
        if compiles(driver, modules[paths[each["path"]]], machines[each["machine"]])
        != (each["verdict"] == "jit")
    ]


@each_driver
def test_which_gpus_a_ptx_target_serves(put, driver):
    modules = {target: f.ptx(target, "8.8") for target in TARGETS}
    assert disagreements(put, driver, modules, GPUS) == []


@each_driver
def test_which_ptx_versions_a_driver_takes(put, driver):
    versions = ["7.0", "7.8", *(f"8.{n}" for n in range(9)), *(f"9.{n}" for n in range(6))]
    modules = {version: f.ptx("sm_80", version) for version in versions}
    assert disagreements(put, driver, modules, [90]) == []


@pytest.mark.usefixtures("no_real_gpu")
@each_driver
@pytest.mark.parametrize("selection", [{}, {"CUDA_VISIBLE_DEVICES": "0"}])
def test_with_no_gpu_the_advice_is_not_about_a_broken_one(driver, selection):
    env = {"LD_LIBRARY_PATH": str(folder_of(driver))} | selection
    options = {"env": env, "preexec_fn": forbid_device_files}
    libraries = json.loads(run("snapshot", **options).stdout)["sources"]["libraries"]
    (probed,) = [library for library in libraries if library["name"] == "cuda"]
    expected = {"level": DRIVERS[driver], "failed_call": "cuInit", "error": "100"}
    assert (expected | {"ending": "finished"}).items() <= probed.items()
    assert "printed" not in probed

    found = Devices(document=run_json("devices", **options))
    assert found.all == []
    assert [(each["code"], each["severity"]) for each in found.findings] == [
        ("library-failed", "note")
    ]
    assert not re.search("reboot|dmesg|kernel", run("devices", "-v", **options).stdout)


@each_driver
def test_the_note_is_read_as_readelf_reads_it_and_the_catalog_agrees(root, put, driver):
    note = note_of(driver)
    rows = [line.split("\t") for line in (ROOT / "data/cuda-compat.tsv").read_text().splitlines()]
    assert [DRIVERS[driver], ",".join(map(str, note["driver"])), "cuda-compat"] in rows

    root.libcuda("usr/local/cuda/compat", driver)
    library = root.folder / f"usr/local/cuda/compat/libcuda.so.{driver}"
    library.write_bytes((folder_of(driver) / library.name).read_bytes())
    env = {"LD_LIBRARY_PATH": "/usr/local/cuda/compat"}
    for branch in (525, 535, 550, 560, 570):
        found = Devices(root.nvidia(1, "2330", version=f"{branch}.90.07"), env)
        if branch in note["driver"]:
            assert (found.codes, found.column("driver", "level")) == ([], [note["CUDA version"]])
        else:
            assert found.codes == ["compat-library"]
    assert "4090 does not support" in Devices(root.nvidia(1, "2684"), env).says("compat-library")
    library.unlink()


@pytest.mark.parametrize("kind", ["stub", "driver"])
def test_the_real_stub_is_told_from_the_real_driver(tmp_path, kind, no_real_gpu):
    real = folder_of("595.45.04") / "libcuda.so.595.45.04"
    if kind == "stub":
        real = specimens.from_conda("cuda-driver-dev_linux-64=13.2.51", "libcuda.so")
    copy = tmp_path / "app/lib/libcuda.so.1"
    copy.parent.mkdir(parents=True)
    copy.symlink_to(real)
    source = 'extern "C" int cuInit(unsigned); int main() { return cuInit(0); }'
    program = link(tmp_path / "app/run", source, [copy], "sm_90", rpath="$ORIGIN/lib")
    status = subprocess.run(
        [program], env=environment(), preexec_fn=forbid_device_files, check=False
    ).returncode
    answer = check(program.parent, "h100@595.45.04")
    assert (status, answer.verdict, answer.codes[0]) == {
        "stub": (34, "fails", "stub-library"),
        "driver": (100, "runs", "bundled-driver"),
    }[kind]


@each_driver
def test_an_images_own_copy_serves_the_branches_that_readelf_lists(tmp_path, driver):
    name = f"libcuda.so.{driver}"
    files = {f"{COMPAT}/{name}": (folder_of(driver) / name).read_bytes()}
    image = Started(tmp_path, files, {f"{COMPAT}/libcuda.so.1": Path(name)})
    for branch in (535, 545, 550, 570):
        answer = image.check(f"h100@{branch}.1")
        is_served = branch in note_of(driver)["driver"]
        assert ("forward-compatibility" in answer.codes) == is_served
        assert answer.verdict == ("runs" if is_served else "unknown")
    answer = image.check("rtx4090@535.1")
    assert (answer.verdict, answer.codes[0]) == ("fails", "compat-library")
