"""What an engine and NVIDIA's toolkit do as a container starts; see docs/container-start.md."""

import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support import formats as f
from support.compilers import tool
from support.linked import link
from support.nvidia_nodes import SYSTEM, Node
from support.program import check, run, run_json
from support.started_images import COMPAT, Started, libcuda, program

GEFORCE = "rtx4090"
STUB = f.elf(soname="libcuda.so.1")
# The shape of the value in NVIDIA's images for CUDA 12.8.
REQUIREMENT = "cuda>=12.8 " + " ".join(
    f"brand={brand},driver>={branch},driver<{branch + 1}"
    for branch in (470, 535, 550, 560, 565)
    for brand in ("unknown", "grid", "tesla", "nvidia", "quadro", "quadrortx", "nvidiartx")
)
COMPAT_12_8 = libcuda("570.124.06", ("12.8", [470, 535, 550, 560, 565, 570]))
COMPAT_13_2 = libcuda("595.45.04", ("13.2", [535, 570, 580, 590, 595]))
CUDA_13 = program(toolkit=130)


@pytest.fixture
def image(tmp_path):
    return lambda *files, **env: Started(tmp_path, *files, **env)


def outcome(answer):
    return answer.verdict, [each["code"] for each in answer.findings if each["effect"] != "none"]


RUNS = ("runs", [])
REFUSED = ("unknown", ["refused-at-start"])


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        (f"{GEFORCE}@570.86.10", RUNS),
        (f"{GEFORCE}@535.104.05", REFUSED),
        (f"{GEFORCE}@cuda12.2", REFUSED),
        ("h100@535.104.05", RUNS),
        ("h100@535", RUNS),
        ("h100@cuda12.4", RUNS),
        ("h100@545.23.08", REFUSED),
        ("rtx 6000 ada@550.54.15", RUNS),
        ("sm_90@535.104.05", RUNS),  # sold only for data centres
        ("sm_89@535.104.05", REFUSED),  # which may be a GeForce
    ],
)
def test_the_requirement_of_nvidias_images(image, machine, expected):
    answer = image(NVIDIA_REQUIRE_CUDA=REQUIREMENT).check(machine)
    assert outcome(answer) == expected
    if expected == REFUSED:
        message = answer["refused-at-start"]["message"]
        assert "cuda>=12.8" in message
        assert "not with CDI" in message
        assert ("may refuse" in message) == machine.startswith("sm_")


@pytest.mark.parametrize(
    ("env", "is_refused"),
    [
        ({"CUDA_VERSION": "12.4.1"}, False),
        ({"CUDA_VERSION": "12.5.0"}, True),
        ({"CUDA_VERSION": "cu121"}, True),
        ({"CUDA_VERSION": "12.8.1", "NVIDIA_REQUIRE_CUDA": "cuda>=9.0"}, False),
        ({"CUDA_VERSION": "12.8.1", "NVIDIA_REQUIRE_CUDA": ""}, True),
        ({"CUDA_VERSION": "12.8.1", "NVIDIA_DISABLE_REQUIRE": "true"}, False),
        ({"CUDA_VERSION": "12.8.1", "NVIDIA_DISABLE_REQUIRE": "yes"}, True),
        ({"NVIDIA_REQUIRE_JETPACK_HOST_MOUNTS": "base-only"}, False),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=12.0", "NVIDIA_REQUIRE_ARCH": "arch<9.0"}, True),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=12.10"}, True),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>12.4"}, True),
        ({"NVIDIA_REQUIRE_CUDA": "cuda=12.4.0,driver<=550.54.15,arch!=8.9"}, False),
        ({"NVIDIA_REQUIRE_CUDA": "driver>550.54.15  Brand!=GeForce,,"}, False),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=12.0 nonsense"}, False),
        ({"NVIDIA_REQUIRE_CUDA": "nonsense cuda>=12.0"}, True),
        ({"NVIDIA_REQUIRE_CUDA": "cuda==12.4"}, True),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>="}, True),
        ({"NVIDIA_DRIVER_CAPABILITIES": "compute,utilty"}, True),
    ],
    ids=str,
)
def test_requirements_are_read_as_the_toolkit_reads_them(image, env, is_refused):
    started = image(**env)
    assert outcome(started.check("h100@550.54.15")) == (REFUSED if is_refused else RUNS)
    if is_refused:
        started.assert_cured("h100@550.54.15", "refused-at-start")


def test_a_machine_without_a_driver_gets_the_least_one_and_no_alarm(image):
    started = image(COMPAT_12_8, NVIDIA_REQUIRE_CUDA=REQUIREMENT)
    for gpu, least, older in (
        (GEFORCE, "570.124.06", "570.86.10"),
        ("h100", "560.28.03", "555.42.02"),
    ):
        answer = started.check(gpu)
        assert (outcome(answer), answer.result["least_driver"]) == (RUNS, least)
        assert any(least in finding["message"] for finding in answer.findings)
        assert outcome(started.check(f"{gpu}@{least}")) == RUNS
        answer = started.check(f"{gpu}@{older}")
        assert answer.verdict == "unknown"
        assert f"Install driver {least} or newer" in answer.fixes(answer.codes[0])


def test_a_requirement_that_no_driver_of_the_gpu_meets(image):
    assert outcome(image(NVIDIA_REQUIRE_ARCH="arch>=9.0").check(GEFORCE)) == REFUSED
    assert outcome(image(NVIDIA_REQUIRE_CUDA="cuda>=13.1").check("v100")) == REFUSED


def test_nvml_tells_the_brand(image, tmp_path):
    started = image(NVIDIA_REQUIRE_CUDA=REQUIREMENT)
    for brand, expected in ((13, RUNS), (5, REFUSED)):
        node = Node("t400", "535.104.05", "12.2").change("nvml", brand=brand)
        assert outcome(started.check(node.save(tmp_path / "node.json"))) == expected


def test_a_jetson_has_one_mode(image):
    started = image(program("sm_87", machine=183), cpu="arm64", NVIDIA_REQUIRE_CUDA=REQUIREMENT)
    assert outcome(started.check("sm_87@cuda12.6")) == ("fails", ["refused-at-start"])
    assert outcome(started.check("sm_87@cuda12.8")) == RUNS


def test_a_geforce_fails_in_both_modes_and_one_fix_cures_both(image):
    started = image(COMPAT_12_8, NVIDIA_REQUIRE_CUDA=REQUIREMENT)
    answer = started.check(f"{GEFORCE}@535.104.05")
    assert outcome(answer) == ("fails", ["refused-at-start", "compat-library"])
    assert answer["compat-library"]["message"].endswith("error 804")
    assert answer["compat-library"]["file"] == f"{COMPAT}/libcuda.so.570.124.06"
    for code in ("refused-at-start", "compat-library"):
        started.assert_cured(f"{GEFORCE}@535.104.05", code)


def test_turning_the_check_off_must_not_lead_to_error_803(image):
    started = image(COMPAT_12_8, NVIDIA_REQUIRE_CUDA=REQUIREMENT)
    assert outcome(started.check("h100@545.23.08")) == REFUSED
    started.assert_cured("h100@545.23.08", "refused-at-start")
    unchecked = image(COMPAT_12_8, NVIDIA_REQUIRE_CUDA=REQUIREMENT, NVIDIA_DISABLE_REQUIRE="1")
    answer = unchecked.check("h100@545.23.08")
    assert outcome(answer) == ("unknown", ["compat-library"])
    assert "error 803" in answer["compat-library"]["message"]


def test_turning_the_check_off_is_not_offered_where_the_driver_is_too_old(image):
    answer = image(CUDA_13, CUDA_VERSION="13.0.1").check(f"{GEFORCE}@570.86.10")
    assert outcome(answer) == ("fails", ["driver-too-old", "refused-at-start"])
    assert "DISABLE" not in answer.fixes("refused-at-start")
    assert "580.65.06" in answer.fixes("refused-at-start")


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ("h100@535.104.05", RUNS),
        ("h100@550.54.15", ("fails", ["driver-too-old", "compat-library"])),
        (f"{GEFORCE}@535.104.05", ("fails", ["driver-too-old", "compat-library"])),
        ("sm_89@535.104.05", ("unknown", ["compat-library"])),
        (f"{GEFORCE}@610.43.02", RUNS),
    ],
)
def test_the_toolkit_turns_on_a_newer_compat(image, machine, expected):
    answer = image(CUDA_13, COMPAT_13_2).check(machine)
    assert outcome(answer) == expected
    assert ("forward-compatibility" in answer.codes) == (machine == "h100@535.104.05")


def test_an_old_compat_has_no_note(image):
    exception = (
        "cuda>=12.1 brand=geforce,driver>=525,driver<526 brand!=geforce,driver>=525,driver<526"
    )
    started = image(libcuda("530.30.02"), NVIDIA_REQUIRE_CUDA=exception)
    assert outcome(started.check(f"{GEFORCE}@525.147.05")) == ("fails", ["compat-library"])
    assert outcome(started.check("h100@525.147.05")) == RUNS
    assert outcome(image(libcuda("530.30.02")).check("h100@525.147.05"))[0] == "unknown"


def test_the_toolkit_leaves_two_compats_alone_and_the_fix_uses_one(image):
    started = image(CUDA_13, libcuda("570.124.06"), COMPAT_13_2)
    assert outcome(started.check("h100@535.104.05")) == ("fails", ["driver-too-old"])
    started.assert_cured("h100@535.104.05", "driver-too-old")


def test_the_drivers_folder_on_the_library_path_beats_the_toolkits_compat(image):
    started = image(COMPAT_12_8, LD_LIBRARY_PATH=f"{SYSTEM}:{COMPAT}")
    assert outcome(started.check(f"{GEFORCE}@535.104.05")) == RUNS


LISTED = {"/etc/ld.so.conf.d/00-cuda-compat.conf": f"{COMPAT}/\n"}
LISTED_LAST = {"/etc/ld.so.conf.d/zz-compat.conf": f"{COMPAT}\n"}
STUBS = "/usr/local/cuda/lib64/stubs"


@pytest.mark.parametrize(
    ("files", "path", "verdict", "code"),
    [
        (COMPAT_12_8, f"/opt/lib:{COMPAT}", "fails", "compat-library"),
        (COMPAT_12_8 | LISTED, "", "unknown", "compat-library"),
        (COMPAT_12_8 | LISTED, COMPAT, "fails", "compat-library"),
        (COMPAT_12_8 | LISTED_LAST, "", "runs", None),
        ({f"{STUBS}/libcuda.so.1": STUB}, STUBS, "fails", "stub-library"),
        ({f"{STUBS}/libcuda.so": STUB}, STUBS, "runs", None),
        (
            {f"{STUBS}/libcuda.so": STUB, "/etc/ld.so.conf.d/a.conf": STUBS},
            "",
            "unknown",
            "stub-library",
        ),
        ({f"{SYSTEM}/libcuda.so.1": STUB}, "", "unknown", "stub-library"),
        (libcuda("535.54.03", folder=SYSTEM), "", "runs", None),
        (libcuda("590.44.01", folder=SYSTEM), "", "fails", "bundled-driver"),
        ({f"{SYSTEM}/libcuda.so.590.44.01": b""}, "", "runs", None),
    ],
)
def test_a_libcuda_that_shadows_the_hosts(image, files, path, verdict, code):
    started = image(files, LD_LIBRARY_PATH=path)
    assert outcome(started.check(f"{GEFORCE}@580.65.06")) == (verdict, [code] if code else [])
    if code:
        started.assert_cured(f"{GEFORCE}@580.65.06", code)


def test_a_compat_on_the_path_is_a_warning_where_no_driver_is_named(image):
    answer = image(COMPAT_12_8, LD_LIBRARY_PATH=COMPAT).check("h100")
    assert (answer.verdict, answer["compat-library"]["severity"]) == ("runs", "warning")


def test_the_script_of_nvidias_framework_images_uses_compat_only_where_it_works(image):
    files = libcuda("595.45.04", ("13.2", [535]), f"{COMPAT}/lib.real")
    started = image(CUDA_13, files, _CUDA_COMPAT_PATH=COMPAT, LD_LIBRARY_PATH=f"{COMPAT}/lib")
    assert outcome(started.check("h100@535.104.05")) == RUNS
    assert outcome(started.check(f"{GEFORCE}@580.65.06")) == RUNS
    assert outcome(started.check(f"{GEFORCE}@535.104.05")) == ("fails", ["driver-too-old"])


@pytest.mark.parametrize("value", ["", "all", "utility, compute", "video", "graphics,utility"])
def test_capabilities(image, value):
    started = image(NVIDIA_DRIVER_CAPABILITIES=value)
    if "graphics" not in value:
        assert outcome(started.check("h100")) == RUNS
        return
    assert outcome(started.check("h100")) == ("unknown", ["driver-not-mounted"])
    started.assert_cured("h100", "driver-not-mounted")


def test_a_vulkan_program_needs_neither_cuda_nor_level_zero(image):
    files = program("", needed=["libvulkan.so.1"]) | COMPAT_12_8
    started = image(files, NVIDIA_DRIVER_CAPABILITIES="graphics")
    for machine in (f"{GEFORCE}@535.104.05", "bmg"):
        assert outcome(started.check(machine)) == ("unknown", ["unjudged-api"])


def test_the_hosts_own_search_path_and_variables_stay_outside(image, put, tmp_path):
    stubbed = Node().library("cuda", path=f"{STUBS}/libcuda.so.1").fails(34)
    for node in (stubbed, Node().variables(CUDA_VISIBLE_DEVICES="")):
        snapshot = node.save(tmp_path / "node.json")
        assert check(put(f.cuda_library("sm_90")), snapshot).verdict == "fails"
        assert outcome(image().check(snapshot)) == RUNS
        assert run("check", image().path, "--on", snapshot).returncode == 0
        assert run_json("check", image().path, "--on", snapshot)["findings"] == []


def test_the_hosts_compat_stays_outside_and_its_broken_driver_does_not(image, put, tmp_path):
    lifted = (
        Node("h100", "535.104.05", "12.2").compat("595.45.04", "13.2").save(tmp_path / "a.json")
    )
    assert check(put(f.cuda_library("sm_90", toolkit=130)), lifted).verdict == "runs"
    assert outcome(image(CUDA_13).check(lifted)) == ("fails", ["driver-too-old"])
    not_ready = Node().fails(802).save(tmp_path / "b.json")
    assert outcome(image().check(not_ready)) == ("fails", ["driver-not-ready"])


def test_the_images_own_selection(image):
    assert outcome(image(CUDA_VISIBLE_DEVICES="").check("h100")) == (
        "fails",
        ["hidden-by-variable"],
    )
    assert outcome(image(CUDA_VISIBLE_DEVICES="1").check("h100")) == RUNS


HIP = "libamdhip64.so.6"
FOR_AMD = program("", [(".hip_fatbin", f.bundle("gfx1030"))], needed=[HIP])
ROCM = {f"{SYSTEM}/{HIP}.2.60204": f.elf(soname=HIP), f"{SYSTEM}/{HIP}": Path(f"{HIP}.2.60204")}


def test_rocm_must_be_in_the_image(image):
    assert "runtime-not-in-image" in outcome(image(FOR_AMD).check("gfx1030@rocm6.2"))[1]
    assert outcome(image(FOR_AMD, ROCM).check("gfx1030@rocm3.0")) == RUNS


def test_the_images_own_override(image):
    assert image(FOR_AMD, ROCM).check("gfx1031").verdict == "fails"
    answer = image(FOR_AMD, ROCM, HSA_OVERRIDE_GFX_VERSION="10.3.0").check("gfx1031")
    assert (answer.verdict, "override-applied" in answer.codes) == ("runs", True)
    answer = image(FOR_AMD, ROCM, HSA_OVERRIDE_GFX_VERSION="gfx1030").check("gfx1030")
    assert outcome(answer) == ("fails", ["override-malformed"])


@pytest.mark.parametrize(
    ("paths", "verdict"),
    [
        ([], "fails"),
        ([f"{SYSTEM}/libze_loader.so.1"], "fails"),
        ([f"{SYSTEM}/intel-opencl/libigdrcl.so"], "unknown"),
        ([f"{SYSTEM}/libze_loader.so.1", "/usr/local/lib/libze_intel_gpu.so.1"], "jit"),
        (["/opt/conda/lib/libze_loader.so.1", "/opt/conda/lib/libze_intel_gpu.so.1"], "jit"),
    ],
)
def test_level_zero_must_be_in_the_image(image, paths, verdict):
    files = dict.fromkeys(paths, f.elf())
    answer = image(program("", f.sycl_sections([f.spirv()])), files).check("bmg")
    assert (answer.verdict, "runtime-not-in-image" in answer.codes) == (verdict, verdict != "jit")


def test_only_nvidias_toolkit_runs_ldconfig(image):
    files = {"/opt/k/libk.so.1.0": f.elf(soname="libk.so.1"), "/etc/ld.so.conf.d/k.conf": "/opt/k"}
    both = program("sm_90", [(".hip_fatbin", f.bundle("gfx1030"))], needed=["libk.so.1"])
    started = image(both, files)
    assert outcome(started.check("h100")) == RUNS
    assert outcome(started.check("gfx1030")) == ("fails", ["missing-library"])


TARGETS = ["sm_50", "sm_60", "sm_70", "sm_80", "sm_90", "sm_100", "sm_120"]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    return {
        each: link(folder / "libk.so.1", targets=each, flags=["-nostdlib"]).read_bytes()
        for each in TARGETS
    }


def random_libraries(generator, copies):
    """Copies of one library, each for a GPU of its own, and a configuration that lists some."""
    folders = ["/opt/a", "/opt/b", "/opt/c", "/usr/local/lib"]
    names = ["libk.so.1", "libk.so.1.2", "libk.so.1.10", "libk.so.1.9.3", "libz.so", "k.so.1"]
    places = generator.sample([f"{a}/{b}" for a in folders for b in names], len(TARGETS))
    files = {place: copies[target] for place, target in zip(places, TARGETS, strict=True)}
    for place in generator.sample(places, 2):
        files.setdefault(str(Path(place).with_name("libk.so.1")), Path(Path(place).name))
    files["/opt/link"] = Path(generator.choice(folders))
    forms = ["{}", "  {}/  # why", "# {}", "{}\r", "include /etc/more/*/*.conf"]
    for name in (
        "ld.so.conf.d/B.conf",
        "ld.so.conf.d/a.conf",
        "ld.so.conf.d/0.txt",
        "more/ld.so.conf.d/x.conf",
    ):
        usable = forms[:-1] if name.startswith("more") else forms
        chosen = generator.sample([*folders, "/opt/link", "/absent"], 2)
        files[f"/etc/{name}"] = "\n".join(generator.choice(usable).format(each) for each in chosen)
    return files, dict(zip(places, TARGETS, strict=True))


@pytest.mark.parametrize("seed", range(25))
def test_the_new_cache_is_the_one_that_ldconfig_makes(image, copies, tmp_path, seed):
    files, targets = random_libraries(random.Random(seed), copies)
    started = image(program("", needed=["libk.so.1"]), files)
    tree = started.unpack(tmp_path / "tree")
    ldconfig = tool("/sbin/ldconfig")
    subprocess.run([ldconfig, "-r", tree], check=True, capture_output=True)
    listing = subprocess.check_output([ldconfig, "-p", "-C", tree / "etc/ld.so.cache"], text=True)
    paths = re.findall(r"^\s*libk\.so\.1 .* => (.*)$", listing, re.MULTILINE)
    expected = []
    if paths:
        path = paths[0].replace("/opt/link", str(files["/opt/link"]))
        expected = [targets[f"/{(tree / path[1:]).resolve().relative_to(tree.resolve())}"]]
    results = run_json("check", started.path, "--on", ",".join(TARGETS))["results"]
    assert [each["machine"] for each in results if each["verdict"] == "runs"] == expected


def test_a_configuration_that_includes_itself_or_never_ends(image):
    looped = {"/etc/ld.so.conf.d/a.conf": "include /etc/ld.so.conf\ninclude *.conf\n"}
    assert outcome(image(looped).check("h100")) == RUNS
    done = run("check", image({"/etc/ld.so.conf": "/opt\n" * 2000}).path, "--on", "h100")
    assert done.returncode == 2
    assert "limit of 1000 folders" in done.stderr


def test_a_folders_name_stays_text_in_a_fix(image):
    folder = "/opt/$(touch x) 'a"
    files = libcuda("535.54.03", folder=folder) | {"/etc/ld.so.conf.d/a.conf": f"{folder}\n/opt\n"}
    answer = image(files).check("h100@580.65.06")
    (command,) = answer["bundled-driver"]["fixes"][0]["commands"]
    assert f"{folder}/libcuda.so.1" in shlex.split(command)


def test_apptainer_checks_nothing_and_turns_on_no_compat(image):
    env = {"NVIDIA_REQUIRE_CUDA": REQUIREMENT, "NVIDIA_DRIVER_CAPABILITIES": "utility"}
    old_geforce = f"{GEFORCE}@535.104.05"
    assert outcome(check(image(COMPAT_12_8, LISTED, **env).sif(), old_geforce)) == RUNS
    on_path = image(COMPAT_12_8, LD_LIBRARY_PATH=COMPAT, **env).sif()
    assert outcome(check(on_path, old_geforce)) == ("fails", ["compat-library"])
    answer = check(image(CUDA_13, COMPAT_13_2).sif(), "h100@535.104.05")
    assert outcome(answer) == ("fails", ["driver-too-old"])
    assert COMPAT in answer["driver-too-old"]["fixes"][0]["commands"][0]
    assert check(image(FOR_AMD).sif(), "gfx1030").verdict == "unknown"
