"""`willrun bisect` on real programs, in which willrun's package cannot be imported."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.program import run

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
    found = bisect(tmp_path, put(UNDECLARED_MUTATION, "train.py"))
    (culprit,) = found["culprits"]
    assert (culprit["id"], culprit["function"], culprit["stage"]) == (1, "step", "aot_eager")


@pytest.mark.slow
def test_a_miscompile_among_thirty_graphs(tmp_path):
    found = bisect(tmp_path, THIRTY)
    assert found["culprits"] == [
        {
            "id": 17,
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
