"""The backend with which bisect writes a graph out. test_bisect_programs.py runs it for real."""

import runpy
import shutil
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

SOURCES = Path(__file__).parents[2] / "src/app/standalone"


@pytest.fixture
def capture(tmp_path, monkeypatch):
    """Compiles a function with that backend. Gives it, and a function that reads the notes."""

    def compile_captured(function, backend="aot_eager", **options):
        shutil.copytree(SOURCES, tmp_path, dirs_exist_ok=True)
        notes = tmp_path / "notes.txt"
        monkeypatch.setenv("WILLRUN_CAPTURE_SCRIPT", str(tmp_path / "graph.py"))
        monkeypatch.setenv("WILLRUN_CAPTURE_BACKEND", backend)
        module = runpy.run_path(tmp_path / "willrun_capture.py")
        compiled = torch.compile(function, backend=module["backend"], fullgraph=True, **options)
        return compiled, lambda: dict(each.split("=", 1) for each in notes.read_text().splitlines())

    return compile_captured


def changing_its_input(x):
    return x.relu_().masked_fill(x > 1, -float("inf")).to(torch.device("cpu"))


def in_autocast(compiled, x):
    with torch.autocast("cpu"):
        return compiled(x)


@pytest.mark.parametrize(
    ("function", "call", "options"),
    [
        (nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout()), None, {}),
        (lambda x: x.view(x.shape[0] * 2, -1).sum(1), None, {"dynamic": True}),
        (lambda x: checkpoint(torch.sin, x, use_reentrant=False) * 2, None, {}),
        (changing_its_input, None, {}),
        (lambda x: x @ x.t(), in_autocast, {}),
    ],
)
def test_a_sound_graph_is_not_blamed_and_the_program_sees_no_difference(
    capture, function, call, options
):
    def results(model):
        torch.manual_seed(1)
        x = torch.randn(6, 4, requires_grad=True) * 2
        return call(model, x) if call else model(x), x, torch.rand(1)

    compiled, notes = capture(function, **options)
    torch.testing.assert_close(results(compiled), results(function))
    assert (notes().get("state"), notes().get("obstacle")) == ("agrees", None)


class WrongAboveTwo(torch.autograd.Function):
    forward = staticmethod(lambda context, x: (context.save_for_backward(x), x.clone())[1])
    backward = staticmethod(lambda context, given: given * (context.saved_tensors[0] <= 2))


def wrong_gradients(graph, _inputs):
    return lambda x: graph.forward(WrongAboveTwo.apply(x))


def test_a_wrong_gradient_in_a_later_call_is_the_one_that_is_saved(capture, tmp_path):
    torch._dynamo.register_backend(wrong_gradients)
    compiled, notes = capture(lambda x: x.sin(), "wrong_gradients")
    for value in range(6):
        compiled(torch.full((2,), float(value), requires_grad=True))
    assert notes()["state"] == "differs"
    assert torch.load(tmp_path / "graph.pt")[0][0].tolist() == [3, 3]


class Halved(torch.autograd.Function):
    forward = backward = staticmethod(lambda _context, x: x / 2)


def doubled(x):
    return x * 2


def test_what_cannot_be_written_out_is_named(capture):
    torch.compiler.allow_in_graph(doubled)
    compiled, notes = capture(lambda x: doubled(x) + 1)
    assert compiled(torch.ones(1)) == 3
    assert "doubled, which is no part of PyTorch" in notes()["obstacle"]
    compiled, notes = capture(lambda x: Halved.apply(x))
    assert compiled(torch.ones(1, requires_grad=True)) == 0.5
    assert "it holds an autograd.Function" in notes()["obstacle"]
    compiled, notes = capture(lambda x: x + 1, "willrun_static")
    assert compiled(torch.ones(1)) == 2
    assert notes()["obstacle"] == "its backend willrun_static is no part of PyTorch"
