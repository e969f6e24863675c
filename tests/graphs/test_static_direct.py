"""What only the direct entry has to get right, since Dynamo does not stand before it."""

import collections
import copy
import dataclasses
import functools
import gc
import inspect
import os
import queue
import random
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from support.runtimes import assert_like_eager, ways
from willrun.torch import FallbackWarning, static

pytestmark = pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")
FACTOR = 2


def test_planning_leaves_no_trace():
    model, x = (
        nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(), nn.ReLU(inplace=True)),
        torch.ones(4, 3),
    )
    before = copy.deepcopy(
        (model.state_dict(), x, torch.get_rng_state(), dict(vars(torch.Tensor)).keys() | ())
    )
    assert static(lambda x: model(x.mul_(2)), (x,)).plan_count == 1
    assert_like_eager((model.state_dict(), x, torch.get_rng_state()), before[:3], True)
    assert set(vars(torch.Tensor)) == before[3]


def test_it_implies_no_grad_and_leaves_the_mode_alone():
    model, x = nn.Linear(3, 3), torch.ones(2, 3, requires_grad=True)
    for exact in (True, False):
        assert not static(model, (x,), exact)(x).requires_grad
        assert torch.is_grad_enabled()


def test_inference_mode_comes_and_goes():
    fast, x = static(nn.Linear(3, 3), exact=True), torch.ones(2, 3)
    for is_on in (True, True, False, False, True):
        with torch.inference_mode(is_on):
            assert fast(x).is_inference() == is_on


def test_inputs_that_change_kind_get_new_plans():
    def model(x, times=1, *, how="sum"):
        x = sum(x.values()) if isinstance(x, dict) else x
        return getattr(x * times, how)() if x is not None else None

    x = torch.arange(4.0)
    fast = static(model, (x,))
    calls = [
        (x,),
        (x, 2),
        (x, 2.0),
        (x.long(), 2),
        (x.long(), True),
        (x[::2],),
        ({"a": x, "b": x},),
    ]
    for args in [*calls, (None,)] * 4:
        assert_like_eager(fast(*args), model(*args), True)
    assert fast(x, how="mean") == 1.5
    assert fast.plan_count >= 8
    with pytest.raises(TypeError, match="unexpected keyword argument 'nope'"):
        fast(x, nope=1)


def test_an_example_that_the_model_refuses_is_its_error():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        static(nn.Linear(3, 3), (torch.ones(2, 4),))
    with pytest.raises(TypeError, match="must be callable"):
        static("model")


def test_the_cache_of_plans_is_bounded():
    fast = static(torch.neg)
    for size in range(1, 100):
        for _ in range(40):
            assert fast(torch.ones(size)).sum() == -size
    assert fast.plan_count == 64


def test_a_dropped_plan_lets_go_of_its_function_argument():
    fast, x, watched = static(lambda x, then: then(x)), torch.ones(2), []
    for factor in range(80):

        def function(x, factor=factor):
            return x * factor

        watched.append(weakref.ref(function))
        for _ in range(40):
            assert fast(x, function).sum() == 2 * factor
    gc.collect()
    assert fast.plan_count == 64
    assert sum(each() is not None for each in watched) <= 65


def test_shapes_that_never_come_again_are_not_traced():
    fast = static(lambda x: -x[: len(x)])
    assert [fast(torch.ones(size)).sum() for size in range(2000)] == list(range(0, -2000, -1))
    assert fast.plan_count == fast.counters.traces == 8


class Configured(nn.Module):
    shift = 0

    def __init__(self):
        super().__init__()
        self.dropout, self.settings = nn.Dropout(1), {"scales": [1]}

    def forward(self, x):
        return self.dropout(x) * self.settings["scales"][0] * FACTOR + self.shift


def test_changes_to_python_state_are_seen(monkeypatch):
    model, x = Configured(), torch.ones(2)
    fast = static(model, (x,))
    changes = [
        model.eval,
        lambda: model.settings["scales"].insert(0, 5),
        lambda: monkeypatch.setitem(globals(), "FACTOR", 3),
        lambda: monkeypatch.setattr(Configured, "shift", 1),
        lambda: model.dropout.register_forward_hook(lambda _module, _inputs, y: y + 1),
        model.double,
    ]
    for change in changes:
        change()
        assert fast(x).tolist() == fast(x).tolist() == model(x).tolist()
        assert fast.plan_count == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda weight: weight.t_(),
        lambda weight: weight.unsqueeze_(0),
        lambda weight: setattr(weight, "data", weight[:1]),
        lambda weight: setattr(weight, "data", weight.view(torch.int32)),
        lambda weight: setattr(weight, "data", weight + 1),
        lambda weight: weight.share_memory_().add_(1),
        lambda weight: torch.utils.swap_tensors(weight, torch.ones(2, 2)),
    ],
)
def test_a_weight_that_changes_in_place_is_read_as_it_now_is(change):
    weight, x = torch.randn(2, 2), torch.ones(2, 2)
    fast = static(lambda x: x + weight, (x,))
    fast(x)
    change(weight)
    assert_like_eager(fast(x), x + weight, True)


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: int = 1


def test_changes_to_other_holders_are_seen(monkeypatch):
    slotted, names, array, weight = Slotted(), {"a"}, np.ones(2), nn.Parameter(torch.ones(2))
    weight.grad = torch.ones(2)

    def model(x):
        factor = slotted.scale * len(names) * float(array[0]) * len(os.environ.get("SCALE", "1"))
        return x * factor + weight.grad

    x = torch.ones(2)
    fast = static(model, (x,))
    for change in [
        lambda: setattr(slotted, "scale", 2),
        lambda: names.add("b"),
        lambda: array.fill(3),
        lambda: monkeypatch.setenv("SCALE", "22"),
        lambda: setattr(weight, "grad", torch.zeros(2)),
    ]:
        change()
        assert_like_eager(fast(x), model(x).detach(), False)
        assert fast.plan_count == 1


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_changes_to_a_scripted_module_are_seen():
    model, x = torch.jit.script(nn.BatchNorm1d(2)), torch.randn(3, 2)
    fast = static(model, (x,))
    for change in (model.eval, lambda: setattr(model, "bias", nn.Parameter(torch.ones(2)))):
        change()
        assert_like_eager(fast(x), model(x).detach(), False)


@pytest.mark.parametrize("first", [1, -1])
def test_a_model_that_catches_an_error(first):
    def model(x):
        try:
            return torch.linalg.cholesky(x)
        except RuntimeError:
            return torch.zeros_like(x)

    warnings.filterwarnings("ignore", ".*catches an operator's error")
    fast = static(model, (first * torch.eye(2),))
    assert [fast(sign * torch.eye(2)).sum() for sign in (1, -1, 1, -1)] == [2, 0, 2, 0]


def test_planning_takes_back_no_draw_of_another_thread():
    drawn = queue.SimpleQueue()

    def draw():
        drawn.put((random.random(), torch.rand(()).item()))

    with ThreadPoolExecutor(1) as other, pytest.warns(FallbackWarning, match="another thread"):
        static(lambda x: (other.submit(draw).result(), x + 1), (torch.ones(1),))
    first = drawn.get()
    assert random.random() != first[0]
    assert torch.rand(()).item() != first[1]


def test_a_closure_is_watched_and_may_hold_the_example():
    held = torch.ones(2)
    fast = static(lambda x: x + held, (held,))
    assert fast(torch.zeros(2))[0] == 1
    held = torch.full((2,), 5.0)
    assert fast(torch.zeros(2))[0] == 5


@dataclasses.dataclass
class Memory:
    keys: list
    steps: int = 0


Pair = collections.namedtuple("Pair", "first rest")


def test_structures_come_back_and_arguments_are_updated():
    def model(x, memory):
        memory.keys[0] = memory.keys[0] + x
        memory.steps = 1
        shared = [x * 2]
        return Pair(x.max(0), collections.OrderedDict(a=shared, b=shared, c=Memory([x]))), memory

    fast = static(model, (torch.ones(2), Memory([torch.ones(2)])))
    for i in range(3):
        x, memory = torch.full((2,), float(i)), Memory([torch.ones(2)])
        pair, returned = fast(x, memory)
        assert returned is memory
        assert (memory.keys[0][0], memory.steps) == (i + 1, 1)
        assert pair.first.values == i
        assert pair.rest["a"] is pair.rest["b"]
        assert pair.rest["a"][0][0] == 2 * i
        assert pair.rest["c"].keys[0] is x
    assert fast.plan_count == 1


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls, self.last = 0, torch.zeros(3)

    def forward(self, x):
        self.calls += 1
        self.last = self.last + x
        return self.last * self.calls


def with_gradients(x):
    with torch.enable_grad():
        x = x.clone().requires_grad_()
        return torch.autograd.grad(x.square().sum(), x)[0]


def in_autocast(x):
    with torch.autocast("cpu"):
        return torch.tensor_split(x, 2)[0] * 2


def smoothed(recent, x):
    recent.append(x)
    return sum(recent)


def reseeding(x):
    torch.manual_seed(99)
    return x + torch.rand(3)


def written_unseen(x):
    made = torch.empty(3)
    with torch._C._DisableTorchDispatch():  # as an extension would, through its pointer
        made.copy_(x)
    return made + 1


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (Remembering, "keeps state"),
        (lambda: lambda x: x * x.tolist()[0], "tolist"),
        (lambda: lambda x: torch.from_numpy(np.sin(x.numpy())), "numpy"),
        (lambda: lambda x: torch.tensor([x.sum(), x.max()]), "list of tensors"),
        (lambda: lambda x: x * random.random(), "random numbers"),
        (lambda: lambda x: x * np.random.rand(), "random numbers"),
        (lambda: lambda x: x.to_sparse().mul(2).to_dense(), "sparse"),
        (lambda: lambda x: x.clone().resize_(2), "resizes"),
        (lambda: with_gradients, "gradients"),
        (lambda: lambda x: x * float(np.from_dlpack(x).sum()), "__dlpack__"),
        (lambda: lambda x: f"{x}", "__repr__"),
        (lambda: functools.partial(smoothed, collections.deque(maxlen=3)), "keeps state"),
        (
            lambda: functools.partial(lambda rng, x: x * rng.random(), random.Random(0)),
            "keeps state",
        ),
        (
            lambda: functools.partial(lambda rng, x: x * rng.random(), np.random.default_rng(0)),
            "keeps state",
        ),
        (lambda: in_autocast, "autocast"),
        (lambda: reseeding, "random generator"),
        (lambda: written_unseen, "no PyTorch operator has written"),
    ],
)
def test_what_no_plan_can_repeat_runs_eagerly_with_a_warning(build, reason):
    def results(model):
        for seed in (torch.manual_seed, random.seed, np.random.seed):
            seed(0)
        return [model(torch.arange(3.0) + i) for i in range(6)]

    with pytest.warns(FallbackWarning, match=reason) as warned:
        fast = static(build(), (torch.ones(3),))
        found = results(fast)
    assert_like_eager(found, results(build()), True)
    assert len(warned) == len(fast.eager_reasons) == 1


def test_transforms_of_torch_func_are_planned():
    model = torch.func.vmap(torch.func.grad(lambda y: y.sin().softmax(0)[0]))
    x = torch.randn(2, 3)
    assert_like_eager(static(model, (torch.ones(2, 3),), exact=True)(x), model(x), True)


def test_a_hook_that_keeps_activations_sees_each_call_once():
    model, kept = nn.Sequential(nn.Linear(2, 2), nn.ReLU()), collections.deque()
    model[0].register_forward_hook(lambda _module, _inputs, y: kept.append(y))
    fast = static(model)
    with pytest.warns(FallbackWarning, match="keeps state"):
        for _ in range(5):
            fast(torch.ones(2))
    assert len(kept) == 5


def test_a_model_that_fills_a_cache_is_planned_afterwards():
    cache = {}
    fast = static(lambda x: x + cache.setdefault("table", torch.arange(3)), (torch.ones(3),))
    assert [fast(torch.ones(3))[2] for _ in range(3)] == [3, 3, 3]
    assert fast.plan_count == 1


def test_an_input_that_is_not_on_the_cpu_is_named():
    fast = static(torch.neg, (torch.ones(2),))
    with pytest.warns(FallbackWarning, match="a tensor on meta"):
        assert fast(torch.ones(2, device="meta")).is_meta


def test_it_says_how_each_operator_runs():
    def model(x):
        return (x.t() + torch.arange(2.0).cos()).cumsum(0).flip(0)

    assert static(model, (torch.ones(2, 2),)).operators == {
        "t": {"view": 1},
        "arange": {"folded": 1},
        "cos": {"folded": 1},
        "add.Tensor": {"kernel": 1},
        "cumsum": {"out": 1},
        "flip": {"call": 1},
    }
    assert "kernel" not in ways(static(model, (torch.ones(2, 2),), exact=True))


def test_freezing_folds_the_weights():
    model, x = nn.Sequential(nn.Linear(40, 50), nn.BatchNorm1d(50)).eval(), torch.randn(30, 40)
    scaled = nn.Parameter(torch.rand(50))
    fast = static(lambda x: model(x) * scaled.exp(), (x,), freeze=True)
    assert_like_eager(fast(x), (model(x) * scaled.exp()).detach(), False)
    assert fast.operators["exp"] == {"folded": 1}


def test_it_can_stand_for_a_forward_method():
    model = nn.Linear(2, 2)
    model.forward = static(model.forward)
    assert list(inspect.signature(model.forward).parameters) == ["input"]
    twin, x = copy.deepcopy(model), torch.ones(2)
    assert torch.equal(model(x), twin(x))
    freed = weakref.ref(model.weight)
    del model
    gc.collect()
    assert freed() is None


def test_it_keeps_no_argument_and_no_result():
    fast = static(lambda x: (x.flip(0) + 1)[1:], exact=True)
    for _ in range(3):
        x = torch.ones(3)
        watched = [weakref.ref(x), weakref.ref(fast(x))]
        del x
        assert [each() for each in watched] == [None, None]


def test_it_needs_neither_dynamo_nor_a_compiler(run_program):
    source = """
import sys, torch
from willrun.torch import static
fast = static(torch.nn.Linear(2, 2), (torch.ones(2),))
print(fast(torch.ones(2)).shape[0], fast.plan_count, "torch._dynamo" in sys.modules)
"""
    assert run_program(source, PATH="").stdout.split() == ["2", "1", "False"]
