"""Builds of several files, and builds without kernels."""

import pytest

from support import formats as f
from support.program import PROGRAM, assert_verdicts, check, run

CPU = f.elf(needed=["libc.so.6"])
OLD = f.cuda_library("sm_61 sm_80", toolkit=118)
NEW = f.cuda_library("sm_80 sm_120", toolkit=130)
HIP = f.hip_library("gfx1100")


def wheel(put, members):
    return put(f.zip_of(members), "k.whl")


def test_every_library_must_serve(put):
    assert_verdicts(
        wheel(put, {"liba.so": OLD, "libb.so": NEW, "libc.so": CPU}),
        runs="sm_80",
        fails="sm_61 sm_120",
    )


@pytest.mark.parametrize(
    "names",
    [
        ["libk_cuda118.so", "libk_cuda130.so", "libk_rocm72.so", "libk_cpu.so"],
        ["lib/cuda_v11/libk.so", "lib/cuda_v13/libk.so", "lib/rocm/libk-hip.so", "lib/cpu/libk.so"],
        ["_C_sm61.abi3.so", "_C_sm_120a.abi3.so", "_C_gfx110x.abi3.so", "_C_cpu.abi3.so"],
        [
            "torch26-cu118-x86_64/k.so",
            "torch26-cu130-x86_64/k.so",
            "torch26-rocm6.3-x86_64/k.so",
            "torch26-cpu-x86_64/k.so",
        ],
    ],
)
def test_the_best_alternative_decides(put, names):
    path = wheel(put, dict(zip(names, [OLD, NEW, HIP, CPU], strict=True)))
    assert_verdicts(path, runs="sm_61 sm_80 sm_80@470 sm_120 gfx1100", fails="sm_90 gfx90a bmg")
    assert names[1].startswith(check(path, "sm_80")["alternative-chosen"]["file"])
    assert names[0].startswith(check(path, "sm_80@535")["alternative-chosen"]["file"])
    assert check(path, "sm_80").result["least_driver"] == "450.80.02"
    assert "580.65.06" in check(path, "sm_120@570").fixes("driver-too-old")


def test_a_token_inside_a_word_makes_no_alternative(put):
    assert_verdicts(wheel(put, {"libchip.so": OLD, "libccuda.so": NEW}), fails="sm_61")


def test_two_python_packages_are_no_alternatives(put):
    assert_verdicts(wheel(put, {"cuda/liba.so": OLD, "nvidia/libb.so": NEW}), fails="sm_61")


def test_a_cpu_half_is_no_alternative_to_its_cuda_half(put):
    halves = {"libtorch_cpu.so": f.elf(needed=["libcudart.so.13"]), "libtorch_cuda.so": NEW}
    assert_verdicts(wheel(put, halves), runs="sm_80", fails="sm_90")


def test_a_sibling_that_is_linked_must_serve_too(put):
    top = f.cuda_library("sm_80 sm_90", needed=["libk_sm80.so"])
    assert_verdicts(wheel(put, {"libk_sm90.so": top, "libk_sm80.so": OLD}), fails="sm_90")


def test_an_optional_part_gives_a_note(put):
    answer = check(
        wheel(put, {"libtorch_cuda.so": OLD, "libtorch_nvshmem.so": f.cuda_library("sm_90")}),
        "sm_80",
    )
    assert (answer.verdict, answer["no-code-for-device"]["severity"]) == ("runs", "note")
    assert check(put(f.cuda_library("sm_90"), "libtorch_nvshmem.so"), "sm_80").verdict == "fails"


def test_bare_files_of_one_kernel_go_together(put):
    members = {"a.sm_80.cubin": f.cubin(80), "a.sm_90.cubin": f.cubin(90), "a.ptx": f.ptx("sm_90")}
    assert_verdicts(wheel(put, members), runs="sm_80 sm_90", jit="sm_120", fails="sm_75")
    assert_verdicts(
        wheel(put, {**members, "b.sm_80.cubin": f.cubin(80)}), runs="sm_80", partial="sm_90"
    )
    assert_verdicts(wheel(put, {"libk.so": OLD, "tests/sample.cubin": f.cubin(90)}), runs="sm_80")


def test_another_vendors_code_fails(put):
    answer = check(
        wheel(put, {"libk.so": HIP, "libhelper.so": f.elf(needed=["libcuda.so.1"])}), "sm_80"
    )
    assert (answer.verdict, answer["wrong-vendor"]["message"]) == (
        "fails",
        "the build holds code only for AMD GPUs",
    )


def test_a_build_without_any_gpu_use_is_cpu_only(put):
    assert_verdicts(put(CPU), cpu_only="sm_80 gfx90a")
    assert_verdicts(wheel(put, {"k.py": b"print()"}), cpu_only="sm_80")


@pytest.mark.parametrize(
    "content",
    [f.elf(needed=["libcublas.so.12"]), f.cuda_library("sm_52", kernel=False)],
    ids=["links", "stub"],
)
def test_a_build_that_only_links_runs_unless_strict(put, content):
    path = put(content)
    assert_verdicts(path, runs="sm_80", fails="sm_80@470 gfx90a")
    assert "no-gpu-code" in check(path, "sm_80").codes
    assert run("check", path, "--on", "sm_80").returncode == 0
    assert run("check", path, "--on", "sm_80", "--strict").returncode == 1


@pytest.mark.parametrize(
    "content",
    [f.elf(needed=["libvulkan.so.1"]), f.pe(imports=["OpenCL.dll"]), f.spirv(capability=1)],
)
def test_other_apis_are_not_judged(put, content):
    answer = check(put(content), "gfx1100")
    assert (answer.verdict, answer.codes) == ("unknown", ["unjudged-api"])


def test_a_vulkan_alternative_leaves_a_failure_open(put):
    path = wheel(put, {"cuda_v13/libk.so": NEW, "vulkan/libk.so": f.elf(needed=["libvulkan.so.1"])})
    assert_verdicts(path, runs="sm_80", unknown="sm_61 gfx1100")
    assert "no-code-for-device" in check(path, "sm_61").codes


def test_a_module_for_other_gpus_is_no_failure(put):
    members = {
        "_C.so": OLD,
        "_fa3.so": f.cuda_library("sm_90a"),
        "_select.so": f.cuda_library("sm_100f"),
    }
    assert_verdicts(wheel(put, members), runs="sm_80", fails="sm_90")
    assert_verdicts(
        wheel(put, {"_fa3.so": members["_fa3.so"], "cpu.so": CPU}), runs="sm_90", fails="sm_80"
    )


def test_a_bundled_profiler_decides_nothing(put):
    path = wheel(put, {"libcompiler.so": CPU, "libcupti.so.13": NEW})
    assert_verdicts(path, unknown="sm_61 sm_80@535 gfx90a")


def test_a_stray_code_object_does_not_make_a_rocm_build(put):
    assert_verdicts(
        wheel(put, {"_C.so": OLD, "test.hsaco": f.code_object(0x41)}),
        runs="sm_80",
        unknown="gfx1100",
    )


def test_a_damaged_alternative_may_be_the_one_that_serves(put):
    path = wheel(put, {"libk_cuda118.so": OLD, "libk_cuda130.so": NEW[:-9]})
    assert_verdicts(path, unknown="sm_80 sm_120 gfx1100")


def test_a_static_cuda_runtime_is_a_gpu_library(put):
    answer = check(put(f.elf([(".rodata", b"cudaErrorInsufficientDriver\0")])), "sm_80")
    assert (answer.verdict, answer.codes) == ("runs", ["no-gpu-code"])


def test_a_program_that_only_speaks_of_cudas_errors_has_no_runtime(put):
    text = b"cudaErrorInsufficientDriver|cudaErrorNoDevice\0"
    assert check(put(f.elf([(".rodata", text)])), "gfx942").verdict == "cpu-only"
    assert check(PROGRAM, "gfx942").verdict == "cpu-only"


def test_missing_code_comes_before_an_old_driver(put):
    path = wheel(put, {"liba.so": f.elf(needed=["libcudart.so.13"]), "libb.so": NEW})
    assert check(path, "sm_61@535").codes[0] == "no-code-for-device"
    assert "Install driver" not in run("check", path, "--on", "sm_61@535").stdout


def test_the_rocm_major_comes_from_the_runtime_that_is_linked(put):
    path = put(f.hip_library("gfx942", needed=["libamdhip64.so.7"]))
    assert_verdicts(path, runs="gfx942 gfx942@rocm7.0", fails="gfx942@rocm5.7")
