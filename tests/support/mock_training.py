"""Stands in for a program that uses torch.compile: it obeys PyTorch's variable and is traced.

Its arguments are the number of graphs, and Python to run with `compiled` and `aot` as sets of ids.
Graphs have odd ids only, as frames without a graph use up the others.
"""

import json
import os
import re
import sys
from pathlib import Path


def backend_of(graph):
    found = set()
    for rule in filter(None, os.environ.get("TORCH_COMPILE_OVERRIDE_BACKENDS", "").split(";")):
        ids, backend = rule.split(":")
        for part in ids.split(","):
            above, first, last = re.fullmatch(r"(>=)?(\d+)(?:-(\d+))?", part).groups()
            if int(first) <= graph <= (graph if above else int(last or first)):
                found.add(backend)
    assert len(found) < 2, "conflicting rules"
    return found.pop() if found else "inductor"


def write_trace(folder, backends):
    records = [("structured.py", {"str": ["/src/model.py", 0]})]
    for graph, backend in backends.items():
        for frame in (graph - 1, graph):
            stack = [{"name": f"step_{frame}", "filename": 0, "line": 100 + frame}]
            records.append(("frame.py", {"dynamo_start": {"stack": stack}, "frame_id": frame}))
        records.append(("graph.py", {"dynamo_output_graph": {}, "frame_id": graph}))
        if backend == "inductor":
            records.append(("_inductor/compile_fx.py", {"artifact": {}, "frame_id": graph}))
    lines = [f"V1 torch/{file}:1] {json.dumps(record)}\n\tpayload\n" for file, record in records]
    folder.mkdir(exist_ok=True)
    (folder / f"trace_{os.getpid()}.log").write_text("".join(lines) + 'V1 x.py:1] {"cut sho')


if __name__ == "__main__":
    backends = {graph: backend_of(graph) for graph in range(1, 2 * int(sys.argv[1]), 2)}
    if "TORCH_TRACE" in os.environ:
        write_trace(Path(os.environ["TORCH_TRACE"]), backends)
    compiled = {graph for graph, backend in backends.items() if "eager" not in backend}
    aot = {graph for graph, backend in backends.items() if backend != "eager"}
    print("backends", backends, flush=True)
    exec(sys.argv[2])
