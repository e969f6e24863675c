"""ROCm's installs, side files and variables."""

import struct

import pytest

from support import formats as f
from support.environments import rocblas
from support.linked import require_absent
from support.program import Answer, assert_verdicts, check, images, run_json


def text(value):
    return bytes([0xD9, len(value)]) + value.encode()


def message(key, values):
    """MessagePack: a map with another key first, then `key` and its list of texts."""
    return (
        b"\x82"
        + text("other")
        + b"\x81"
        + text(key)
        + b"\x90"
        + text(key)
        + bytes([0x90 + len(values)])
        + b"".join(map(text, values))
    )


def kpack(*targets):
    return b"KPAK" + struct.pack("<IQ", 1, 20) + b"code" + message("gfx_arches", targets)


@pytest.fixture
def folder(put, tmp_path):
    def write(files, top="app"):
        for name, content in files.items():
            put(content, f"{top}/{name}")
        return tmp_path / top

    return write


@pytest.fixture(params=["folder", "wheel"])
def build(request, folder, put):
    return folder if request.param == "folder" else lambda files: put(f.zip_of(files), "k.whl")


def test_rocblas_needs_its_index_and_its_own_code(build):
    files = rocblas("lib", "gfx1100", "gfx90a") | {
        "lib/librocblas.so.4": f.hip_library("gfx1100 gfx1101 gfx942")
    }
    files["lib/rocblas/library/TensileLibrary_Type_HH_fallback_gfx1101.hsaco"] = f.code_object(0x46)
    files["lib/rocblas/library/gfx942/TensileLibrary_lazy_gfx942.dat.zlib"] = b"index"
    path = build(files)
    assert_verdicts(path, runs="gfx1100 gfx942", fails="gfx1101 gfx90a")
    assert (
        "it has them for gfx90a, gfx942 and gfx1100"
        in check(path, "gfx1101")["no-kernel-data"]["message"]
    )


def test_an_old_rocblas_with_one_index(folder):
    files = rocblas("lib") | {
        f"lib/rocblas/library/{name}": b"x"
        for name in ("TensileLibrary.dat", "Kernels.so-000-gfx906-xnack-.hsaco")
    }
    assert_verdicts(folder(files), runs="gfx906", fails="gfx908")


def test_a_kernel_folder_that_is_absent_or_named_by_a_variable(folder, put):
    app = folder(rocblas("lib"))
    assert "finds no kernels" in check(app, "gfx1100")["no-kernel-data"]["message"]
    assert check(app / "lib/librocblas.so.4", "gfx1100").verdict == "runs"
    env = {"ROCBLAS_TENSILE_LIBPATH": str(put(b"x", "mine/TensileLibrary_gfx1100.dat").parent)}
    assert check(app, "gfx1100", env=env).verdict == "runs"
    assert "unset ROCBLAS_TENSILE_LIBPATH" in check(app, "gfx942", env=env).fixes("no-kernel-data")


def test_hipblaslt_and_aotriton_only_give_notes(build):
    files = {"lib/libtorch_hip.so": f.hip_library("gfx1030 gfx1102 gfx942")}
    files |= {
        "lib/libhipblaslt.so": f.elf(),
        "lib/hipblaslt/library/TensileLibrary_lazy_gfx942.dat": b"x",
    }
    files |= {
        "lib/libaotriton_v2.so": f.elf(),
        "lib/aotriton.images/amd-gfx110x/flash/a.aks2": b"AKS2",
    }
    path = build(files)

    def lacking(machine):
        answer = check(path, machine)
        assert (answer.verdict, "unread-file" in answer.codes) == ("runs", False)
        return [each["file"] for each in answer.findings if each["code"] == "no-kernel-data"]

    assert lacking("gfx1030") == ["lib/libaotriton_v2.so", "lib/libhipblaslt.so"]
    assert lacking("gfx1102") == ["lib/libhipblaslt.so"]
    assert lacking("gfx942") == ["lib/libaotriton_v2.so"]


def test_code_in_kpack_archives(build, put):
    reference = message(
        "kpack_search_paths", ["../.kpack/blas_@GFXARCH@.kpack", "../.kpack/family.kpack"]
    )
    library = {"lib/libk.so": f.elf([(".rocm_kpack_ref", reference)])}
    packs = {
        "blas_gfx942": ["gfx942"],
        "family": ["gfx1100", "gfx12-generic"],
        "other_gfx90a": ["gfx90a"],
    }
    path = build(
        library | {f".kpack/{name}.kpack": kpack(*targets) for name, targets in packs.items()}
    )
    assert_verdicts(path, runs="gfx942 gfx1100 gfx1201", fails="gfx90a gfx1102")
    assert "device package for gfx90a" in check(path, "gfx90a").fixes("no-kernel-data")
    assert check(put(f.zip_of(library), "host.whl"), "gfx942").verdict == "unknown"
    assert images(put(kpack("gfx942"), "a.kpack")) == {"amdgpu gfx942": 1}


def test_where_rocm_is_looked_for(folder, root, tmp_path):
    def install(
        top, lib="lib", blas="libhipblas.so.2", targets=("gfx1100",), name="librocblas.so.4"
    ):
        folder(rocblas(lib, *targets, name=name) | {f"{lib}/{blas}": f.elf()}, top)
        return str(tmp_path / top / lib)

    def found(*flags, **env):
        rows = run_json(
            "check", app, "--on", root, *flags, env={k: str(tmp_path / v) for k, v in env.items()}
        )["rocm"]
        return [(row["folder"], row["found_by"], row["lacks"]) for row in rows]

    root.amd(1, 3)
    app = folder({"libk.so": f.hip_library("gfx1100")})
    assert found() == []
    windows = install("programs/AMD/ROCm/6.4", "bin", "hipblas.dll", name="rocblas.dll")
    assert found(PROGRAMFILES="programs") == [(windows, "standard", None)]
    install("root/opt/rocm-6.9.0")
    newest, broken = install("root/opt/rocm-6.10.1"), install("root/opt/rocm", targets=())
    assert found() == [(broken, "standard", "rocBLAS's kernel folder"), (newest, "standard", None)]
    beside = install("app/rocm")
    assert found() == [(beside, "application", None)]
    named, half = install("named"), install("half", blas="libother.so")
    assert found(HIP_PATH="half", ROCM_PATH="named") == [
        (half, "HIP_PATH", "hipBLAS"),
        (named, "ROCM_PATH", None),
    ]
    assert found("--rocm", tmp_path / "half", ROCM_PATH="named") == [(half, "--rocm", "hipBLAS")]


def test_an_install_that_the_loader_does_not_see(folder):
    require_absent("librocblas.so.4")
    rocm = folder(rocblas("lib", "gfx1100") | {"lib/libhipblas.so.2": f.elf()}, "rocm-6")
    app = folder({"libk.so": f.hip_library("gfx1100 gfx942", needed=["librocblas.so.4"])})
    assert check(app, "gfx1100").codes[0] == "missing-library"
    env = {"ROCM_PATH": str(rocm)}
    assert (
        check(app, "gfx1100", env=env)
        .fixes("library-not-on-path")
        .endswith(f"export LD_LIBRARY_PATH={rocm}/lib")
    )
    assert check(app, "gfx942", env=env).codes[0] == "no-kernel-data"


@pytest.mark.parametrize(
    ("device", "targets", "value"),
    [
        ("gfx1031", "gfx1030", "10.3.0"),
        ("gfx1101", "gfx1100", "11.0.0"),
        ("gfx1103", "gfx1100 gfx1102", "11.0.2"),
        ("gfx1200", "gfx1201", "12.0.1"),
        ("gfx1103", "gfx1100", None),
        ("gfx1102", "gfx1100", None),
        ("gfx1151", "gfx1100", None),
        ("gfx1010", "gfx1030", None),
        ("gfx90a", "gfx942", None),
        ("gfx1031", "gfx1100", None),
    ],
)
def test_only_safe_overrides_that_would_help_are_suggested(put, device, targets, value):
    commands = check(put(f.hip_library(targets)), device)["no-code-for-device"]["fixes"][0][
        "commands"
    ]
    assert [each for each in commands if "HSA" in each] == (
        [f"export HSA_OVERRIDE_GFX_VERSION={value}"] if value else []
    )
    dll = put(f.pe([(".hip_fatbin", f.bundle(*targets.split()))]), "k.dll")
    assert "HSA" not in check(dll, device).fixes("no-code-for-device")


def test_an_override_names_its_node_where_cards_differ(put, root):
    root.amd(1, 3).amd(2, 4, 100301, 0x73DF)
    library = put(f.hip_library("gfx1100 gfx1030"))

    def answers(env=None):
        return [
            Answer(each) for each in run_json("check", library, "--on", root, env=env)["results"]
        ]

    assert answers()[1]["no-code-for-device"]["fixes"][0]["commands"] == [
        "export HSA_OVERRIDE_GFX_VERSION_2=10.3.0"
    ]
    cured = answers({"HSA_OVERRIDE_GFX_VERSION_2": "10.3.0"})
    assert [answer.verdict for answer in cured] == ["runs", "runs"]
    assert cured[1]["override-applied"]["severity"] == "note"


def test_a_risky_override_and_a_needless_one(put, root):
    root.amd(1, 3, 110002, 0x7480)
    env = {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}
    risky = check(put(f.hip_library("gfx1100")), root, env=env)
    assert (risky.verdict, risky["override-risky"]["severity"]) == ("runs", "warning")
    needless = check(put(f.hip_library("gfx1100 gfx1102")), root, env=env)
    assert needless["override-applied"]["severity"] == "warning"
    assert "unset HSA_OVERRIDE_GFX_VERSION" in needless.fixes("override-applied")


@pytest.mark.parametrize(
    ("env", "value"),
    [
        ({}, "1,2"),
        ({"ROCR_VISIBLE_DEVICES": "2,0"}, "0"),
        ({"HIP_VISIBLE_DEVICES": "2,0,1"}, "2,1"),
    ],
)
def test_an_igpu_in_the_way_gets_the_exact_setting(put, root, env, value):
    root.amd(1, 2, 100306, 0x164E).amd(2, 3).amd(3, 4)
    library = put(f.hip_library("gfx1100"))
    igpu = Answer(run_json("check", library, "--on", root, env=env)["results"][0])
    assert igpu["igpu-not-covered"]["fixes"][0]["commands"] == [
        f"export HIP_VISIBLE_DEVICES={value}"
    ]
    after = run_json("check", library, "--on", root, env=env | {"HIP_VISIBLE_DEVICES": value})[
        "results"
    ]
    assert {result["verdict"] for result in after} == {"runs"}


def test_a_wrong_override_for_one_node_is_the_one_to_change(put, root):
    env = {"HSA_OVERRIDE_GFX_VERSION_1": "11.0.0"}
    answer = check(put(f.hip_library("gfx1030")), root.amd(1, 3, 100301, 0x73DF), env=env)
    fixes = answer.fixes("no-code-for-device")
    assert "export HSA_OVERRIDE_GFX_VERSION_1=10.3.0" in fixes
    assert 'PYTORCH_ROCM_ARCH="gfx1030;gfx1031"' in fixes
