"""What `why` says where no check confirms a cause: it goes by the message and what surrounds it."""

import json

import pytest

from support.program import ROOT, run, run_json

CASES = json.loads((ROOT / "tests/data/logs.json").read_text())["cases"]
NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_DEVICE = "RuntimeError: No CUDA GPUs are available"


def report(log, *flags):
    return run_json("why", "-", *flags, input=log, env={"PATH": ""})


def said(log, *flags):
    return " ".join(run("why", "-", *flags, input=log, env={"PATH": ""}).stdout.split())


def rows(table):
    lines = (ROOT / f"data/{table}.tsv").read_text().splitlines()
    return [line.split("\t") for line in lines if line[0] != "#"][1:]


def test_every_case_has_a_log_and_narrows_known_errors():
    assert [row[0] for row in rows("error-cases")] == list(CASES)
    narrowed = {error for row in rows("error-cases") for error in row[1].split(",")}
    assert narrowed <= {row[0] for row in rows("errors")}


@pytest.mark.parametrize("name", CASES)
def test_cases(name):
    for log in CASES[name]:
        assert name in [each["case"] for each in report(log, "--on", "h100")["recognised"]], log


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (CASES["compiler-lacks-target"][0], "sm_120, which came with CUDA 12.8"),
        (CASES["compiler-lacks-target"][1], "sm_35, which CUDA dropped after 11.8"),
        (CASES["rocblas-lacks-target"][0], "export HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        (CASES["old-driver-library"][0], "lacks cuTensorMapEncodeTiled"),
        (f"{NO_IMAGE}\nI have an RTX5090D.", "For PyTorch, the first is 2.7.0+cu128"),
        (f"{NO_IMAGE}\nI am on a GTX 1080 Ti", "still have code for sm_61"),
        (f"{NO_IMAGE}\nHow can I fix it?\nGPU: Zotac RTX 5060 Ti 16GB", "code for sm_120"),
        ("HIP error: invalid device function\nI use an RX 6700 XT", "pass for gfx1030"),
    ],
)
def test_the_catalog_words_the_advice(log, words):
    assert words in said(log)


@pytest.mark.parametrize(
    "sentence", ["I have an RTX 3090 and an RTX 5090", "I use configs/h100.json and --gpu=a100"]
)
def test_a_gpu_is_not_taken_from_a_path_or_from_several(sentence):
    assert report(f"{NO_IMAGE}\n{sentence}")["devices"] == []


@pytest.mark.parametrize(
    "around",
    [
        "### Describe the bug",
        "Driver: v550.78 (Quadro RTX 4000)",
        "I installed it again, and I get this",
        'File "/home/someone/env/lib/python3.11/site-packages/torch/cuda/__init__.py", line 1',
        'File "C:\\app\\Lib\\site-packages\\torch\\cuda\\__init__.py", line 1',
    ],
)
def test_this_machine_is_no_cause_of_an_error_on_another(around, no_real_gpu):
    log = f"{around}\n{NO_DEVICE}"
    (error,) = report(log)["recognised"]
    assert (error["findings"], error["confirmed"]) == ([], None)
    assert "add --on here" in said(log)
    for text, flags in ((log, ("--on", "here")), (f"12:00:01 I have started\n{NO_DEVICE}", ())):
        (error,) = report(text, *flags)["recognised"]
        assert [each["code"] for each in error["findings"]] == ["no-gpu"]


def test_errors_that_mean_the_same_are_explained_once():
    log = "\n".join(f"a: libm.so.6: version `GLIBC_2.{n}' not found" for n in (27, 29, 34))
    assert (said(log).count("not found"), said(log).count("means")) == (3, 1)


def test_an_error_that_only_follows_comes_last_and_has_no_advice():
    text = said(
        "CUDA backend failed to initialize\nOutdated cuDNN installation found", "--on", "h100"
    )
    assert text.startswith("line 2")
    assert text.endswith("most likely the error above")
    assert "try" in said("CUDA backend failed to initialize", "--on", "h100")


def test_what_follows_a_name_on_its_line_stays_out_of_a_bug_report():
    log = f"{NO_IMAGE}\nOS: Ubuntu 22.04 TOKEN=secret\nGPU 0: NVIDIA A100 on node secret7 (x)"
    text = said(log, "--format", "markdown")
    assert ("secret" in text, "sm_80" in text, "Ubuntu 22.04" in text) == (False, True, True)
