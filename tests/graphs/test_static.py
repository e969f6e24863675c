"""The static runtime gives what eager gives, through both entries, with and without its kernels."""

import copy
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support import models
from support.runtimes import ENTRIES, assert_like_eager

pytestmark = pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")


@pytest.fixture(params=[True, False], ids=["exact", "kernels"])
def exact(request):
    return request.param


@pytest.fixture(params=ENTRIES)
def make(request, exact):
    with torch.no_grad():
        yield lambda model: ENTRIES[request.param](model, exact)


@pytest.fixture
def check(make, exact):
    """Compares results and inputs after each of some calls, of which the later ones use a plan."""

    def compare(model, make_inputs, calls=3):
        reference, fast = copy.deepcopy(model), make(model)
        for seed in range(calls):
            sides = []
            for each in (fast, reference):
                torch.manual_seed(seed)
                inputs = make_inputs()
                sides.append((each(*inputs), inputs, torch.rand(1)))
            assert_like_eager(*sides, exact)
        assert fast.plan_count > 0
        if isinstance(model, nn.Module):
            assert_like_eager(model.state_dict(), reference.state_dict(), exact)
        return fast

    return compare


def normal(*shapes):
    return lambda: [torch.randn(shape) for shape in shapes]


@pytest.mark.parametrize("name", models.CASES)
def test_the_benchmarks_models(check, name):
    check(models.build(name)[0], lambda: models.CASES[name]()[1])


def test_outputs_are_fresh(make):
    fast = make(lambda x: ((x + 1).relu(), torch.ones(3)))
    results = [fast(torch.full((4,), float(i))) for i in range(4)]
    results[2][1].zero_()
    assert [each[0][0] for each in results] == [1, 2, 3, 4]
    assert fast(torch.zeros(4))[1].sum() == 3
    assert len({tensor.data_ptr() for each in results for tensor in each}) == 8


def test_outputs_alias_as_in_eager(make):
    def model(x):
        y = x * 2
        return x, x[1:].t(), y, y, y[0], y.view(-1)

    fast = make(model)
    for _ in range(3):
        x = torch.rand(5, 3)[1:]
        found = same, view, y, again, row, flat = fast(x)
        assert_like_eager(found, model(x), True)
        assert same is x
        assert y is again
        assert view.data_ptr() == x[1].data_ptr()
        assert row.data_ptr() == flat.data_ptr() == y.data_ptr()


def test_inputs_are_mutated(check):
    def model(x, y):
        before = x * 2
        x[1:].add_(y[1:]).relu_()
        y.t()[0] = 7
        return before + x

    check(model, normal((4, 3), (4, 3)))


def test_inputs_that_overlap(check):
    def overlapping():
        base = torch.randn(8)
        return base[:6], base[2:]

    check(lambda x, y: (y * 2, x.mul_(3), y * 2 + 1), overlapping)


def test_one_tensor_given_twice_and_then_two(make):
    fast, x, y = make(lambda a, b: a - 2 * b), torch.ones(3), torch.zeros(3)
    assert [fast(*pair)[0] for pair in [(x, x), (x, x), (x, y), (x, y), (x, x)]] == [
        -1,
        -1,
        1,
        1,
        -1,
    ]


def test_autograd_notices_a_mutated_input(make):
    fast = make(lambda x: x[1:].add_(1).sum())
    for _ in range(3):
        x = torch.ones(3)
        fast(x)
        assert x._version > 0


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(3)
        self.register_buffer("cache", torch.zeros(8, 3))
        self.register_buffer("step", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.cache.index_copy_(0, self.step, self.norm(x)[:1])
        self.step += 1
        return self.cache.sum(0)


def test_buffers_are_mutated(check):
    check(Counting(), normal((4, 3)), calls=5)


@pytest.mark.parametrize(
    "layout",
    [
        lambda x: x.transpose(1, 3),
        lambda x: x[:, 1:, ::2],
        lambda x: x[:1].expand(3, -1, -1, -1),
        lambda x: x.contiguous(memory_format=torch.channels_last),
        lambda x: x[:0],
        lambda x: x[:, :, :, :0],
    ],
)
def test_layouts_of_inputs(check, layout):
    def model(x):
        return x.sin() * 2, x.sum(1), torch.cat([x, x], 1), x.softmax(-1), x.flatten(1), x @ x.mT

    check(model, lambda: [layout(torch.randn(2, 4, 5, 6))])


@pytest.mark.parametrize(
    "dtype",
    "bool uint8 int8 int16 int32 int64 float16 bfloat16 float64 complex64 complex128".split(),  # noqa: SIM905
)
def test_dtypes(check, dtype):
    def model(x, ids):
        joined = torch.cat([x * x + x, x.conj().t()])
        return joined.index_select(0, ids), joined.sum(0), x * 0.1, x.clone(), x.view(torch.uint8)

    check(model, lambda: [(torch.rand(4, 4) * 3).to(getattr(torch, dtype)), torch.randint(8, (3,))])


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "uint16", "uint32", "uint64"])
def test_dtypes_that_only_store(check, dtype):
    check(
        lambda x: (x.t().contiguous(), x.float() + 1),
        lambda: [torch.rand(3, 4).mul(9).to(getattr(torch, dtype))],
    )


def test_random_operators_draw_as_in_eager(check):
    def model(x):
        noise = torch.rand(3) + torch.randn_like(x).mul(2)
        return F.dropout(x + noise, 0.5), torch.empty(3).uniform_(), torch.randperm(5)

    check(model, normal((4, 3)))


def test_weights_that_change_after_planning(make, exact):
    model, x = (
        nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU()).eval(),
        torch.randn(2, 4),
    )
    fast, linear = make(model), model[0]
    changes = [
        lambda: linear.weight.mul_(2),
        lambda: linear.weight.data.add_(1),
        lambda: model[1].running_var.fill_(3),
        lambda: setattr(linear.weight, "data", torch.randn(4, 4)),
        lambda: setattr(linear.weight, "data", torch.randn(4, 4).t()),
        lambda: setattr(linear, "bias", nn.Parameter(torch.randn(4))),
        lambda: model.load_state_dict({"0.bias": torch.randn(4)}, strict=False, assign=True),
        lambda: model.__setitem__(2, nn.Tanh()),
    ]
    fast(x)
    for change in changes:
        change()
        for _ in range(2):
            assert_like_eager(fast(x), model(x), exact)


@pytest.mark.parametrize("bad", [5, -6, 2**40, -(2**63)])
@pytest.mark.parametrize(
    "model",
    [
        lambda x, ids: F.embedding(ids, x) + 1,
        lambda x, ids: x[ids],
        lambda x, ids: x.index_select(1, ids),
        lambda x, ids: x.gather(0, ids[None]),
    ],
    ids=["embedding", "index", "index_select", "gather"],
)
def test_an_index_out_of_range_raises_eagers_error(check, exact, model, bad):
    fast = check(model, lambda: [torch.randn(5, 5), torch.randint(5, (2,))], calls=2)
    x, ids = torch.randn(5, 5), torch.tensor([0, bad])
    with pytest.raises((IndexError, RuntimeError)) as eagers:
        model(x, ids)
    with pytest.raises(eagers.type) as ours:
        fast(x, ids)
    assert str(ours.value) == str(eagers.value)
    assert_like_eager(fast(x, ids * 0), model(x, ids * 0), exact)


seen = []


@torch.library.custom_op("willrun_test::scale", mutates_args=("total",))
def scale(x: torch.Tensor, total: torch.Tensor, factor: float) -> torch.Tensor:
    seen.append(x)
    total += 1
    return x * factor


scale.register_fake(lambda x, total, factor: torch.empty_like(x))


def test_a_custom_operator_runs_once_in_each_call_and_may_keep_its_input(check):
    seen.clear()
    check(lambda x, total: scale(x + 1, total, 2.0).relu() + total, normal((3,), (3,)))
    assert len(seen) == 6
    assert_like_eager(seen[::2], seen[1::2], True)


@pytest.mark.parametrize("captured", [False, True])
def test_shapes_and_branches_that_depend_on_the_data(make, exact, captured):
    def model(x, total):
        total += torch.rand(())
        kept = x[x > 0] * 2
        rest = torch.arange((x < 0).sum().item()) + x.round().unique().sum()
        return (kept + 1 if kept.sum() > 3 else kept - 1), rest, x.nonzero()

    warnings.filterwarnings("ignore", ".*keep changing with the data")
    with torch._dynamo.config.patch(
        capture_dynamic_output_shape_ops=captured, capture_scalar_outputs=captured
    ):
        fast = make(model)
        for seed in [0, 0, 1, 0, *range(20)]:
            sides = []
            for each in (fast, model):
                torch.manual_seed(seed)
                total = torch.zeros(())
                sides.append((each(torch.randn(6), total), total, torch.rand(1)))
            assert_like_eager(*sides, exact)


def test_each_branch_gets_a_plan(make):
    fast = make(lambda x: x.mul_(2) + 1 if x.add_(1).sum() > 0 else x - 1)
    assert [fast(torch.tensor([sign * 3.0])).item() for sign in (1, -1) * 20] == [9, -3] * 20


def test_each_shape_gets_a_plan(check):
    sizes = iter([each for size in (2, 3, 5, 3, 2, 5) for each in (size, size)])
    fast = check(nn.Linear(4, 3), lambda: [torch.randn(next(sizes), 4)], calls=6)
    assert fast.plan_count >= 3


def test_calls_from_several_threads(make, exact):
    model = nn.Sequential(nn.Linear(64, 512), nn.GELU(), nn.LayerNorm(512), nn.Linear(512, 8))
    fast, start = make(model), threading.Barrier(4)
    inputs = [torch.randn(rows, 64) for rows in (48, 48, 96, 96)]
    for x in inputs:
        fast(x)

    def work(x):
        start.wait()
        return [fast(x) for _ in range(100)]

    with ThreadPoolExecutor(4) as pool:
        for x, results in zip(inputs, list(pool.map(work, inputs)), strict=True):
            assert_like_eager(results, [model(x)] * 100, exact)


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda: nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), (2, 5, 16)),
        (lambda: nn.TransformerEncoderLayer(16, 4, 8, 0, "gelu", 1e-5, True, True), (1, 7, 16)),
        (lambda: nn.TransformerEncoderLayer(16, 2, 32), (5, 2, 16)),
        (lambda: nn.Sequential(nn.Conv1d(4, 6, 3, padding="same"), nn.GroupNorm(2, 6)), (2, 4, 9)),
        (lambda: nn.Sequential(nn.ConvTranspose2d(2, 2, 3), nn.Upsample((9, 9))), (1, 2, 4, 4)),
        (lambda: nn.Sequential(nn.InstanceNorm2d(2), nn.PReLU(), nn.Dropout()), (1, 2, 4, 4)),
    ],
)
def test_standard_layers(check, build, shape):
    check(build().eval(), normal(shape))
