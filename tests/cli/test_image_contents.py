"""What in an image decides its verdict, and how a finding leads back to its Dockerfile."""

import pytest

from support import formats as f
from support.environments import Environment
from support.images import Image, Program, layer_tar
from support.linked import link
from support.program import Answer, check, run, run_json

CUDA = "usr/local/cuda"
SYSTEM = {
    "etc/os-release": b"ID=debian\n",
    "etc/debian_version": b"12\n",
    "usr/lib/x86_64-linux-gnu/libc.so.6": f.elf(soname="libc.so.6"),
    "bin/sh": f.elf(type=2),
}
TOOLKIT = {
    f"{CUDA}/lib64/libcublas.so.12": f.cuda_library("sm_80 sm_90", soname="libcublas.so.12"),
    f"{CUDA}/samples/bin/vectorAdd": f.elf([(".nv_fatbin", f.fatbin("sm_50"))], type=2),
    f"{CUDA}/lib64/libnppc.so.12": f.cuda_library("sm_80", soname="libnppc.so.12"),
}


def program(targets, needed=()):
    return f.elf([(".nv_fatbin", f.fatbin(*targets.split()))], needed, type=2)


@pytest.fixture
def judge(tmp_path_factory):
    def checked(*layers, on="sm_90", flags=(), **settings):
        layout = Image(SYSTEM, *layers, **settings).layout(tmp_path_factory.mktemp("image"))
        document = run_json("check", layout, "--on", on, *flags)
        answer = Answer(*document["results"])
        answer.judged, answer.layout = document["images"][0]["judged"], layout
        return answer

    return checked


@pytest.fixture
def python(tmp_path_factory):
    """A layer with an environment at `prefix`, whose torch has code for `targets`."""

    def layer(prefix, targets, kind="venv"):
        root = tmp_path_factory.mktemp("layer")
        environment = Environment(root / prefix, kind)
        environment.torch("2.8.0+cu124", f.cuda_library(targets), cuda="12.4")
        return root

    return layer


def test_a_toolkit_and_its_samples_do_not_decide(judge):
    for command in ([], ["/app/server"]):
        answer = judge(TOOLKIT, {"app/server": program("sm_90")}, command=command)
        assert (answer.verdict, answer.judged) == ("runs", ["/app/server"])


def test_an_image_with_nothing_else_is_judged_by_its_toolkit(judge):
    answer = judge(TOOLKIT, on="sm_80", command=["/bin/sh"])
    assert answer.verdict == "runs"
    assert answer["image-part"]["subject"] == "toolkit"


def test_a_program_without_gpu_code_on_a_toolkit_is_cpu_only(judge):
    answer = judge(TOOLKIT, {"app/server": f.elf(type=2)}, command=["/app/server"])
    assert answer.verdict == "cpu-only"


def test_an_image_without_gpu_code_is_cpu_only(judge):
    assert judge().verdict == "cpu-only"


@pytest.mark.parametrize(
    "settings",
    [
        {"command": ["/opt/new/server"]},
        {"Cmd": ["server"], "env": {"PATH": "/opt/new:/bin"}},
        {"command": ["./server"], "WorkingDir": "/opt/new"},
        {"command": ["/bin/sh", "-c", "cd /opt/new && exec ./server --port 80"]},
        {"command": ["/start.sh"], "env": {"APP": "/opt/new"}},
        {"command": ["/bin/sh", "--"], "Cmd": ["/link"]},
    ],
    ids=str,
)
def test_the_command_says_which_program_counts(judge, settings):
    layer = {
        "opt/new/server": program("sm_90"),
        "opt/old/server": program("sm_50"),
        "start.sh": Program(b'#!/bin/sh\n# was /opt/old/server\nexec "${APP}/server" "$@"\n'),
        "link": "opt/new/server",
    }
    answer = judge(layer, **settings)
    assert (answer.verdict, answer.judged) == ("runs", ["/opt/new/server"])
    assert judge(layer).verdict == "fails"


@pytest.mark.parametrize(
    "settings",
    [
        {"command": ["/opt/new/bin/python", "serve.py"]},
        {"command": ["python"], "env": {"PATH": "/opt/new/bin:/opt/old/bin"}},
        {"command": ["/bin/sh"], "env": {"VIRTUAL_ENV": "/opt/new"}},
        {"command": ["/bin/sh"], "env": {"PATH": "/opt/new/bin:/bin"}},
        {"command": ["/serve"]},
        {"command": ["/path.sh"], "Cmd": ["python", "a.py"], "env": {"PATH": "/opt/old/bin"}},
        {"command": ["/bin/sh", "-c", "V=${V:-/opt/new}; exec $V/bin/python"]},
        {
            "command": ["/bin/sh", "-c", ". /opt/new/bin/activate && python serve.py"],
            "env": {"PATH": "/opt/old/bin:/bin"},
        },
    ],
    ids=str,
)
def test_the_command_and_the_variables_say_which_environment_counts(judge, python, settings):
    script = {"serve": Program(b"#!/opt/new/bin/python\nimport torch\n")}
    script["path.sh"] = Program(b'#!/bin/sh\nexport PATH=/opt/new/bin:$PATH\nexec "$@"\n')
    answer = judge(python("opt/old", "sm_50"), python("opt/new", "sm_90"), script, **settings)
    assert (answer.verdict, answer.judged) == ("runs", ["/opt/new"])
    assert answer["image-part"]["subject"] == "/opt/old"


def test_conda_run_names_an_environment(judge, python):
    layers = [python("opt/conda", "sm_50", "conda"), python("opt/conda/envs/ml", "sm_90", "conda")]
    env = {"PATH": "/opt/conda/bin:/bin"}
    layers.append({"opt/conda/bin/conda": Program(b"#!/opt/conda/bin/python\n")})
    answer = judge(*layers, command=["conda", "run", "-n", "ml", "python", "serve.py"], env=env)
    assert (answer.verdict, answer.judged) == ("runs", ["/opt/conda/envs/ml"])


@pytest.mark.parametrize(
    "prefix",
    [
        "srv/app/.venv",
        "var/www/venv",
        "root/.cache/pypoetry/virtualenvs/app-py3.11",
        "root/.local/share/virtualenvs/app",
    ],
)
def test_an_environment_that_nothing_leads_to_is_found(judge, python, prefix):
    layers = [python(prefix, "sm_80"), python("root/.cache/uv/builds-v0/a", "sm_50")]
    answer = judge(*layers, command=["/bin/sh"])
    assert (answer.verdict, answer.judged) == ("fails", [f"/{prefix}"])
    assert answer["no-code-for-device"]["layer"]["number"] == 2


def test_packages_can_be_chosen(judge, python):
    answer = judge(python("opt/env", "sm_90"), flags=["--package", "torch"])
    assert answer.verdict == "runs"
    done = run("check", answer.layout, "--package", "jax")
    assert (done.returncode, "no Python environment in it has jax" in done.stderr) == (2, True)


def test_the_hosts_libraries_and_variables_are_not_lent(judge, tmp_path):
    link(tmp_path / "libdep.so.1")
    answer = judge({"app/server": program("sm_90", ["libdep.so.1", "libz.so.1"])})
    findings = check(answer.layout, "sm_90", env={"LD_LIBRARY_PATH": str(tmp_path)}).findings
    missing = {each["subject"] for each in findings if each["code"] == "missing-library"}
    assert missing == {"libdep.so.1", "libz.so.1"}


def test_the_drivers_libraries_are_mounted(judge):
    layer = {"app/server": program("sm_90", ["libcuda.so.1", "libnvidia-ml.so.1"])}
    assert judge(layer, on="h100@570.86.10").verdict == "runs"


OFF_PATH = {"app/server": program("sm_90", ["libcublas.so.12"])}


def test_the_images_own_search_path_counts(judge):
    assert judge(TOOLKIT, OFF_PATH, env={"LD_LIBRARY_PATH": f"/{CUDA}/lib64"}).verdict == "runs"
    listed = {"etc/ld.so.conf": f"/{CUDA}/lib64\n".encode()}
    assert judge(TOOLKIT, OFF_PATH, listed).verdict == "runs"


def test_only_nvidias_toolkit_renews_the_loaders_cache(tmp_path):
    both = [(".nv_fatbin", f.fatbin("sm_90")), (".hip_fatbin", f.bundle("gfx90a"))]
    layer = {
        "app/server": f.elf(both, ["libdep.so.1"], type=2),
        "opt/lib/libdep.so.1": f.elf(soname="libdep.so.1"),
        "etc/ld.so.conf": b"/opt/lib\n",
    }
    layout = Image(SYSTEM, layer, command=["/app/server"]).layout(tmp_path)
    results = run_json("check", layout, "--on", "sm_90,gfx90a")["results"]
    lacks = [any(one["subject"] == "libdep.so.1" for one in each["findings"]) for each in results]
    assert lacks == [False, True]


def test_a_fix_is_a_line_for_the_dockerfile(judge):
    answer = judge(TOOLKIT, OFF_PATH, env={"LD_LIBRARY_PATH": "/opt/lib"})
    assert answer.verdict == "fails"
    line = f'ENV LD_LIBRARY_PATH="/{CUDA}/lib64:${{LD_LIBRARY_PATH}}"'
    assert answer["library-not-on-path"]["fixes"][0]["commands"] == [line]


def test_a_script_that_sets_the_search_path_gets_the_benefit_of_the_doubt(judge):
    script = b"#!/bin/sh\nexport LD_LIBRARY_PATH=$(find_cuda)\nexec /app/server\n"
    assert judge(TOOLKIT, OFF_PATH, {"go": Program(script)}, command=["/go"]).verdict == "unknown"


def test_a_finding_names_its_layer_and_step(judge):
    layers = [{"app/server": program("sm_90")}, {"app/server": program("sm_80")}, {"other": b""}]
    answer = judge(*layers)
    layer = answer["no-code-for-device"]["layer"]
    assert (layer["number"], layer["step"]) == (3, "RUN step 3")
    assert (answer.layout / "blobs" / layer["digest"].replace(":", "/")).exists()
    for machines in ("sm_90", "sm_90,sm_100,sm_80"):
        assert "layer 3, made by RUN step 3" in run("check", answer.layout, "--on", machines).stdout


def test_an_image_for_windows_is_not_read(tmp_path):
    layout = Image(layer_tar({"Files/a.dll": f.pe()}), os="windows").layout(tmp_path)
    done = run("check", layout, "--on", "sm_90")
    assert (done.returncode, "only those for Linux" in done.stderr) == (2, True)
