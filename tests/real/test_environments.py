"""Environments as pip installs them, healthy and then broken."""

import subprocess
import tempfile
from pathlib import Path

import pytest

import specimens
from support.linked import link
from support.program import Answer, check, environment, run_json

PYTHONS = {
    "torch": specimens.torch_python,
    "cupy-cuda13x": lambda: specimens.python_with("cupy-cuda13x[ctk]==14.2.0"),
    "onnxruntime-gpu": lambda: specimens.python_with("onnxruntime-gpu[cuda,cudnn]==1.32.0"),
    "jax-cuda13-plugin": lambda: specimens.python_with("jax[cuda13]==0.10.2"),
}
# A wheel that each needs, its library, and a statement that loads that.
NEEDS = {
    "torch": ("nvidia-nvshmem-cu13", "libnvshmem_host.so.3", "import torch"),
    "cupy-cuda13x": ("nvidia-cusolver", "libcusolver.so.12", "import cupyx._cusolver"),
    "onnxruntime-gpu": ("nvidia-curand", "libcurand.so.10", None),
    "jax-cuda13-plugin": ("nvidia-cudnn-cu13", "libcudnn.so.9", None),
}


def python_says(python, statement, env=None):
    done = subprocess.run(
        [python, "-c", statement], env=environment(env), capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def copy_of():
    """A copy made of hard links, which must lie on the same file system."""
    specimens.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=specimens.CACHE) as scratch:

        def copy(python):
            subprocess.run(["cp", "-al", python.parents[1], f"{scratch}/env"], check=True)
            return Path(scratch, "env/bin/python")

        yield copy


@pytest.mark.parametrize("package", PYTHONS)
def test_a_healthy_environment_raises_nothing(package, root):
    root.pci("0000:00:02.0", "8086:9a49", "i915").amd(1, 9, 110003, 0x15BF)
    root.nvidia(1, "28a0", version="580.95.05")
    gpus = "t4,a100,3090,4090,h100,5090" + ("" if package == "onnxruntime-gpu" else ",b200,b300")
    results = run_json("check", PYTHONS[package](), "--on", gpus, "--on", root)["results"]
    assert [result["verdict"] for result in results[-3:]] == ["runs", "unused", "unused"]
    for result in results[:-2]:
        assert result["verdict"] == "runs"
        assert package in [each["name"] for each in result["packages"]]
    assert {each["severity"] for result in results for each in result["findings"]} <= {"note"}


@pytest.mark.parametrize("package", PYTHONS)
def test_an_old_gpu_and_an_old_driver(package):
    old_gpu, old_driver = (check(PYTHONS[package](), on) for on in ("sm_61", "4090@570.133"))
    assert (old_gpu.verdict, old_gpu.codes[0]) == ("fails", "no-code-for-device")
    assert (old_driver.verdict, old_driver.codes[0]) == ("fails", "driver-too-old")
    cure = {"torch": "whl/cu12", "cupy-cuda13x": "cupy-cuda12x", "jax-cuda13-plugin": "jax[cuda12]"}
    assert cure.get(package, "CUDA 12") in old_gpu.fixes("no-code-for-device")
    assert cure.get(package, "driver 580") in old_driver.fixes("driver-too-old")


@pytest.mark.parametrize("package", PYTHONS)
def test_a_removed_wheel(package, copy_of):
    wheel, library, statement = NEEDS[package]
    python = copy_of(PYTHONS[package]())
    subprocess.run([python, "-m", "pip", "uninstall", "-qy", wheel], check=True)
    answer = check(python, "h100")
    system_has_it = python_says(python, f"import ctypes; ctypes.CDLL({library!r})")[0] == 0
    if statement:
        assert (python_says(python, statement)[0] == 0) == system_has_it
    if system_has_it:
        assert "missing-library" not in [
            each["code"] for each in answer.findings if each["severity"] == "error"
        ]
        return
    assert (answer.verdict, answer.codes[0]) == ("fails", "missing-library")
    assert library in answer["missing-library"]["message"]
    assert wheel in answer.fixes("missing-library")


@pytest.mark.parametrize(
    ("package", "variable", "statement"),
    [
        ("torch", "LD_LIBRARY_PATH", "import torch"),
        ("torch", "LD_PRELOAD", "import torch"),
        ("cupy-cuda13x", "LD_LIBRARY_PATH", "from cupy_backends.cuda.libs import cusolver"),
        ("cupy-cuda13x", "LD_PRELOAD", "from cupy_backends.cuda.libs import cusolver"),
        (
            "jax-cuda13-plugin",
            "LD_LIBRARY_PATH",
            "import ctypes, nvidia.cu13 as n\n"
            "ctypes.CDLL(n.__path__[0] + '/lib/libcusolver.so.12')",
        ),
    ],
)
def test_a_shadowed_nvjitlink_breaks_just_what_it_really_breaks(
    package, variable, statement, tmp_path
):
    python = PYTHONS[package]()
    old = link(
        tmp_path / "libnvJitLink.so.13",
        "void old() {}",
        versions="libnvJitLink.so.13 { global: *; };",
    )
    env = {variable: str(old if variable == "LD_PRELOAD" else tmp_path)}
    status, said = python_says(python, statement, env)
    answer = check(python, "h100", env=env)
    assert answer.verdict == ("fails" if status else "runs"), said
    if status:
        assert "nvJitLink" in said
        assert answer.codes[0] == "shadowed-library"
    code = "shadowed-library" if variable == "LD_PRELOAD" else "library-passed-over"
    assert str(old) in answer[code]["message"]
    assert variable in answer[code]["message"]


def test_the_libraries_that_torch_really_loads_are_those_that_are_judged():
    python = specimens.torch_python()
    _, maps = python_says(python, "import torch; print(open('/proc/self/maps').read())")
    results = run_json("check", python, "--on", "sm_35")["results"]
    judged = {
        each["file"]
        for each in Answer(results[0]).findings
        if each["package"] == "torch"
        and each["code"] == "no-code-for-device"
        and each["severity"] == "error"
    }
    assert len(judged) > 5
    assert all(f"site-packages/{file}" in maps or "libcudnn_" in file for file in judged)
