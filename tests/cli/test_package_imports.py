"""Which parts of a package decide, going by what its Python code imports."""

import subprocess
import sys

import pytest

from support import formats as f
from support.environments import MODULE, TORCH_28, verdicts
from support.linked import link, require_absent
from support.program import check

GOOD = f.cuda_library("sm_80 sm_90")
NARROW = f.cuda_library("sm_90")


@pytest.mark.parametrize(
    "source",
    [
        "from . import _x",
        "from ._x import *",
        "import os, k._x as x",
        "from k import (\n    # _y,\n    _x as x,\n)",
        "from . \\\n    import _x",
        "import os; from . import _x",
        "from .sub import deep",
        "import k.sub.deep",
        "from . import sub",
        "class C:\n\tfrom . import _x",
        "try:\n    from . import _x\nexcept ImportError:\n    _x = None",
        "try: from . import _x\nexcept Exception: pass",
        "try:\n    from . import _x\nexcept ImportError as e:\n    raise ImportError('no') from e",
        "try:\n    from . import _x\nexcept ImportError:\n    if False:\n        raise",
        "try:\n    try:\n        import k._x\n    except OSError:\n        raise\nexcept: pass",
        "try:\n    pass\nexcept ImportError:\n    pass\nfrom . import _x",
        "try:\n    pass\nfinally:\n    from . import _x",
        "import contextlib\nwith contextlib.suppress(ImportError):\n    from . import _x",
        "import contextlib\nwith contextlib.nullcontext():\n    from . import _x",
        "if __name__ == '__main__':\n    from . import _x",
        "if False:\n    from . import _x\nelse:\n    from . import _x",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from . import _x",
        "TYPE_CHECKING = 0\nif TYPE_CHECKING:\n    pass\nelse:\n    from . import _x",
        "def f(a: int = {1: 2}[1],\n) -> None:\n\n# comment\n    from . import _x",
        "async def f():\n    from . import _x",
        "def f(): pass\nfrom . import _x",
        '"""\nfrom . import _x\n"""',
        "a = '''\\'''\nfrom . import _x\n'''",
        "a = '(' + \"#\"  # don't\nfrom . import _x",
        "import os\rfrom . import _x\r",
        "important = 1\r\nfrom . import _x\r\n",
        "\ufefffrom . import _x",
    ],
)
def test_a_broken_module_fails_the_package_only_if_python_would_fail(tmp_path, venv, source):
    gone = link(tmp_path / "libgone.so")
    broken = link(venv.site / "k/_x.so", needs=[gone])
    gone.unlink()
    files = {
        "k/__init__.py": source,
        "k/launch.py": "from . import _kernels",
        "k/_x.so": broken,
        "k/_kernels.so": GOOD,
    }
    files |= {"k/sub/__init__.py": "", "k/sub/deep.py": "from .._x import anything"}
    venv.install("k", "1", files)
    imported = subprocess.run(
        [sys.executable, "-Bc", "import k"], cwd=venv.site, capture_output=True, check=False
    )
    assert imported.returncode == 0 or b"libgone.so" in imported.stderr
    assert venv.answer("sm_90").verdict == ("fails" if imported.returncode else "runs")


def test_an_optional_module_is_a_note_that_names_it(venv):
    files = {"k/__init__.py": "from . import _C", "k/_C.so": GOOD, "k/moe/_ep.so": NARROW}
    venv.install("k", "1", files | {"k/moe/__init__.py": "from . import _ep"})
    answer = venv.answer("sm_80")
    assert (answer.verdict, {each["severity"] for each in answer.findings}) == ("runs", {"note"})
    assert "k.moe._ep" in answer["optional-part"]["message"]
    assert "optional-part" not in venv.answer("sm_90").codes


@pytest.mark.parametrize(("also", "verdict"), [([], "fails"), (["libother.so.0"], "runs")])
def test_a_removed_wheel_counts_only_for_a_module_that_it_would_mend(venv, also, verdict):
    require_absent("libcusparseLt.so.0")
    extra = f.cuda_library("sm_80", needed=["libcusparseLt.so.0", *also])
    files = {"k/__init__.py": "from . import _C", "k/_C.so": GOOD, "k/moe/_ep.so": extra}
    files["k/moe/__init__.py"] = "from . import _ep"
    venv.install("k", "1", files, requires=["nvidia-cusparselt-cu13"])
    answer = venv.answer("sm_80")
    errors = [each["message"] for each in answer.findings if each["severity"] == "error"]
    assert answer.verdict == verdict
    assert not any("libother" in message for message in errors)


def test_the_only_gpu_path_decides_though_it_is_guarded(venv):
    source = "try:\n    load('_C')\nexcept OSError:\n    pass"
    venv.install("k", "1", {"k/__init__.py": source, "k/_C.so": GOOD, "k/_hopper.so": NARROW})
    assert [venv.answer(gpu).verdict for gpu in ("sm_80", "sm_75")] == ["runs", "fails"]


def test_a_library_that_python_names_is_known_to_be_used(venv):
    files = {"k/__init__.py": "load(f'libkern_cu{major}.so')", "k/_m.so": f.elf()}
    files |= {"k/libkern_cu12.so": f.cuda_library("sm_70"), "k/libkern_cu13.so": GOOD}
    venv.install("k", "1", files)
    answers = [venv.answer(gpu).verdict for gpu in ("sm_70", "sm_90", "sm_61")]
    assert answers == ["runs", "runs", "fails"]


def test_a_fast_path_for_the_newest_gpus_is_optional_in_torch(venv, put):
    venv.torch("2.8.0+cu128", f.cuda_library(TORCH_28), cuda="12.8")
    files = {
        "k/__init__.py": "try:\n    load('_C*.so')\nexcept Exception:\n    pass",
        "k/_C_fp8.so": f.cuda_library("sm_100 sm_120", needed=["libtorch_cuda.so"]),
    }
    venv.install("k", "1", files)
    answer = venv.answer("sm_90")
    assert (verdicts(answer)["k"], "optional-part" in answer.codes) == ("runs", True)
    assert check(put(f.zip_of(files), "k-1-py3-none-any.whl"), "sm_90").verdict == "unknown"


def test_a_wheel_is_judged_by_its_imports_too(put):
    files = {"k/_C.so": GOOD, "k/_hopper.so": NARROW}
    for source, verdict in [("from . import _C, _hopper", "fails"), ("from . import _C", "runs")]:
        files["k/__init__.py"] = source + "\ndef fast():\n    from . import _hopper"
        assert check(put(f.zip_of(files), "k-1-py3-none-any.whl"), "sm_80").verdict == verdict


@pytest.mark.parametrize(("torch", "verdict"), [("2.8.0", "runs"), ("2.7.1", "fails")])
def test_of_siblings_by_torch_the_one_that_suits_is_loaded(venv, torch, verdict):
    venv.torch(torch, f.cuda_library(TORCH_28), cuda="12.8")
    builds = {"torch27": f.cuda_library("sm_70"), "torch28": GOOD}
    venv.install("k", "1", {f"k/ops_{name}.so": data for name, data in builds.items()})
    assert verdicts(venv.answer("sm_90"))["k"] == verdict


def test_siblings_without_kernels_for_other_torches_are_not_loaded(venv):
    venv.torch("2.14.0", f.cuda_library(TORCH_28), cuda="12.8")
    addon = f.elf(needed=["libtorch_cuda.so", "libgone.so"])
    venv.install("k", "1", {f"k/libaddon_torch{n}-cuda.so": addon for n in (28, 29)})
    assert verdicts(venv.answer("sm_90")) == {"torch": "runs"}


def test_a_missing_library_does_not_excuse_another_torchs_symbol(tmp_path, venv):
    core = link(venv.site / "torch/lib/libc10.so", "namespace c10 { void now() {} }")
    venv.torch("2.8.0", GOOD, more={"torch/lib/libc10.so": core}, cuda="12.8")
    gone = link(tmp_path / "libavutil.so.1")
    name = "torchcodec/libtorchcodec_core4.so"
    venv.install("torchcodec", "1", {name: b""})
    for function, verdict in [("now", "runs"), ("before", "fails")]:
        source = f"namespace c10 {{ void {function}(); }} void use() {{ c10::{function}(); }}"
        link(venv.site / name, source, [core, gone])
        assert venv.answer("sm_90").verdict == verdict


def test_a_lazy_module_that_lacks_a_required_wheel_fails(venv):
    require_absent("libcublas.so.12")
    files = {"k/__init__.py": "from . import _C", "k/_C.so": GOOD}
    files["k/_blas.so"] = f.elf(needed=["libcublas.so.12"])
    venv.install("k", "1", files)
    assert venv.answer("sm_90").verdict == "runs"
    with (venv.site / "k-1.dist-info/METADATA").open("w") as metadata:
        metadata.write("Requires-Dist: nvidia-cublas-cu12\n")
    assert venv.answer("sm_90").fixes("missing-library").endswith("install nvidia-cublas-cu12")


@pytest.mark.parametrize(
    ("source", "verdict"),
    [("import ctypes\nctypes.CDLL(find('libcurand.so.10'))", "runs"), ("", "fails")],
)
def test_a_wheel_that_the_package_preloads_wins(venv, put, source, verdict):
    files = {
        "k/__init__.py": source,
        "k/_k.so": f.cuda_library("sm_90", needed=["libcurand.so.10"]),
    }
    venv.install("k", "1", files, ["nvidia-curand-cu12"])
    venv.nvidia("nvidia-curand-cu12", "10.3", "curand", "libcurand.so.10")
    other = put(f.cuda_library("sm_50", soname="libcurand.so.10"), "system/libcurand.so.10")
    assert venv.answer("sm_90", {"LD_LIBRARY_PATH": str(other.parent)}).verdict == verdict


def test_a_required_wheel_wins_over_the_systems_own_copy(venv):
    # Every system has this one in its cache.
    venv.install("k", "1", {"k/_k.so": f.elf(needed=["libz.so.1"])}, ["nvidia-z"])
    venv.install("nvidia-z", "1", {"nvidia/z/libz.so.1": f.cuda_library("sm_50")})
    assert venv.answer("sm_90")["no-code-for-device"]["file"] == "nvidia/z/libz.so.1"


def test_a_library_is_found_by_its_soname_and_a_plugin_finds_its_host(venv):
    files = {"sim/_s.so": f.elf(needed=["libSim.so.2"])}
    files["sim/lib/libSim.so.2.0.1"] = f.elf(soname="libSim.so.2")
    venv.install("sim", "1", files, ["sim-cuda; extra == 'cuda'"])
    plugin = f.cuda_library("sm_90", needed=["libSim.so.2"])
    venv.install("sim-cuda", "1", {"plugins/libSimCUDA.so": plugin})
    assert verdicts(venv.answer("sm_90")) == {"sim-cuda": "runs"}


@pytest.mark.parametrize(
    ("strings", "numpy", "verdict"),
    [
        ('"numpy.core._multiarray_umath"', "2.1.0", "fails"),
        ('"numpy.core._multiarray_umath"', "1.26.4", "runs"),
        ('"numpy._core._multiarray_umath", "numpy.core._multiarray_umath"', "2.1.0", "runs"),
    ],
)
def test_a_module_for_numpy_1(venv, strings, numpy, verdict):
    source = 'extern "C" void PyCapsule_GetPointer(const char*, ...);'
    source += f"void init() {{ PyCapsule_GetPointer({strings}); }}"
    module = link(venv.site / f"k/_k.{MODULE}", source, targets="sm_90")
    venv.install("k", "1", {f"k/_k.{MODULE}": module}).install("numpy", numpy, {})
    answer = venv.answer("sm_90")
    assert (answer.verdict, "wrong-numpy" in answer.codes) == (verdict, verdict == "fails")


@pytest.mark.parametrize(
    ("name", "content", "tag", "code"),
    [
        ("_k.pyd", f.pe([(".nv_fatbin", f.fatbin("sm_90"))]), "", "wrong-platform"),
        (
            "_k.so",
            b"\xcf\xfa\xed\xfe" + bytes(99),
            "cp311-cp311-macosx_11_0_arm64",
            "wrong-platform",
        ),
        ("_k.so", GOOD, "cp312-cp312-linux_x86_64", "wrong-python"),
        ("_k.abi3.so", GOOD, "cp312-abi3-linux_x86_64", "wrong-python"),
        ("_k.cpython-311t-x86_64-linux-gnu.so", GOOD, "", "wrong-python"),
        ("pyd", GOOD, "", "unloadable-module"),
    ],
    ids=["windows", "macos", "python", "abi3", "free-threaded", "nameless"],
)
def test_a_module_that_python_cannot_load(venv, name, content, tag, code):
    venv.install("plain", "1", {"plain.so": f.elf()}).install("k", "1", {f"k/{name}": content})
    (venv.site / "k-1.dist-info/WHEEL").write_text(f"Tag: {tag}\n" if tag else "")
    answer = venv.answer("sm_90")
    assert (answer.verdict, answer.codes[0]) == ("fails", code)


@pytest.mark.parametrize(
    ("fatbins", "verdict"),
    [
        (["sm_75 sm_80 sm_90", "sm_80", "sm_90"], "runs"),
        (["sm_75 sm_80 sm_90", "sm_80"], "partial"),
        (["sm_75 sm_80 sm_90"] * 60 + ["sm_80"], "runs"),
    ],
)
def test_a_library_is_seen_to_choose_its_kernels_by_device(put, fatbins, verdict):
    assert check(put(f.cuda_library(*fatbins)), "sm_75").verdict == verdict
