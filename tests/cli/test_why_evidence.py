"""`why` uses all that the log and the check show, in whatever form the log comes."""

import gzip
import json
import lzma

import pytest

from support import formats as f
from support.environments import MODULE, TORCH_28
from support.linked import link, require_absent
from support.program import ROOT, SHARED, check, run, run_json

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def causes(log, *flags, env=None):
    (error,) = run_json("why", "-", *flags, input=log, env={"PATH": ""} | (env or {}))["recognised"]
    return [finding["file"] for finding in error["findings"]]


@pytest.mark.parametrize("log", ["ValueError: something new", "CUDA out of memory. Tried to"])
def test_a_failure_is_shown_whatever_the_log_says(venv, log):
    venv.torch("2.8.0+cu128", f.cuda_library(TORCH_28), cuda="12.8")
    flags = ("why", "--in", venv, "--on")
    printed = run(*flags, "gtx1080", input=log).stdout
    assert "has no code for sm_61" in printed
    assert "whl/cu126" in printed
    (failure,) = run_json(*flags, "gtx1080", input=log)["other_failures"]
    assert failure["code"] == "no-code-for-device"
    assert run_json(*flags, "h100", input=log)["other_failures"] == []
    assert run_json(*flags, "gtx1080", input=NO_IMAGE)["other_failures"] == []


def test_an_error_makes_a_note_about_an_optional_part_the_cause(venv):
    files = {
        "k/__init__.py": "from . import _main\ndef fast():\n    from . import _fast\n",
        f"k/_main.{MODULE}": f.cuda_library("sm_75 sm_90"),
        f"k/_fast.{MODULE}": f.cuda_library("sm_90"),
    }
    venv.install("k", "1", files)
    assert venv.answer("t4").verdict == "runs"
    flags = ("--in", venv, "--on", "t4")
    for package, expected in (("k", [f"k/_fast.{MODULE}"]), ("other", [])):
        log = f'File "/opt/lib/python3.11/site-packages/{package}/ops.py"\n{NO_IMAGE}'
        assert causes(log, *flags) == expected
    assert causes(NO_IMAGE, *flags) == [f"k/_fast.{MODULE}"]


def test_a_known_fault_explains_only_its_own_errors(venv):
    venv.install("ctranslate2", "4.5.0", {f"ctranslate2/_ext.{MODULE}": f.cuda_library("sm_120")})
    log = "cuBLAS failed with status CUBLAS_STATUS_NOT_SUPPORTED\nSegmentation fault"
    first, second = run_json("why", log, "--in", venv, "--on", "rtx5090")["recognised"]
    assert [each["subject"] for each in first["findings"]] == ["ctranslate2-int8-sm120"]
    assert second["findings"] == []


def test_known_faults_name_errors_that_exist():
    def column(table, name):
        lines = (ROOT / "data" / table).read_text().splitlines()
        head, *rows = (line.split("\t") for line in lines if line[0] != "#")
        return {each for row in rows for each in row[head.index(name)].split(",")} - {"-"}

    assert column("known-faults.tsv", "errors") <= column("errors.tsv", "id")


def test_the_back_end_that_the_log_names_is_the_one_judged(put):
    put(f.cuda_library("sm_61 sm_90"), "ollama/cuda_v12/libggml-cuda.so")
    folder = put(f.cuda_library("sm_90"), "ollama/cuda_v13/libggml-cuda.so").parent.parent
    for version, expected in (("12", []), ("13", ["cuda_v13/libggml-cuda.so"])):
        log = f"loaded CUDA backend from C:\\ollama\\cuda_v{version}\\ggml-cuda.dll\n{NO_IMAGE}"
        assert causes(log, "--in", folder, "--on", "gtx1080") == expected
    library = folder / "cuda_v13/libggml-cuda.so"
    assert causes(f"loaded from {library}\n{NO_IMAGE}", "--on", "gtx1080") == [str(library)]


@pytest.mark.parametrize(
    "folder",
    [
        ".cache/torch_extensions/py311_cu128/fused",
        ".cache/huggingface/hub/models--org--fused/snapshots/1a/build/torch28-cu128/fused",
    ],
)
def test_kernels_in_caches_count(put, venv, tmp_path, folder):
    venv.torch("2.8.0+cu128", f.cuda_library(TORCH_28), cuda="12.8")
    library = put(f.cuda_library("sm_80"), f"{folder}/fused.so")
    source = put("", f"{folder}/__init__.py")
    flags = ("--in", venv, "--on", "h100")
    assert causes(NO_IMAGE, *flags) == []
    assert causes(f'File "{source}", line 1\n{NO_IMAGE}', *flags) == [str(library)]
    home = {"HOME": str(tmp_path)}
    assert causes(NO_IMAGE, *flags, env=home) == [str(library)]
    assert causes(NO_IMAGE, "--in", venv, "--on", "gtx1080", env=home) == [
        "torch/lib/libtorch_cuda.so"
    ]


LOG = 'start\nOSError: Error loading "C:\\lib\\k.dll" or one of its dependencies.\n'


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(LOG.encode()),
        lzma.compress(LOG.encode()),
        f.zip_of({"0_build.txt": LOG.encode()}),
        "".join(json.dumps({"log": line + "\n", "n": 1}) + "\n" for line in LOG.splitlines()),
        "{}\n" + json.dumps({"MESSAGE": LOG.replace("Error", "\033[31mError")}),
        json.dumps([LOG], indent=1),
        json.dumps({"evalue": LOG, "ename": "OSError"}, indent=1),
    ],
    ids=["gzip", "xz", "zip", "docker", "journald", "list", "notebook"],
)
def test_compressed_and_json_logs(put, saved):
    (error,) = run_json("why", put(saved, "log"))["recognised"]
    assert (error["line"], error["subject"]) == (2, "C:\\lib\\k.dll")


def test_a_log_that_cannot_be_unpacked_is_refused(put):
    for content, cause in (
        (b"7z\xbc\xaf\x27\x1c", "7z archive"),
        (gzip.compress(LOG.encode() * 50)[:40], "truncated"),
    ):
        done = run("why", put(content, "log"))
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_message_as_the_argument():
    for message in (NO_IMAGE, "cudaErrorNoKernelImageForDevice", "x" * 5000 + NO_IMAGE):
        assert run_json("why", message)["recognised"][0]["id"] == "no-kernel-image"
    assert run("why", "nobody has seen this error").returncode == 3
    for name in ("the run of last night.log", "logs/SIGILL.txt", "train"):
        done = run("why", name)
        assert (done.returncode, "no such file" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        "pip -i https://bob:hunter2@pypi.example: CUDA_HOME environment variable is not set",
        '{"api_key":"hunter2","msg":"CUDA out of memory. Tried to allocate"}',
        "bob on node17 (--hf-token hunter2): no kernel image is available for execution",
        "Loaded runtime CuDNN library bob hunter2 node17 but source was compiled with",
        "/scratch/bob/node17/libk.so: cannot open shared object file",
        "undefined symbol: Bearer:hunter2",
    ],
)
def test_a_bug_report_quotes_only_the_errors_own_words(line):
    done = run("why", "--format", "markdown", input=line)
    assert done.returncode == 0
    assert not any(secret in done.stdout for secret in ("bob", "hunter2", "node17"))


def test_the_shared_secrets():
    if not SHARED.exists():
        pytest.skip("the shared folder with the cases is absent")
    printed = run("why", SHARED / "cases/secrets.log", "--format", "markdown").stdout
    assert (printed.count("means"), "FAKE" in printed) == (3, False)


def test_a_program_is_judged_by_the_back_ends_in_its_own_library_folder(tmp_path):
    program = link(tmp_path / "bin/server", "int main() {}")
    assert check(program, "h100").verdict == "cpu-only"
    link(tmp_path / "lib/server/cuda_v12/libback.so", targets="sm_80 sm_90")
    answer = check(program, "h100")
    assert (answer.verdict, answer.result["path"]) == ("runs", str(program))
    assert causes(NO_IMAGE, "--in", program, "--on", "t4") == ["cuda_v12/libback.so"]


def test_a_renamed_cudnn_still_opens_its_parts(venv):
    require_absent("libcudnn_ops.so.9")
    name = "libcudnn-74a4c495.so.9.1.0"
    module = f.cuda_library("sm_90", needed=[name], runpath="$ORIGIN/../speech.libs")
    files = {f"speech/_ext.{MODULE}": module, f"speech.libs/{name}": f.elf(soname=name)}
    venv.install("speech", "1", files | {"speech/__init__.py": "from . import _ext"})
    assert venv.answer("h100").verdict == "runs"
    log = "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9, libcudnn_ops.so}"
    assert "libcudnn_ops.so.9, which is not found" in " ".join(
        run("why", "--in", venv, "--on", "h100", input=log).stdout.split()
    )


def test_an_optional_part_is_no_cause_of_an_error_that_follows_another(venv):
    require_absent("libnvinfer.so.10")
    files = {f"ort/_core.{MODULE}": f.cuda_library("sm_90"), "ort/__init__.py": "import ort._core"}
    extra = f.cuda_library("sm_90", needed=["libnvinfer.so.10"])
    venv.install("ort", "1", files | {"ort/libextra.so": extra})
    log, flags = "Failed to create CUDAExecutionProvider", ("--in", venv, "--on", "h100")
    assert causes(log, *flags) == ["ort/libextra.so"]
    errors = run_json("why", "-", *flags, input=f"cudaErrorNoDevice\n{log}")["recognised"]
    assert [each["findings"] for each in errors] == [[], []]
