"""Thirty graphs on three backends. Inductor's own test switch miscompiles relu in two of them.

It fails if make_mask is wrong, or with the argument "pair" only if both are.
"""

import sys

import torch

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"


def gate(x):
    return (x * 2).relu()


def make_mask(x):
    return (x - 1).relu()


def innocent(index):
    scope = {}
    exec(compile(f"def layer_{index}(x): return x.cos() + {index}", __file__, "exec"), scope)
    return scope[f"layer_{index}"]


def own_backend(graph, inputs, options):
    assert options == {"kept": True}
    return graph.forward


compiled = [
    (innocent(index), {"backend": own_backend, "options": {"kept": True}}) for index in range(30)
]
compiled[5] = (innocent(5), {"backend": "aot_eager"})
compiled[11] = (gate, {})
compiled[17] = (make_mask, {"options": {"max_fusion_size": 8}})
x = torch.linspace(-2, 2, 8)
wrong = {f for f, how in compiled if not torch.allclose(torch.compile(f, **how)(x), f(x))}
sys.exit(wrong >= {gate, make_mask} if "pair" in sys.argv else make_mask in wrong)
