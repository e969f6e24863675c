"""`willrun bisect` on real programs, in which willrun's package cannot be imported."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.program import MOCK_TRAINING, run

THIRTY = Path(__file__).parent / "programs/thirty_graphs.py"

UNDECLARED_MUTATION = """
import torch

@torch.library.custom_op("test::add_one", mutates_args=())
def add_one(x: torch.Tensor) -> torch.Tensor:
    x += 1  # undeclared, and its result is unused, so AOTAutograd drops the call
    return torch.zeros(())

add_one.register_fake(lambda x: torch.zeros(()))

@torch.compile(backend="aot_eager")
@torch.no_grad()
def step(x):
    x = x.clone()
    add_one(x)
    return x

assert step(torch.compile(lambda x: x * 2, backend="eager")(torch.ones(1))) == 3
"""


MISCOMPILED_RELU = """
import torch

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"

def make_mask(x):
    return ((x - 1).relu() * 2).sin()

x = torch.linspace(-2, 2, 8)
assert torch.allclose(torch.compile(make_mask)(x), make_mask(x)), "miscompiled"
"""


CLASSES = """
import torch
from torch import nn

class Base(nn.Module):
    def forward(self, x):
        y = x * self.training
        torch._dynamo.graph_break()
        return y + self.training

class Block(Base):
    pass

class Service:
    @torch.compile(backend="willrun")
    def predict(
        self, x
    ):
        return x + 1

    def build(self):
        def helper(x):
            return x - 1
        return helper

x = torch.ones(2)
for model in (Block(), nn.Sequential(nn.ReLU())):
    torch.compile(model, backend="willrun")(x)
Service().predict(x)
torch.compile(Service().build(), backend="willrun")(x)
"""


def bisect(folder, *command, flags=()):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = run(
        "bisect",
        "--json",
        *flags,
        "--",
        sys.executable,
        *command,
        cwd=folder,
        env=variables,
        timeout=1800,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def line_of(text):
    return THIRTY.read_text().splitlines().index(text) + 1


def test_a_fault_before_inductor_in_a_decorated_function(put, tmp_path):
    found = bisect(tmp_path, put(UNDECLARED_MUTATION, "train.py"), flags=["--narrow"])
    (culprit,) = found["culprits"]
    assert (culprit["id"], culprit["function"], culprit["stage"]) == (1, "step", "aot_eager")
    assert culprit["narrowed"]["standalone_script"] is None
    assert "add_one" in culprit["narrowed"]["standalone_obstacle"]


def test_graphs_are_named_as_in_the_routers_report(run_program, tmp_path):
    """A stand-in replays the real trace, and fails with any graph compiled."""
    report, trace = tmp_path / "report.json", tmp_path / "trace"
    run_program(
        CLASSES, TORCH_TRACE=str(trace), WILLRUN_REPORT=str(report), WILLRUN_BACKENDS=">=0:eager"
    )
    replay = f"""
if folder := os.environ.get("TORCH_TRACE"):
    import shutil
    shutil.rmtree(folder)
    shutil.copytree({str(trace)!r}, folder)
sys.exit(any(backend_of(each) != "eager" for each in range(9)))"""
    command = ("--", *MOCK_TRAINING, "0", replay)
    found = json.loads(run("bisect", "--json", *command, cwd=tmp_path).stdout)["culprits"]
    fields = ("id", "name", "function", "file", "line")
    rows, expected = (
        sorted([each[field] for field in fields] for each in records)
        for records in (found, json.loads(report.read_text())["graphs"])
    )
    assert rows == expected
    names = ["Block.forward", "Block.forward", "Sequential.forward", "Service.predict", "helper"]
    assert [row[1] for row in rows] == names
    assert "graph 0: Block.forward at" in run("bisect", *command, cwd=tmp_path).stdout


@pytest.mark.slow
def test_a_miscompile_among_thirty_graphs(tmp_path):
    found = bisect(tmp_path, THIRTY)
    assert found["culprits"] == [
        {
            "id": 17,
            "name": "make_mask",
            "function": "make_mask",
            "file": str(THIRTY),
            "line": line_of("def make_mask(x):"),
            "stage": "inductor",
            "group": 0,
        }
    ]
    assert (found["graph_count"], found["rule"], found["rule_verified"]) == (30, "17:eager", True)
    assert found["runs"] <= 9


@pytest.mark.slow
def test_a_pair_among_thirty_graphs(tmp_path):
    found = bisect(tmp_path, THIRTY, "pair")
    assert [(each["function"], each["group"]) for each in found["culprits"]] == [
        ("gate", 0),
        ("make_mask", 0),
    ]
    assert (found["rule"], found["stable_rule"]) == ("11,17:eager", "fn=gate,fn=make_mask:eager")


@pytest.mark.slow
def test_narrowing_names_the_operator_and_its_script_shows_the_fault(put, tmp_path):
    found = bisect(tmp_path, put(MISCOMPILED_RELU, "train.py"), flags=["--narrow"])
    narrowed = found["culprits"][0]["narrowed"]
    assert (narrowed["part"], narrowed["name"]) == ("lowerings", "relu")
    script = tmp_path / narrowed["script"]
    done = subprocess.run(["/bin/sh", script], capture_output=True, text=True, check=False)
    assert "AssertionError: miscompiled" in done.stderr

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (tmp_path / "train.py").unlink()
    for suffix in (".pt", ".py"):
        alone = shutil.move(
            (tmp_path / narrowed["standalone_script"]).with_suffix(suffix), elsewhere
        )
    command = [sys.executable, "-I", alone]  # without PYTHONPATH, and so without willrun
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "fault: result 0 is not eager's" in done.stdout) == (1, True)
