"""The static runtime against eager on graphs and operators that nobody chose for it."""

import os
import random
import warnings
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_flatten, tree_unflatten

from support.runtimes import ENTRIES, assert_like_eager
from willrun.torch import static

STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b.sigmoid() - 0.5,
    lambda a, b: (a @ b).tanh(),
    lambda a, b: F.linear(a, b, b[0]).sin(),
    lambda a, b: torch.where(a[:1] * 0 + torch.arange(6) % 2 > 0, a, b),
    lambda a, b: torch.cat([a[:, :2], b[:, 2:]], 1),
    lambda a, b: torch.stack([a, b]).mean(0),
    lambda a, b: a.t(),
    lambda a, b: torch.cat([a.chunk(2)[1], b.narrow(0, 1, 3)]),
    lambda a, b: a.reshape(4, 9).t().reshape(6, 6),
    lambda a, b: a[2].expand(6, 6) + 0,
    lambda a, b: a.softmax(0) + b.softmax(1),
    lambda a, b: F.layer_norm(a + torch.arange(6.0) * 4, (6,), b[1].contiguous()),
    lambda a, b: a.cumsum(1).cos(),
    lambda a, b: a.sort().values,
    lambda a, b: a[torch.tensor([5, 0, 0, 1, 2, 3])],
    lambda a, b: a.double().erf().float(),
    lambda a, b: a.amax(1, keepdim=True) - b,
    lambda a, b: a + torch.rand(6),
    lambda a, b: torch.ones(6, 6),
    lambda a, b: a.clone(),
    lambda a, b: a.tanh_(),
    lambda a, b: a.add_(b.sin()),
    lambda a, b: (a[1:4].mul_(0.5), a)[1],
    lambda a, b: (a[:, 0].copy_(b[3] + 1), a)[1],
    lambda a, b: (a.diagonal().zero_(), a)[1],
    lambda a, b: (a[:3].copy_(a[3:] * 1), a)[1],
]


def random_graph(seed):
    """Views, writes in place and constants meet in every order."""
    draw = random.Random(seed)
    length = draw.randint(3, 40)
    steps = [
        (draw.choice(STEPS), draw.randint(max(0, i - 3), i + 1), draw.randint(0, i + 1))
        for i in range(length)
    ]
    wanted = draw.sample(range(length + 2), 3)

    def graph(x, y):
        values = [x, y]
        for step, first, second in steps:
            values.append(step(values[first], values[second]))
        return tuple(values[each] for each in wanted)

    return graph


@pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("entry", "seeds"), [("direct", 400), ("backend", 8)])
def test_random_graphs(entry, seeds, exact):
    for seed in range(seeds):
        torch._dynamo.reset()
        graph = random_graph(seed)
        fast = ENTRIES[entry](graph, exact)
        for call in range(3):
            sides = []
            for each in (fast, graph):
                torch.manual_seed(call)
                inputs = torch.randn(6, 6), torch.randn(7, 12)[1:, ::2]
                sides.append((each(*inputs), inputs))
            assert_like_eager(*sides, exact, tolerance=1e-4)
        assert fast.plan_count == 1


ROW_STEPS = [
    lambda a, b, w: F.linear(a, w, w[0]),
    lambda a, b, w: a @ w,
    lambda a, b, w: torch.addmm(b.flatten(0, 1), a.flatten(0, 1), w).view(a.shape),
    lambda a, b, w: F.gelu(a) + b * w[1],
    lambda a, b, w: a * b[:1] - b[:, :1],
    lambda a, b, w: F.layer_norm(a + torch.arange(8.0), (8,), w[2]),
    lambda a, b, w: F.layer_norm(a + torch.arange(8.0), (8, 8)),
    lambda a, b, w: a.mT + b,
    lambda a, b, w: a.softmax(1),
    lambda a, b, w: a.double().tanh().float(),
    lambda a, b, w: (a + 1).mul_(b),
]
PARTS = [
    lambda y: y[:, 0],
    lambda y: y[:, -1:],
    lambda y: y[1, 2, 3:6],
    lambda y: y[2],
    lambda y: y[:, ::4],
    lambda y: y[:, :2],
    lambda y: y[..., 0],
    lambda y: y.flatten()[5:11],
    lambda y: y[:, 0] + y[:, 1],
]


def test_graphs_of_which_only_a_few_rows_are_read():
    for seed, part in enumerate(PARTS * 33):
        draw = random.Random(seed)
        steps = [(draw.choice(ROW_STEPS), draw.randint(0, i)) for i in range(draw.randint(1, 5))]

        def graph(x, weight, steps=steps, part=part):
            values = [x]
            for step, other in steps:
                values.append(step(values[-1], values[other], weight))
            return part(values[-1]) * 2

        fast = static(graph)
        for _ in range(2):
            inputs = torch.randn(4, 8, 8), torch.randn(8, 8) / 3
            assert_like_eager(fast(*inputs), graph(*inputs), False, tolerance=1e-4)


def check_sample(info, sample, exact):
    """Plans on other values than it is then given. False where eager itself is no oracle."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, each in enumerate(leaves) if isinstance(each, torch.Tensor)]

    def model(*tensors):
        given = dict(zip(places, tensors, strict=True))
        first, args, kwargs = tree_unflatten(
            [given.get(*each) for each in enumerate(leaves)], structure
        )
        return info(first, *args, **kwargs)

    def call(function, scale=1):
        torch.manual_seed(0)
        tensors = [leaves[i].clone() for i in places]
        if scale != 1 and tensors and tensors[0].is_floating_point():
            tensors[0] *= scale
        return function(*tensors), tensors

    try:
        call(model, 0.5)
        expected = call(model)
        assert_like_eager(call(model), expected, True)
    except Exception:
        return False
    fast = static(model, exact=exact)
    call(fast, 0.5)
    assert_like_eager(call(fast), expected, exact, tolerance=1e-3)
    assert "recording it failed" not in str(fast.eager_reasons)
    return fast.plan_count > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "exact"), [("float32", True), ("float32", False), ("int64", False)]
)
def test_pytorchs_own_samples_of_every_operator(dtype, exact):
    from support.samples import op_db, sweep

    warnings.simplefilter("ignore")
    count = 20 if dtype == "int64" or os.environ.get("WILLRUN_TEST_ALL_SAMPLES") else 8
    # Those that are left out read what the memory held.
    infos = [each for each in op_db if "empty" not in each.name and "lstsq" not in each.name]
    planned = sweep(infos, getattr(torch, dtype), count, partial(check_sample, exact=exact))
    assert planned > 2000
