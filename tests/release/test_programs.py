"""The archives of the program and the C library, on each system that they are meant for."""

import bz2
import gzip
import hashlib
import json
import lzma
import random
import subprocess
import sys

import pytest

import specimens
from support import formats as f
from support import standins as s
from support.images import Image
from support.program import EXAMPLE, ROOT, environment, output, run
from support.released import emulator, unpacked, with_glibc
from support.wine import drivers

NATIVE = ["glibc 2.17", "glibc 2.28", "this glibc"]
# qemu64 has nothing newer than SSE3, and "max" makes ISA-L and OpenSSL choose their other code.
EMULATED = ["x86_64 qemu64,-sse3", "aarch64 cortex-a53", "aarch64 max"]


@pytest.fixture(scope="module", params=[*NATIVE, *EMULATED, "windows"])
def program(request, tmp_path_factory):
    """Runs the released program on one system."""
    folder = tmp_path_factory.mktemp("program")
    kind, _, detail = request.param.partition(" ")
    if kind == "windows":
        wine = request.getfixturevalue("wine")
        path = unpacked("willrun-windows-x86_64", folder) / "willrun.exe"
        return lambda *arguments, **options: wine(*arguments, program=path, **options)
    path = unpacked(f"willrun-linux-{kind if kind == 'aarch64' else 'x86_64'}", folder) / "willrun"
    command = [with_glibc(path, detail) if kind == "glibc" else path]
    if request.param in EMULATED:
        command = [*emulator(kind, detail), path]
    return lambda *arguments, env=None, cwd=None: subprocess.run(
        [*command, *arguments],
        env=environment(env),
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Something for each decoder, and for SHA-256 and the x86 decoder."""
    folder = tmp_path_factory.mktemp("inputs")
    filler = bytes(random.Random(1).choices(b"willrun", k=1 << 21))
    members = {
        "filler": filler,
        "app/server": f.cuda_library(f.fatbin("sm_90", compress=True)),
    }
    packers = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress, "zst": f.zstd}
    for suffix, pack in packers.items():
        (folder / f"k.tar.{suffix}").write_bytes(pack(f.tar_of(members)))
    (folder / "image.tar").write_bytes(Image(members, command=["/app/server"]).saved())
    for path in (EXAMPLE, specimens.wheel("bitsandbytes==0.50.2")):
        (folder / path.name).write_bytes(path.read_bytes())
    return folder


@pytest.mark.parametrize("pattern", ["*.whl", "k.tar.*", "image.tar"])
def test_it_answers_as_the_local_build_does(program, inputs, pattern, tmp_path):
    names = sorted(path.name for path in inputs.glob(pattern))
    host = ["--os", "ubuntu24.04", "--cpu", "x86-64-v3", "--python", "3.12"]
    arguments = ["check", *names, "--on", "sm_61,sm_90,sm_120", *host, "--json"]
    expected = run(*arguments, cwd=inputs)
    done = program(*arguments, cwd=inputs, env={"WILLRUN_CACHE_DIR": str(tmp_path)})
    assert (done.returncode, done.stderr) == (expected.returncode, "")
    results = json.loads(done.stdout)["results"]
    assert results == json.loads(expected.stdout)["results"]
    assert {"runs", "fails"} <= {result["verdict"] for result in results}


def test_a_damaged_layer_is_named_by_its_true_hash(program, tmp_path):
    image = Image(
        {"usr/lib/libk.so": f.cuda_library(f.fatbin("sm_90")), "a": b"1" * 9999}, packing=""
    )
    blob = (
        image.layout(tmp_path / "image")
        / "blobs/sha256"
        / hashlib.sha256(image.blobs[0]).hexdigest()
    )
    blob.write_bytes(image.blobs[0].replace(b"111", b"222"))
    done = program("check", "image", "--on", "h100", cwd=tmp_path)
    assert done.returncode == 2
    assert hashlib.sha256(blob.read_bytes()).hexdigest()[:12] in done.stderr


@pytest.mark.parametrize("program", [*NATIVE, "windows"], indirect=True)
def test_it_loads_a_driver(program, request, tmp_path, no_real_gpu):
    if request.node.callspec.params["program"] == "windows":
        variables = drivers(tmp_path, "nvml cuda")
    else:
        variables = old_drivers(tmp_path)
    first = json.loads(program("devices", "--json", env=variables).stdout)["devices"][0]
    assert first["compute_units"] in (128, 132)
    assert first["memory"]["free"] > 0


def old_drivers(folder):
    """The stand-ins, built for glibc 2.17 as NVIDIA's libraries are."""
    cards = [s.nvidia_gpu(1)]
    variables = s.install(folder, "nvml cuda", s.nvml(cards) | s.cuda(cards))
    flags = ["-shared", "-fPIC", "-static-libstdc++", "-static-libgcc"]
    for library in folder.glob("lib*"):
        output(compiler("x86_64", "g++"), *flags, s.SOURCE, "-o", library, cwd=ROOT)
    return variables


def compiler(cpu, name):
    return ROOT / f"build/{cpu}-compiler/bin/{cpu}-conda-linux-gnu-{name}"


@pytest.mark.parametrize("program", NATIVE, indirect=True)
def test_it_watches_a_run_and_names_a_missing_command(program):
    crashed = program("run", "--", sys.executable, "-c", "import ctypes; ctypes.string_at(0)")
    assert crashed.returncode == 128 + 11
    assert "segmentation fault" in crashed.stderr
    assert "no-such-command" in program("run", "--", "no-such-command").stderr


@pytest.mark.parametrize(("cpu", "model"), [("x86_64", "qemu64"), ("aarch64", "cortex-a53")])
def test_the_c_library_on_glibc_2_17(cpu, model, tmp_path):
    prefix = unpacked(f"libwillrun-linux-{cpu}", tmp_path)
    found = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = output("pkg-config", "--cflags", "--libs", "willrun", env=found).split()
    example, backend = tmp_path / "example", tmp_path / "libcpu.so"
    source = ROOT / "examples/pick_backend.c"
    output(compiler(cpu, "gcc"), source, *flags, f"-Wl,-rpath,{prefix}/lib", "-ldl", "-o", example)
    (tmp_path / "cpu.c").write_text('const char* backend_name(void) { return "cpu"; }')
    output(compiler(cpu, "gcc"), "-shared", "-fPIC", tmp_path / "cpu.c", "-o", backend)
    assert output(*emulator(cpu, model), example, backend) == "running on cpu\n"
    assert (prefix / "lib/willrun/willrun-probe").exists()
