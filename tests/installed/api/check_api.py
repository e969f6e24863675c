"""The Python API. test_wheel.py runs this inside an environment that has the wheel."""

import json
import os
import pickle
import pprint
import subprocess
import sys
import textwrap
import warnings

import pytest

import willrun
from support import formats as f
from support import standins as s
from support.environments import Environment, rocblas
from support.images import Image
from support.program import environment, run_json
from support.roots import GIB


def fresh(script, env=None):
    """What a new interpreter prints, since discovery is cached in each."""
    command = [
        sys.executable,
        "-Werror",
        "-Wignore::DeprecationWarning",
        "-c",
        textwrap.dedent(script),
    ]
    done = subprocess.run(
        command, env=environment(env), capture_output=True, text=True, timeout=60, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def calls(folder):
    return (folder / "log").read_text().split().count("nvmlInit_v2")


@pytest.fixture
def logged(tmp_path, no_real_gpu):
    script = s.nvml([s.nvidia_gpu(1)]) | {"log": tmp_path / "log"}
    return s.install(tmp_path / "drivers", "nvml", script)


def test_the_import_does_nothing(logged, tmp_path):
    script = """
        import os, sys
        before = set(sys.modules)
        import willrun
        print(len(os.listdir("/proc/self/task")))
        print(*(name for name in set(sys.modules) - before if "willrun" not in name))
    """
    threads, *modules = fresh(script, logged)
    assert (threads, set(modules) - {"__future__", "atexit"}) == ("1", set())
    assert not (tmp_path / "log").exists()


def test_discovery_is_cached_until_it_is_refreshed(logged, tmp_path):
    script = """
        import os, pathlib, willrun
        from concurrent.futures import ThreadPoolExecutor
        print(*set(ThreadPoolExecutor(8).map(lambda _: willrun.devices()[0].arch, range(32))))
        willrun.devices()[0]["arch"] = "changed"
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        print(willrun.devices()[0].arch, len(willrun.compute_capabilities()))
        willrun.refresh()
        print(len(willrun.compute_capabilities()))
        print("libnvidia" in pathlib.Path("/proc/self/maps").read_text())
    """
    assert fresh(script, logged) == ["sm_90", "sm_90", "1", "0", "False"]
    assert calls(tmp_path) == 2


def test_free_memory_is_read_again(logged):
    script = """
        import os, pathlib, willrun
        script = pathlib.Path(os.environ["STANDIN"])
        print(willrun.devices()[0].memory.free >> 30)
        script.write_text(script.read_text().replace(f"free={79 << 30}", "free=0"))
        willrun.refresh(memory_only=True)
        print(willrun.devices()[0].memory.free)
    """
    assert fresh(script, logged) == ["79", "0"]


def test_a_fork_during_a_hung_discovery_which_leaves_the_gil_free(logged, tmp_path):
    s.write_script(tmp_path / "drivers", {"nvmlInit_v2": "hang", "log": tmp_path / "log"})
    script = f"""
        import os, threading, willrun
        thread = threading.Thread(target=willrun.devices)
        thread.start()
        while not os.path.exists("{tmp_path}/log"):
            pass
        print(thread.is_alive(), flush=True)
        if os.fork() == 0:
            del os.environ["LD_LIBRARY_PATH"]
            print(willrun.devices(), flush=True)
            os._exit(0)
        os.wait()
        print(willrun.machine().findings[0].code)
    """
    assert fresh(script, logged | {"WILLRUN_TIMEOUT": "3"}) == ["True", "[]", "library-hung"]


def test_reports_are_the_commands_json_with_attributes(put, root):
    library = put(f.cuda_library("sm_80"), os.fsdecode(b"lib\xff.so"))
    root.nvidia(1, "1b06").amd(1, 3)
    assert willrun.devices(root) == run_json("devices", "--on", root)["devices"]
    assert willrun.inspect(library).files[0].images[0].target == "sm_80"
    report = willrun.check(library, on=[root, "a100"])
    assert [result.verdict for result in report.results] == ["fails", "fails", "runs"]
    assert report.verdict == "fails"
    assert report.results[0].findings[0].fixes[0].text in str(report)
    assert pickle.loads(pickle.dumps(report)).results[2].device.features.bf16 is True
    assert willrun.pick([put(f.elf(), "cpu.so"), library], on="a100") == str(library)
    assert willrun.pick([library], on="t4") is None
    assert willrun.check(on="a100").results[0].path == sys.executable


def test_an_image(put, monkeypatch):
    monkeypatch.setenv("WILLRUN_CACHE_MB", "0")
    image = put(Image({"a": b""}, {"app/libk.so": f.cuda_library("sm_80")}).saved(), "image.tar")
    report = willrun.check(image, on="t4")
    assert (report.verdict, report.images[0].judged) == ("fails", ["/app/libk.so"])
    assert report.results[0].findings[0].layer.step == "RUN step 2"
    assert willrun.inspect(image).files[0].path == "/app/libk.so"
    assert willrun.pick([image], on="a100") == str(image)


@pytest.fixture
def mixed(venv):
    venv.install("good", "1", {"good.so": f.cuda_library("sm_80")})
    venv.install("also-good", "1", {"also.so": f.cuda_library("sm_80")})
    return venv.install("bad", "1", {"bad.so": f.cuda_library("sm_90")})


def test_a_check_of_some_packages(mixed):
    def judged(**choice):
        report = willrun.check(mixed, "a100", **choice)
        return report.ok, {package.name for package in report.results[0].packages}

    assert judged() == judged(packages=[], ignore=()) == (False, {"good", "also-good", "bad"})
    assert judged(packages="good") == (True, {"good"})
    assert judged(packages=iter(["good", "Also_Good"])) == (True, {"good", "also-good"})
    assert judged(packages="good,also-good") == (True, {"good", "also-good"})
    assert judged(ignore="bad") == (True, {"good", "also-good"})
    assert judged(ignore={"bad", "good"}) == (True, {"also-good"})
    with pytest.raises(willrun.Error, match="absent"):
        judged(packages="absent")


@pytest.mark.parametrize("keyword", ["packages", "ignore"])
def test_what_is_no_name_of_a_package(mixed, keyword):
    for wrong in (1, True, b"good", ["good", None], [["good"]], mixed.folder):
        with pytest.raises(TypeError, match=f"{keyword} takes a package's name or an iterable"):
            willrun.check(mixed, "a100", **{keyword: wrong})
    with pytest.raises(willrun.Error, match="expected the name of a package"):
        willrun.check(mixed, "a100", **{keyword: ""})


def test_every_field_has_its_annotation(put, root):
    def assert_annotated(value):
        if isinstance(value, list):
            for item in value:
                assert_annotated(item)
        elif isinstance(value, dict):
            names = {
                name
                for kind in type(value).__mro__
                for name in vars(kind).get("__annotations__", ())
            }
            assert names - {"_parts"} == set(value), type(value)
            for item in value.values():
                assert_annotated(item)

    library = put(f.cuda_library("sm_80"))
    assert_annotated(willrun.check(library, root.nvidia(1, "1b06")).results)
    assert_annotated(
        [
            willrun.inspect(library).files,
            willrun.rank([library], "a100").candidates,
            willrun.machine().host,
        ]
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: willrun.check("/no/such/\udcff", "h100"), "no such file"),
        (lambda: willrun.inspect("/no/such"), "no such file"),
        (lambda: willrun.pick(["/no/such"], "h100"), "no such file"),
        (lambda: willrun.devices("rtx 9999"), "rtx 9999"),
        (lambda: willrun.has("bf17", "h100"), "the features are"),
        (lambda: willrun.has("bf16", "t4,h100"), "one machine"),
        (lambda: willrun.unmet(arch=">=sm_x"), "neither an architecture"),
        (lambda: willrun.check([]), "empty"),
        (lambda: willrun.unmet(memory=-1), "cannot be -1"),
        (lambda: willrun.intel_generation_at_least("Xe9", on="h100"), "neither"),
        (lambda: willrun.runs("ampere!", "h100"), "not a target"),
    ],
)
def test_errors_are_one_family(call, cause):
    with pytest.raises(willrun.Error, match=cause):
        call()


def test_nvidia_questions(root):
    root.nvidia(1, "2330").nvidia(2, "1eb8").nvidia(3, "2330").pci(
        "0000:00:02.0", "8086:9a49", "i915"
    )
    assert willrun.compute_capabilities(root) == [(7, 5), (9, 0)]
    assert (
        willrun.highest_compute_capability(root),
        willrun.highest_compute_capability("mi300x"),
    ) == ((9, 0), None)
    assert (willrun.has_int8_mma(root), willrun.has_flash_attention(root)) == (True, False)
    assert (
        willrun.has_int8_mma("sm_61"),
        willrun.has("bf16", "sm_130"),
        willrun.warp_size(on=root),
    ) == (False, None, 32)


def test_amd_and_intel_questions(root, monkeypatch):
    root.amd(1, 3, 90010, 0x740F).amd(2, 4)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1,0")
    assert [(willrun.gfx_target(i, root), willrun.warp_size(i, root)) for i in range(3)] == [
        ("gfx1100", 32),
        ("gfx90a", 64),
        (None, None),
    ]
    assert willrun.intel_codename(on="Arc B580") == "bmg"
    newer = {
        on: willrun.intel_generation_at_least("Xe2", on=on)
        for on in ("a770", "pvc", "lnl", "ptl", "h100")
    }
    assert newer == {"a770": False, "pvc": False, "lnl": True, "ptl": True, "h100": False}


@pytest.mark.parametrize(
    ("bounds", "met", "unmet"),
    [
        (">=sm_80", "a100 h100 5090", "t4 mi300x"),
        (">8.0,<sm_100", "3090 h100", "a100 b200"),
        (">=sm_80,>=gfx90a", "a100 mi210 mi300x", "t4 mi100 b580 gfx90c gfx1100"),
        (">=RDNA2,<gfx1200", "gfx1030 gfx1100", "gfx942 gfx1201"),
        (">=gfx906", "mi50 mi210 gfx1100", "gfx900"),
        ("sm_80,sm_90", "a100 h100", "4090"),
        ("Ampere", "a100 3090", "4090"),
        (">=RDNA3", "gfx1100 gfx1201", "gfx1030 mi300x gfx1250"),
        ("Xe2 or later", "b580 ptl", "a770"),
        ("==gfx942", "mi300x", "gfx950"),
    ],
)
def test_bounds_on_the_architecture(bounds, met, unmet):
    assert [
        on for on in f"{met} {unmet}".split() if willrun.unmet(arch=bounds, on=on) is None
    ] == met.split()


@pytest.mark.parametrize(
    ("targets", "on", "verdict"),
    [
        ("8.0;8.6", "4090", "runs"),
        ("8.0;9.0", "5090", "fails"),
        ("8.0 9.0+PTX", "5090", "jit"),
        ("sm_90a,compute_90a", "b200", "fails"),
        ("90", "b200", "jit"),
        ("90-real", "b200", "fails"),
        ("gfx942;gfx11-generic", "gfx1102", "runs"),
        ("pvc,spir64", "b580", "jit"),
    ],
)
def test_the_rules_for_a_list_of_targets(targets, on, verdict):
    assert willrun.runs(targets, on) == verdict
    assert willrun.can_run(targets, on) is (verdict != "fails")
    assert willrun.can_run(targets, on, strict=True) is (verdict == "runs")


def test_can_run_says_no_where_it_is_not_sure_or_there_is_no_gpu(root):
    assert willrun.runs("sm_80", "sm_87") == "unknown"
    assert willrun.can_run(["sm_80"], "sm_87") is False
    assert willrun.can_run("sm_80", root.pci("0000:00:03.0", "1af4:1041", "virtio-pci")) is False


@pytest.mark.parametrize(
    "use",
    ["if {}: pass", "not {}", "{} and 1", "x = {} or 1", "assert {}", "[1 for _ in 'a' if {}]"],
)
def test_an_answer_that_is_misleadingly_true_warns_at_the_line_that_asked(put, use):
    names = {"willrun": willrun, "library": put(f.cuda_library("sm_90"))}
    for call, advice in [
        ("willrun.runs('9.0', 't4')", r"'fails'.*can_run\(\)"),
        ("willrun.runs('sm_80', on='sm_87')", r"'unknown'.*can_run\(\)"),
        ("willrun.check(library, 't4')", r"\.ok"),
    ]:
        with pytest.warns(RuntimeWarning, match=advice) as caught:
            exec(compile(use.format(call), "user.py", "exec"), names)
        assert [each.filename for each in caught] == ["user.py"]


def test_nothing_else_warns(put):
    library = put(f.cuda_library("sm_90"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert willrun.runs("9.0", "h100")
        assert willrun.runs("8.0+PTX", "h100")
        assert willrun.check(library, "h100")
        assert not willrun.can_run("9.0", "t4")
        if willrun.runs("9.0", "t4") != "runs":
            assert type(willrun.runs("9.0", "t4")) is str
        failed = willrun.check(library, "t4")
        assert json.loads(json.dumps(failed, indent=1)) == pickle.loads(pickle.dumps(failed))
        assert "fails" in pprint.pformat(failed)
        assert type(failed.verdict) is str
        failed.clear()
        assert not failed
    assert caught == []


@pytest.mark.parametrize(("action", "shown"), [("default", 1), ("error", 1), ("ignore", 0)])
def test_the_warning_is_shown_once_and_never_raised(action, shown):
    script = "import willrun\nfor _ in range(3): print(not willrun.runs('9.0', 't4'))"
    done = subprocess.run(
        [sys.executable, f"-W{action}", "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["False"] * 3
    assert done.stderr.count("<string>:2: RuntimeWarning: willrun.runs()") == shown


@pytest.mark.parametrize(
    ("built_with", "expected"),
    [
        ({"cuda": "12.8"}, "nvidia (12, 8) 128"),
        ({"hip": "7.13.26-ab"}, "amd (7, 13) 713"),
        ({}, "None None None"),
    ],
)
def test_what_torch_was_built_with(tmp_path, built_with, expected):
    site = (
        Environment(tmp_path / "env")
        .torch("2.9.0", more={"torch/__init__.py": "exit(9)"}, **built_with)
        .site
    )
    script = "import willrun as w\n"
    script += "print(w.torch_build().vendor, w.torch_toolkit(), w.torch_toolkit_suffix())"
    assert fresh(script, {"PYTHONPATH": str(site)}) == expected.split()
    assert willrun.torch_build() is None


def test_rocm_and_why_it_leaves_devices_out(put, root, monkeypatch):
    root.amd(1, 3).amd(2, 4, memory=2 * GIB).amd(3, 5, 100301, 0x73DF).amd(4, 6)
    assert willrun.rocm(on=root) is None
    for name, content in (rocblas("lib", "gfx1100") | {"lib/libhipblas.so.2": f.elf()}).items():
        put(content, f"root/opt/rocm-6.4.1/{name}")
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "0,1,2")
    rocm = willrun.rocm(min_memory=4 * GIB, on=root)
    assert (rocm.folder, rocm.version, rocm.targets) == (
        f"{root.folder}/opt/rocm-6.4.1/lib",
        "6.4.1",
        ["gfx1100"],
    )
    assert [device.id for device in rocm.devices] == ["amd:1"]
    assert {each.device.id: each.reason for each in rocm.left_out} == {
        "amd:2": "has 2048 MiB of memory, under 4096 MiB",
        "amd:3": "is gfx1031, for which this rocBLAS has no kernels",
        "amd:4": "is hidden by ROCR_VISIBLE_DEVICES",
    }


def test_an_igpu_keeps_its_index_and_never_stands_in_for_a_card(root, monkeypatch):
    root.amd(1, 2, 100306, 0x164E).amd(2, 3, 90010, 0x740F)
    assert [(willrun.gfx_target(i, root), willrun.warp_size(i, root)) for i in (0, 1)] == [
        ("gfx1036", 32),
        ("gfx90a", 64),
    ]
    assert willrun.runs(["gfx90a"], root) == "fails"
    assert "is gfx1036" in willrun.unmet(arch="gfx90a", on=root)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert (willrun.unmet(arch="gfx90a", memory=16e9, on=root), willrun.runs("gfx90a", root)) == (
        None,
        "runs",
    )
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    assert "hidden by HIP_VISIBLE_DEVICES" in willrun.unmet(on=root)


def test_ok_is_the_commands_exit_status(put, machine):
    library = put(f.cuda_library("ptx:sm_80"))
    assert [willrun.check(library, "h100", strict=strict).ok for strict in (False, True)] == [
        True,
        False,
    ]
    gpu = {"index": "0", "address": "0000:01:00.0", "target": "sm_90"}
    fleet = machine(cuda=[gpu], libraries=[{"name": "cuda", "path": "libcuda.so.1"}]).parent
    assert willrun.check(library, fleet).ok
    put("{", "fleet/bad.json")
    assert (willrun.check(library, fleet).ok, willrun.check(library, fleet).verdict) == (
        False,
        "unknown",
    )


def test_the_pytest_plugin(pytester, logged, tmp_path, monkeypatch):
    for name, value in logged.items():
        monkeypatch.setenv(name, value)
    pytester.makepyfile(
        """
        from pytest import mark
        def test_plain(): pass
        @mark.requires_gpu("bf16", arch=">=sm_80")
        def test_met(): pass
        @mark.requires_gpu("fp4")
        def test_feature(): pass
        @mark.requires_gpu(arch=">=sm_100")
        def test_arch(): pass
        @mark.requires_gpu(count=2)
        def test_count(): pass
        @mark.requires_gpu("bf61")
        def test_misspelt(): pass
        @mark.skip
        @mark.requires_gpu("bf61")
        def test_plain_skip(): pass
        """
    )
    pytester.runpytest_subprocess("--strict-markers", "-k", "test_plain").assert_outcomes(
        passed=1, skipped=1
    )
    assert not (tmp_path / "log").exists()
    result = pytester.runpytest_subprocess("-rs")
    result.assert_outcomes(passed=2, skipped=4, errors=1)
    result.stdout.fnmatch_lines(
        ["*plugin.py:5: *H100*lacks fp4", "*is sm_90, not >=sm_100", "*1 such GPU of the 2 needed"]
    )
    assert calls(tmp_path) == 1
