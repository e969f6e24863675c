"""One trace serves many shapes, and never one for which the model would do something else."""

import contextvars
import dataclasses
import functools
import math
import random
import threading
import warnings

import einops
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support import models
from support.runtimes import ENTRIES, assert_like_eager, outcome_of
from willrun.torch import static

pytestmark = pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")
SIZES = (5, 9, 2, 33, 1, 0, 4, 16, 17, 5)


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def check(model, make, sizes=SIZES, exact=True, **options):
    fast = static(model, exact=exact, **options)
    for size in sizes:
        sides = []
        for each in (fast, model):
            torch.manual_seed(size)
            inputs = make(size)
            sides.append((outcome_of(each, *inputs), inputs))
        assert_like_eager(*sides, exact, tolerance=1e-4)
    return fast


def rows(size):
    return (torch.randn(size, 3),)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("name", ["mlp", "rank1", "encoder", "policy", "convnet"])
def test_one_trace_serves_every_batch(name, exact):
    model, inputs = models.build(name)
    fast = check(
        model, lambda n: [each.repeat_interleave(n, 0) for each in inputs], (3, 2, 7, 16), exact
    )
    assert (fast.counters.traces, fast.counters.derived, fast.shape_limits) == (1, 3, [])


class ChannelsLast(nn.Module):
    def forward(self, x):
        return x.permute(0, 3, 1, 2)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
        lambda: nn.Sequential(
            nn.Unflatten(2, (2, 4)), ChannelsLast(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        ),
        lambda: nn.LSTM(8, 5, 2, bidirectional=True),
        lambda: nn.Sequential(nn.Linear(8, 4, bias=False), nn.Flatten(0, 1), nn.GRUCell(4, 3)),
    ],
)
def test_and_every_length(build, mode):
    model = build().eval()
    with mode():
        fast = check(model, lambda n: (torch.randn(n, 40 - n, 8),), (3, 2, 20, 8, 38), False)
    assert (fast.counters.traces, fast.counters.derived) == (1, 4)


def test_an_example_spares_requests_the_trace():
    fast = static(nn.Linear(3, 2), rows(4))
    assert [len(fast(*rows(size))) for size in range(2, 200)] == list(range(2, 200))
    assert (fast.counters.misses, fast.counters.traces, fast.plan_count) == (0, 1, 64)


def test_the_backend_traces_a_dynamic_graph_once():
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Flatten(0))
    fast = ENTRIES["backend"](model, True)
    for size in range(2, 20):
        x = torch.randn(size, 3)
        assert_like_eager(fast(x), model(x), True)
    assert [each.counters.traces for each in fast.runners] == [1, 1]


@functools.cache
def halved(size):
    return size // 2


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x + 1 if x.shape[0] > 8 else x - 1,
        lambda x: x + 1 if isinstance(x.size(0), int) and x.size(0) > 8 else x - 1,
        lambda x: x + 1 if x.shape[0] % 2 else x - 1,
        lambda x: x + 1 if x.shape == (9, 3) else x - 1,
        lambda x: x + 1 if torch.numel(x) > 20 else x - 1,
        lambda x: x * x.shape[0] ** -0.5 if x.numel() else x,
        lambda x: x * x.shape.numel(),
        lambda x: x * min(x.shape[0], 8) + max(x.shape) - abs(7 - x.size(0)),
        lambda x: x * {5: 1, 9: 2}.get(x.shape[0], 3),
        lambda x: x * len(f"{x.shape[0]}") * len(str(x.shape)),
        lambda x: x * sum(divmod(x.shape[0], 4)) + (x.shape[0] >> 1) + x.shape[0].bit_length(),
        lambda x: x * torch.tensor(x.shape[0]) + torch.tensor([1, 2, x.shape[0]]),
        lambda x: x[: halved(x.shape[0])],
        lambda x: sum(row for row in x),
        lambda x: [x] * x.shape[0],
        lambda x: (x.shape, x.stride(), x.shape[0] // -2, slice(x.shape[0]), x.shape[0] / 2),
        lambda x: {x.shape[0]: x, "count": x.numel()},
        lambda x: (torch.numel(x), divmod(x.size(0), 4), divmod(50, x.size(0) + 1)),
        lambda x: x * (x.size(0) / 4) + (1 - x.size(0) / 2) * round(x.size(0) / 3) + 1,
        lambda x: x + math.ceil(x.size(0) / -4) if x.size(0) / 2 > 4 else x - int(x.size(0) / 2),
        lambda x: x[:8] + 1,
        lambda x: x[4] + x[-5],
        lambda x: x[x.shape[0] - 2],
        lambda x: x[torch.tensor([4])],
        lambda x: x.view(5, -1),
        lambda x: (x + 1).as_strided((x.shape[0] + 1, 2), (2, 1), 3) * 2,
        lambda x: x + torch.ones(5, 3),
        lambda x: x.squeeze() + 1,
        lambda x: x.t()[:, :5].reshape(-1).add_(1),
        lambda x: x.sum_to_size(5, 3).add_(1),
        lambda x: x[x[:, 0] > 0] + 1,
        lambda x: x * torch.arange(x.shape[0]).sum().item(),
        lambda x: x.add_(1).diff(dim=0),
        lambda x: F.scaled_dot_product_attention(x, x, x, torch.ones(5, 5)),
    ],
)
@pytest.mark.parametrize("exact", [True, False])
def test_whatever_the_model_does_with_a_size(model, exact):
    check(model, rows, exact=exact)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: F.pad(x, (0, 0, 0, math.ceil(x.shape[0] / 4) * 4 - x.shape[0])),
        lambda x: einops.rearrange(x, "n (a b) -> (b n) a", a=3) + 1,
        lambda x: torch.fft.irfft(torch.fft.rfft(x, dim=0), x.shape[0], 0),
        lambda x: torch.stft(x.flatten(), 4, 2, window=torch.ones(4), return_complex=True),
        lambda x: F.pad(x.mT, (2, 1), mode="circular").repeat_interleave(x.shape[0], 0),
        lambda x: (x + 1).transpose_(0, 1),
        lambda x: x.t()[:, None].clone(),
    ],
)
def test_common_idioms_leave_a_size_symbolic(model):
    model(*rows(3))  # einops sets itself up
    fast = check(model, rows, (5, 9, 6, 33, 17))
    assert (fast.counters.misses, fast.shape_limits) == (1, [])


def test_a_custom_operator_is_never_run_again_for_a_wrong_guess():
    calls = []

    @torch.library.custom_op("willrun_shapes::tail", mutates_args=())
    def tail(x: torch.Tensor) -> torch.Tensor:
        calls.append(len(x))
        return x[-16:] + 1

    fast, sizes = static(lambda x: tail(x) * 2), [12, 13, 20, 12, 21]
    assert [len(fast(torch.ones(size))) for size in sizes] == [12, 13, 16, 12, 16]
    assert calls == sizes


def test_a_size_reaches_a_context_variable():
    length = contextvars.ContextVar("length")

    def model(x):
        length.set(x.shape[0])
        return x + 1

    warnings.filterwarnings("ignore", ".*calls this model eagerly")
    fast = static(model)
    for size in (12, 12, 12, 13, 14):
        fast(torch.ones(size))
        assert (type(length.get()), length.get()) == (int, size)


def test_a_run_of_special_cases_does_not_stop_the_general_one_from_being_found():
    fast = check(lambda x: x * sum(x.shape[0] > each for each in range(2, 7)), rows, range(2, 40))
    assert fast.counters.misses == 6


def test_an_inputs_layout_is_part_of_its_shape():
    layouts = [
        lambda n: torch.randn(n, 6),
        lambda n: torch.randn(6, n).t(),
        lambda n: torch.randn(n, 9)[:, :6],
        lambda n: torch.randn(n, 12)[:, ::2],
        lambda n: torch.randn(6).expand(n, 6),
        lambda n: torch.randn(n + 5).unfold(0, 6, 1),
    ]

    def model(x):
        return x * 2, x.reshape(-1), x.contiguous()

    for first in layouts:
        fast = static(model, first(3), exact=True)
        for x in (each(size) for each in (first, *layouts) for size in (4, 7)):
            found, expected = fast(x), model(x)
            assert_like_eager(found, expected, True)
            assert (found[2] is x) == (expected[2] is x)
        assert fast.counters.derived >= 2


@dataclasses.dataclass
class Cache:
    keys: torch.Tensor
    length: int


def test_a_cache_that_grows_and_counts():
    table = torch.randn(100, 4)

    def step(x, cache):
        x = x + table.narrow(0, cache.length, 1)
        cache.keys, cache.length = torch.cat([cache.keys, x]), cache.length + 1
        return F.scaled_dot_product_attention(x, cache.keys, cache.keys)

    fast = static(step, exact=True)
    caches = [Cache(torch.ones(2, 4), 2) for _ in range(2)]
    for x in torch.randn(99, 1, 4):
        sides = [(outcome_of(f, x, c), vars(c)) for f, c in zip((fast, step), caches, strict=True)]
        assert_like_eager(*sides, True)
    assert "exceeds dimension size" in sides[0][0]
    assert fast.counters.derived == 97


def test_each_branch_on_the_data_has_its_own_trace():
    fast = check(lambda x: x + 1 if x.sum() > 0 else x * 2, rows, range(2, 60))
    assert (fast.counters.traces, fast.counters.misses) == (2, 2)


def test_effects_happen_once_in_the_traced_call():
    def make(model):
        return lambda x: F.dropout(model(x.mul_(2)))

    ours, theirs = nn.BatchNorm1d(3), nn.BatchNorm1d(3)
    fast = static(make(ours), exact=True)
    for size in (4, 5, 6):
        sides = []
        for function, model in ((fast, ours), (make(theirs), theirs)):
            torch.manual_seed(size)
            x = torch.randn(size, 3)
            sides.append((function(x), x, model.state_dict(), torch.get_rng_state()))
        assert_like_eager(*sides, True)
    assert fast.counters.derived == 2


def test_weights_that_change_reach_derived_plans():
    model = nn.Linear(3, 2)
    fast = static(model, rows(4))
    for size, change in enumerate((lambda: model.bias.add_(1), model.reset_parameters), 5):
        change()
        model.weight = nn.Parameter(model.weight + 1) if size == 6 else model.weight
        x = torch.randn(size, 3)
        assert_like_eager(fast(x), model(x), False)


def test_frozen_weights_serve_any_number_of_shapes():
    weight = torch.randn(3, 40)
    fast = check(lambda x: x @ weight.exp(), rows, range(2, 30), False, freeze=True)
    assert fast.counters.traces == 1


@pytest.fixture(params=["alone", "beside another thread"])
def company(request):
    """A change can be undone only if no other thread has run."""
    done = threading.Event()

    def tick():
        while request.param != "alone" and not done.wait(1e-4):
            pass

    other = threading.Thread(target=tick)
    other.start()
    yield
    done.set()
    other.join()


def test_a_flag_that_the_model_sets_for_a_while_is_never_left_set(company):
    class Busy(nn.Module):
        def __init__(self):
            super().__init__()
            self.is_busy = False

        def forward(self, x):
            self.is_busy = True
            y = x + 1 if type(x) is torch.Tensor else x.sin()
            self.is_busy = False
            return y

    model = Busy()
    assert check(model, rows, (4,)).shape_limits == ["it changes its state for a part of each call"]
    static(model)(*rows(4))
    assert not model.is_busy


def test_a_size_that_the_model_stores_is_an_int(company):
    class Remembers(nn.Module):
        def forward(self, x):
            self.rows = x.shape[0]
            return x * self.rows

    warnings.filterwarnings("ignore", ".*keeps state")
    model = Remembers()
    fast = static(model)
    for size in (4, 4, 4, 5, 4):
        assert fast(torch.ones(size))[0] == size
        assert (type(model.rows), model.rows) == (int, size)


def test_a_cache_that_another_thread_empties_is_never_filled_with_a_stand_in():
    class Lazy(nn.Module):
        table = None

        def forward(self, x):
            if type(x) is not torch.Tensor:
                other = threading.Thread(target=setattr, args=(self, "table", None))
                other.start()
                other.join()
            if self.table is None:
                self.table = torch.ones(3)
            return x + self.table

    warnings.filterwarnings("ignore", ".*calls this model eagerly")
    model = Lazy()
    fast = static(model)
    assert [fast(torch.ones(size, 3)).sum() for size in (2, 3, 4)] == [12, 18, 24]
    assert model.table is None or type(model.table) is torch.Tensor


def test_it_names_the_line_that_fixes_a_size():
    def model(x):
        return x.view(len(x), -1)

    line = model.__code__.co_firstlineno + 1
    assert static(model, rows(4)).shape_limits == [f"{__file__}:{line} needs the value of a size"]


def test_a_wrong_guess_is_soon_given_up():
    fast = static(lambda x: x.diff(dim=0), exact=True)
    sizes = random.Random(0).sample(range(3, 500), 300)
    assert [len(fast(torch.ones(size))) + 1 for size in sizes] == sizes
    assert fast.counters.derived < 70
    assert fast.counters.traces <= 9
    assert fast.shape_limits == ["a result of diff has a shape that cannot be foreseen"]


def test_memory_does_not_grow_with_the_shapes_seen(run_program):
    source = """
import torch
from willrun.torch import static
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
fast = static(torch.nn.Sequential(*[torch.nn.Linear(4, 4), torch.nn.Tanh()] * 20).eval())
def serve(batches):
    for batch in batches:
        for length in range(2, 52):
            fast(torch.ones(batch, length, 4))
serve(range(80, 50, -1))
before = resident()
serve(range(2, 50))
print(resident() - before, fast.counters.derived)
"""
    growth, derived = map(int, run_program(source).stdout.split())
    assert growth < 4
    assert derived > 3800
