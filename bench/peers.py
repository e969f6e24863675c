"""Other runtimes, set up as their users would."""

import contextlib
import io
from pathlib import Path
from typing import Any

import onnxruntime
import torch


def onnx_session(
    model: torch.nn.Module,
    inputs: tuple[torch.Tensor, ...],
    folder: Path,
    threads: int,
    dynamic_shapes: Any = None,
) -> onnxruntime.InferenceSession:
    # The exporter leaves attributes on its inputs, which the other contenders are given too.
    copies = tuple(each.clone() for each in inputs)
    with contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(model, copies, folder / "m.onnx", dynamic_shapes=dynamic_shapes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Or else its idle threads would spin on the cores that the next contender needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(folder / "m.onnx"), options)
