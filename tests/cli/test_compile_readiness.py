"""What bare `willrun` says of torch.compile. The named tests are the field cases about graphs."""

import pytest

from support import formats as f
from support.environments import TORCH_28
from support.program import run, run_json

COMPILER = "backends/nvidia/compiler.py"


@pytest.fixture
def readiness(venv, put, tmp_path):
    for tool in ("g++", "gcc"):
        put("", f"tools/{tool}").chmod(0o755)
    put("", "base/include/python3.11/Python.h")
    put("", "base/lib/python3.11/os.py")
    with (venv.folder / "pyvenv.cfg").open("a") as settings:
        settings.write(f"home = {tmp_path}/base/bin\n")
    venv.torch("2.8.0+cu128", f.cuda_library(TORCH_28), cuda="12.8")

    def ask(machine, **variables):
        variables = {"VIRTUAL_ENV": str(venv.folder), "PATH": str(tmp_path / "tools"), **variables}
        rows = run_json("--on", machine, env=variables)["compile"]
        assert all(row["inductor"] == (not row["findings"]) for row in rows)
        ask.text = run("--on", machine, env=variables).stdout
        return [[finding["code"] for finding in row["findings"]] for row in rows]

    return ask


def ptxas(release):
    return b"\0" * 300_000 + f"Cuda compilation tools, release {release}, V{release}.93".encode()


def install_triton(venv, more=None):
    files = {"__init__.py": "", "backends/nvidia/bin/ptxas": ptxas("12.8"), **(more or {})}
    venv.install("triton", "3.5.0", {f"triton/{name}": each for name, each in files.items()})


def test_all_is_there(readiness, venv):
    install_triton(venv)
    assert readiness("h100") == [[], []]
    assert "torch.compile  has what it needs for cpu and nvidia:0" in readiness.text


def test_a_gpu_of_another_vendor_is_not_asked_about(readiness):
    assert readiness("mi300x") == [[]]


def test_no_compiler_and_no_triton(readiness, venv, tmp_path):
    assert readiness("h100", PATH="/nowhere") == [["no-compiler"], ["no-triton"]]
    assert "g++ is not on PATH" in readiness.text
    install_triton(venv)
    assert readiness("h100", PATH="", CXX=str(tmp_path / "tools/g++")) == [[], ["no-compiler"]]
    (tmp_path / "tools/g++").chmod(0o644)
    assert readiness("h100") == [["no-compiler"], []]


def test_pascal_too_old_for_triton(readiness, venv):
    install_triton(venv)
    assert readiness("GTX 1080 Ti") == [[], ["lacks-triton"]]
    assert "torch.compile" not in readiness.text  # this build does not run there at all
    next(venv.folder.glob("**/libtorch_cuda.so")).write_bytes(f.cuda_library("sm_60"))
    assert readiness("GTX 1080 Ti") == [[], ["lacks-triton"]]
    assert "TORCHDYNAMO_DISABLE=1" in readiness.text


def test_container_lacks_python_headers(readiness, venv, tmp_path):
    install_triton(venv)
    (tmp_path / "base/include/python3.11/Python.h").rename(tmp_path / "Python.h")
    assert readiness("h100") == [["no-python-headers"]] * 2
    assert readiness.text.count("Python.h is missing") == 1
    assert readiness("h100", CPATH=str(tmp_path)) == [[], []]


def test_triton_ptxas_predates_gpu(readiness, venv, put):
    install_triton(venv)
    assert readiness("sm_121") == [[], ["ptxas-lacks-gpu"]]
    assert "Point TRITON_PTXAS_PATH at the ptxas of CUDA 12.9 or newer" in readiness.text
    newer = put(ptxas("13.0"), "cuda/ptxas")
    newer.chmod(0o755)
    assert readiness("sm_121", TRITON_PTXAS_PATH=str(newer)) == [[], []]
    assert readiness("sm_70", TRITON_PTXAS_PATH=str(newer)) == [[], ["ptxas-lacks-gpu"]]


@pytest.mark.parametrize(
    ("test", "hopper"), [("arch >= 100", []), ("arch < 90", ["ptxas-lacks-gpu"])]
)
def test_tritons_second_ptxas_starts_where_its_source_says(readiness, venv, test, hopper):
    source = f"def get_ptxas(arch: int):\n    if {test}:\n        pass\n"
    install_triton(venv, {COMPILER: source, "backends/nvidia/bin/ptxas-blackwell": ptxas("11.0")})
    assert readiness("sm_90") == [[], hopper]
    assert readiness("sm_120") == [[], ["ptxas-lacks-gpu"]]
    assert "TRITON_PTXAS_BLACKWELL_PATH" in readiness.text
