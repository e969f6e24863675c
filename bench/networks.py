"""Convolutional and recurrent networks beside eager and ONNX Runtime, on one thread and on two."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import timm
import torch
from calls import microseconds
from measure import print_header, print_row
from peers import onnx_session
from torch.utils._pytree import tree_leaves

from willrun.torch import static

LSTM = "lstm"
NETWORKS = ("resnet18", "mobilenetv3_large_100", LSTM)
MOST_TIMES_THE_PEER = 1.3


def build(name: str) -> tuple[torch.nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    if name == LSTM:
        return torch.nn.LSTM(128, 128, 2).eval(), torch.randn(50, 1, 128)
    return timm.create_model(name).eval(), torch.randn(1, 3, 224, 224)


def compare(name: str, threads: int) -> bool:
    torch.set_num_threads(threads)
    model, x = build(name)
    with tempfile.TemporaryDirectory() as folder:
        session = onnx_session(model, (x,), Path(folder), threads)
    fast = static(model)
    calls = {
        "eager": partial(model, x),
        "peer": partial(session.run, None, {session.get_inputs()[0].name: x.numpy()}),
        "ours": partial(fast, x),
    }
    for call in calls.values():
        found = list(map(torch.as_tensor, tree_leaves(call())))
        torch.testing.assert_close(found, tree_leaves(model(x)), rtol=1e-3, atol=1e-4)
    if fast.eager_reasons:
        raise RuntimeError(f"{name} ran eagerly: {fast.eager_reasons}")
    # Idle threads spin on the cores that the next contender needs, which long blocks make up for.
    times = microseconds(calls, 20, block_seconds=0.2)
    ratio = times["ours"] / times["peer"]
    print_row(
        name, str(threads), *(f"{each / 1000:.2f}" for each in times.values()), f"{ratio:.2f}"
    )
    return ratio <= MOST_TIMES_THE_PEER


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore")
    print_header("Model", "Threads", "Eager, ms", "ONNX Runtime", "Ours", "Times ONNX Runtime's")
    met = [compare(name, threads) for name in sys.argv[1:] or NETWORKS for threads in (1, 2)]
    sys.exit(not all(met))
