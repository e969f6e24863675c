"""Each kernel against ATen, on seeded shapes and strides, at every vector width of this machine."""

import math
import random
import subprocess

import pytest
import torch
import torch.nn.functional as F

from support.program import ROOT
from support.runtimes import always_on_kernels, assert_like_eager, ways
from willrun import _core

pytestmark = pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")

# docs/static-runtime.md states these.
ELEMENTWISE = {"rtol": 2e-6, "atol": 1e-6}
SUMS = {"rtol": 1e-5, "atol": 1e-5}  # for terms of a size that keeps each sum near 1

TINY, HUGE = torch.finfo(torch.float32).tiny, torch.finfo(torch.float32).max
MAGNITUDES = [0.0, 1e-45, 1e-40, TINY, 1e-20, 1e-5, 1, 3, 20, 87.5, 88.5, 103, 1e6, 1e30, HUGE]
SPECIALS = torch.tensor(
    [*MAGNITUDES, math.inf, *(-each for each in MAGNITUDES), -math.inf, math.nan]
)


@pytest.fixture(autouse=True, params=["default", "avx2", "avx512"])
def width(request, monkeypatch):
    if request.param not in _core.instruction_sets():
        pytest.skip(f"this CPU has no {request.param}")
    torch.backends.cpu.get_cpu_capability()  # ATen reads the variable once, and keeps its own width
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", request.param)


class Draw(random.Random):
    def size(self, most=70):
        return self.choice([1, self.randint(1, 9), self.randint(1, most), self.randint(1, most)])

    def shape(self, least=1):
        return [self.size(5) for _ in range(self.randint(least, 4) - 1)] + [self.size()]

    def tensor(self, *shape, plain=False):
        """Contiguous, or permuted and sliced. NaNs lie all around it."""
        order = list(range(len(shape)))
        margins, steps = [0] * len(shape), [1] * len(shape)
        if not plain and self.random() < 0.5:
            self.shuffle(order)
        if not plain and self.random() < 0.4:
            margins = [self.randint(0, 2) for _ in shape]
            steps = [self.choice([1, 1, 1, 2]) for _ in shape]
        outer = [shape[i] * steps[i] + margins[i] for i in order]
        memory = torch.full((math.prod(outer) + 67,), math.nan)[33:-34]
        whole = memory.view(outer).permute([order.index(i) for i in range(len(shape))])
        view = whole[tuple(map(slice, margins, [None] * len(shape), steps))]
        return view.copy_(torch.randn(shape))

    def broadcast_to(self, shape):
        kept = shape[self.choice([0, 0, self.randint(0, len(shape))]) :]
        return self.tensor(*[1 if self.random() < 0.2 else size for size in kept])


def run(function, *inputs, **options):
    """Gives our result, ATen's, and whether kernels did it all."""
    fast = always_on_kernels(function, **options)
    found, expected = fast(*inputs), function(*inputs)
    assert found.stride() == expected.stride()
    return found, expected, ways(fast) <= {"kernel", "view", "folded"}


def sweep(case, tolerance, seeds=120, least_share=0.5, poisons=()):
    """With `poisons`, every third case has one of those among its first input's elements."""
    by_kernels = 0
    for seed in range(seeds):
        draw = Draw(seed)
        torch.manual_seed(seed)
        function, *inputs = case(draw)
        if poisons and seed % 3 == 0:
            inputs[0][tuple(map(draw.randrange, inputs[0].shape))] = draw.choice(poisons)
        found, expected, is_ours = run(function, *inputs)
        name_seed = f"seed {seed}: {{}}".format
        torch.testing.assert_close(found, expected, equal_nan=True, msg=name_seed, **tolerance)
        by_kernels += is_ours
    assert by_kernels >= seeds * least_share


UNARY = {
    **{
        name: getattr(torch, name)
        for name in "neg abs sqrt rsqrt reciprocal exp expm1 log log1p sin cos tanh erf".split()  # noqa: SIM905
    },
    **{
        name: getattr(F, name)
        for name in "relu relu6 sigmoid silu gelu mish elu selu softplus leaky_relu".split()  # noqa: SIM905
    },
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "hardtanh": F.hardtanh,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "clamp": lambda x: x.clamp(-0.5, 2),
    "clamp_min": lambda x: x.clamp(min=0),
    "clamp_max": lambda x: x.clamp(max=0),
    "rsub": lambda x: 1 - x,
    "scale": lambda x: x / 3,
    **{f"pow {power}": lambda x, power=power: x**power for power in (2, 3, 0.5, -0.5, -1)},
}
BINARY = {
    **{
        name: getattr(torch, name)
        for name in "add sub mul div maximum minimum lt le gt ge eq ne".split()  # noqa: SIM905
    },
    "add with alpha": lambda a, b: torch.add(a, b, alpha=0.5),
    "where": lambda a, b: torch.where(a > b, a, b),
    "masked_fill": lambda a, b: (a + b).masked_fill(b > 0, -math.inf),
    "addcmul": lambda a, b: torch.addcmul(a, b, b),
}
# Which zero these give depends in ATen on the element's place in its vector.
EITHER_ZERO = {"maximum", "minimum", "clamp_min", "clamp_max", "relu6"}
# ATen's own formulas overflow or cancel at the ends of the range, and by width.
NEAR_ZERO_ONLY_ABSOLUTELY = {"gelu", "gelu_tanh", "elu", "selu", "mish", "hardswish", "hardsigmoid"}


def assert_same_specials(name, found, expected):
    denormal_steps = 0 if found.dtype == torch.bool else 3e-45
    absolute = ELEMENTWISE["atol"] if name in NEAR_ZERO_ONLY_ABSOLUTELY else denormal_steps
    torch.testing.assert_close(found, expected, rtol=2e-6, atol=absolute, equal_nan=True)
    zeros = (found == 0) & (expected == 0)
    if name not in EITHER_ZERO:
        assert torch.equal(found[zeros].signbit(), expected[zeros].signbit())


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    sweep(lambda draw: (UNARY[name], draw.tensor(*draw.shape()).mul_(3)), ELEMENTWISE, 12, 1)
    with torch.backends.mkldnn.flags(enabled=False):  # on some CPUs its gelu of infinity is NaN
        assert_same_specials(name, *run(UNARY[name], SPECIALS)[:2])
    torch.testing.assert_close(
        *run(UNARY[name], torch.linspace(-30, 30, 4001))[:2], equal_nan=True, **ELEMENTWISE
    )


@pytest.mark.parametrize("name", BINARY)
def test_binary(name):
    def case(draw):
        shape = draw.shape()
        return BINARY[name], draw.tensor(*shape), draw.broadcast_to(shape)

    sweep(case, ELEMENTWISE, 16, 1)
    if name not in ("addcmul", "add with alpha"):  # ATen fuses their products at some widths
        assert_same_specials(name, *run(BINARY[name], SPECIALS[:, None], SPECIALS)[:2])


def test_chains():
    tame = ["neg", "abs", "sin", "tanh", "relu", "sigmoid", "gelu", "clamp", "rsub", "scale"]

    def case(draw):
        shape = draw.shape()
        steps = [
            (draw.choice(tame), draw.choice(["add", "mul", "where"]), draw.randrange(i + 3))
            for i in range(draw.randint(1, 14))
        ]

        def chain(*inputs):
            values = list(inputs)
            for unary, binary, other in steps:
                values.append(BINARY[binary](UNARY[unary](values[-1]), values[other]).tanh_())
            return values[-1]

        return chain, draw.broadcast_to(shape), draw.broadcast_to(shape), draw.tensor(*shape)

    sweep(case, SUMS, 60, 1)


@pytest.mark.parametrize("freeze", [False, True])
def test_linear(freeze):
    for seed in range(150):
        draw = Draw(seed)
        rows, depth, columns = draw.size(60), draw.size(300), draw.size(200)
        weight = draw.tensor(columns, depth).div_(depth**0.5)
        bias = draw.choice([None, draw.tensor(columns, plain=True)])
        activate = draw.choice([torch.relu, F.gelu, torch.clone])
        found, expected, is_ours = run(
            lambda x: activate(F.linear(x, weight, bias)),  # noqa: B023
            draw.tensor(rows, depth),
            freeze=freeze,
        )
        torch.testing.assert_close(found, expected, **SUMS)
        assert is_ours


def test_products():
    def case(draw):
        batch, rows, depth, columns = draw.size(4), draw.size(), draw.size(), draw.size()
        left = draw.tensor(batch, rows, depth).div_(depth**0.5)
        right = draw.tensor(batch, depth, columns)
        return draw.choice(
            [
                (torch.bmm, left, right),
                (torch.matmul, left, right[0]),
                (torch.mv, left[0], right[0, :, 0]),
                (torch.addmv, draw.tensor(rows), left[0], right[0, :, 0]),
                (torch.addmm, draw.broadcast_to([rows, columns]), left[0], right[0]),
                (torch.baddbmm, draw.broadcast_to([batch, rows, columns]), left, right),
            ]
        )

    sweep(case, SUMS, 250, 0.8, [math.nan, math.inf])


def test_reductions():
    def case(draw):
        shape = draw.shape()
        axes = draw.sample(range(len(shape)), draw.choice([1, 1, draw.randint(1, len(shape))]))
        reduce = draw.choice(
            [torch.sum, torch.mean, torch.amax, torch.amin, torch.linalg.vector_norm]
        )
        keep = draw.random() < 0.5
        x = draw.tensor(*shape).div_(math.prod(shape[axis] for axis in axes) ** 0.5)
        return lambda x: reduce(x, dim=axes, keepdim=keep), x

    sweep(case, SUMS, 250, poisons=[math.nan, math.inf, -math.inf])


@pytest.mark.parametrize("softmax", [F.softmax, F.log_softmax])
def test_softmax(softmax):
    def case(draw):
        return lambda x: softmax(x, -1), draw.tensor(*draw.shape()).mul_(draw.choice([1, 30]))

    sweep(case, SUMS, poisons=[math.nan, math.inf, -math.inf])
    found, expected, _ = run(lambda x: softmax(x, -1), torch.full((2, 19), -math.inf))
    assert found.isnan().all()
    assert expected.isnan().all()


def test_norms():
    def case(draw):
        shape = draw.shape(2)
        shape[-1] += 2
        row = shape[-draw.randint(1, 2) :]
        weight, bias = (draw.choice([None, draw.tensor(*row, plain=True)]) for _ in range(2))
        x = draw.tensor(*shape, plain=draw.random() < 0.6)
        if draw.random() < 0.5:
            return lambda x: F.layer_norm(x, row, weight, bias), x
        return lambda x: F.rms_norm(x, row, weight), x

    sweep(case, SUMS, poisons=[math.nan, math.inf])


def test_batch_norm():
    def case(draw):
        x = draw.tensor(*draw.shape(2))
        mean, variance, weight, bias = (draw.tensor(x.shape[1]) for _ in range(4))
        variance.abs_().add_(0.5)
        return lambda x: F.batch_norm(x, mean, variance, weight, bias), x

    sweep(case, SUMS, 40, 1, [math.nan, math.inf])


def test_attention():
    def case(draw):
        batch, heads, group = draw.size(2), draw.size(3), draw.choice([1, 1, 2])
        queries, keys, depth = draw.size(40), draw.size(), draw.size(40)
        q = draw.tensor(batch, queries, heads * group, depth, plain=True).transpose(1, 2)
        k, v = (draw.tensor(batch, heads, keys, depth, plain=draw.random() < 0.7) for _ in "kv")
        kept = torch.rand(draw.choice([(queries, keys), (batch, 1, 1, keys)])) < 0.7
        kept[0] = draw.random() < 0.5  # some rows are fully masked
        added = torch.randn(kept.shape).masked_fill(~kept, -math.inf)
        options = draw.choice([{}, {"is_causal": True}, {"attn_mask": kept}, {"attn_mask": added}])
        options |= {"scale": draw.choice([None, 0.1]), "enable_gqa": group > 1}
        return lambda *given: F.scaled_dot_product_attention(*given, **options), q, k, v

    sweep(case, SUMS, 150, 0.7)


def padding_mask(draw, batch, heads, queries, keys):
    """Mostly one for padding, and otherwise one that could be mistaken for that."""
    lengths = torch.tensor([draw.choice([0, keys, *[draw.size(keys)] * 4]) for _ in range(batch)])
    kept = torch.arange(keys) < lengths.view(-1, 1, 1, 1)
    kept = draw.choice([kept, kept, kept.flip(-1), kept & (torch.rand(keys) < 0.8), kept[:1]])
    kept = kept.repeat(1, draw.choice([1, heads]), draw.choice([1, queries]), 1)
    if draw.random() < 0.3:  # one query of one head sees more
        kept[draw.randrange(len(kept)), -1, -1, draw.choice([0, -1])] = True
    hidden = draw.choice([None, None, -math.inf, -HUGE, -3.0])
    if hidden is None:
        return kept
    return torch.randn(keys).masked_fill(~kept, hidden)


def test_attention_on_padded_batches():
    def case(draw):
        batch, heads, depth = draw.size(4), draw.choice([2, 4]), draw.choice([33, 40])
        queries, keys, width = draw.size(20), draw.randint(12, 40), heads * depth
        weights = torch.randn(2, width, 64) / 8
        bias = draw.choice([None, torch.randn(width)])
        axes = draw.choice([(0, 1), (1, 0)])  # of the batch and the tokens
        also_reads = draw.choice([None, None, None, 0, 1])

        def attend(x, q, mask):
            made = [F.linear(x, each, bias) for each in weights]
            k, v = (
                each.unflatten(-1, (heads, -1)).permute(axes[0], 2, axes[1], 3) for each in made
            )
            out = F.scaled_dot_product_attention(q, k, v, mask)
            return out if also_reads is None else out + made[also_reads].mean()

        x = torch.randn([(batch, keys)[axis] for axis in axes] + [64])
        q = torch.randn(batch, heads, queries, depth)
        return attend, x, q, padding_mask(draw, batch, heads, queries, keys)

    sweep(case, SUMS, 90, 0.9, [math.nan, math.inf])


@pytest.mark.parametrize("freeze", [False, True])
def test_one_plan_follows_each_calls_padding(freeze):
    weights = torch.randn(64, 64) / 8, torch.randn(64, 64).t() / 8

    def attend(x, mask):
        k, v = (F.linear(x, each)[:, None] for each in weights)
        mask = mask.clone()
        early = F.linear(x, weights[0])[:, None]
        first = F.scaled_dot_product_attention(x[:, None], k, v, mask)
        return first + F.scaled_dot_product_attention(first, early, first, mask.logical_not_())

    fast, x = always_on_kernels(attend, freeze), torch.randn(3, 30, 64)
    for lengths in ([30, 4, 11], [1, 30, 29], [0, 17, 30], [30, 30, 30]):
        mask = torch.arange(30) < torch.tensor(lengths).view(3, 1, 1, 1)
        torch.testing.assert_close(fast(x, mask), attend(x, mask), **SUMS)
    assert fast.plan_count == 1


def test_a_nan_in_the_weights_shows_even_if_every_key_is_masked():
    def attend(x, weight, mask):
        return F.scaled_dot_product_attention(x, x, F.linear(x, weight), mask)

    weight = torch.randn(64, 64)
    weight[5, 0] = math.nan
    mask = torch.arange(40) < torch.tensor([0, 9]).view(2, 1, 1, 1)
    found, expected, is_ours = run(attend, torch.randn(2, 1, 40, 64), weight, mask)
    assert is_ours
    assert expected[..., 5].isnan().all()
    assert torch.equal(found.isnan(), expected.isnan())


def test_moves():
    def case(draw):
        shape, dtype = draw.shape(), draw.choice([torch.float32] * 3 + [torch.int16, torch.float64])
        axis = draw.randrange(len(shape))
        parts = [draw.tensor(*shape).mul_(9).to(dtype) for _ in range(draw.randint(1, 4))]
        shape[axis] = draw.randint(0, 3)
        table = draw.tensor(9, draw.size(), plain=True).to(dtype)
        ids = torch.randint(9, draw.shape(), dtype=draw.choice([torch.int64, torch.int32]))
        return draw.choice(
            [
                (lambda *each: torch.cat(each, axis), *parts, torch.ones(shape, dtype=dtype)),
                (lambda *each: torch.stack(each, axis), *parts),
                (lambda x: x.transpose(0, axis).contiguous(), parts[0]),
                (F.embedding, ids[..., ::2], table),
            ]
        )

    sweep(case, {"rtol": 0, "atol": 0}, 200, 0.8)


def test_convolution():
    def case(draw):
        sides, groups = draw.choice([1, 2, 2]), draw.choice([1, 1, 2, 5])
        window = [draw.randint(1, 4) for _ in range(sides)]
        steps, dilation = ([draw.choice([1, 1, 2, 3]) for _ in window] for _ in range(2))
        padding = [draw.randint(0, 2) for _ in window]
        image = [size * gap + draw.size(20) for size, gap in zip(window, dilation, strict=True)]
        weight = draw.tensor(groups * draw.size(20), draw.size(6), *window, plain=True)
        weight /= weight[0].numel() ** 0.5
        bias = draw.choice([None, torch.randn(len(weight))])
        convolve = F.conv1d if sides == 1 else F.conv2d
        x = draw.tensor(draw.size(3), groups * weight.shape[1], *image, plain=True)
        return lambda x: convolve(x, weight, bias, steps, padding, dilation, groups), x

    sweep(case, SUMS, 150, 0.8, [math.nan])


def test_depthwise_convolution():
    def case(draw):
        sides, channels = draw.choice([1, 2, 2, 2]), draw.size(9)
        window = [draw.choice([1, 2, 3, 3, 5, 7]) for _ in range(sides)]
        steps, dilation = ([draw.choice([1, 1, 2, 3]) for _ in window] for _ in range(2))
        padding = [draw.randint(0, 3) for _ in window]
        image = [(n - 1) * gap + draw.size(40) for n, gap in zip(window, dilation, strict=True)]
        weight = draw.tensor(channels * draw.choice([1, 1, 3]), 1, *window, plain=True)
        weight /= weight[0].numel() ** 0.5
        bias = draw.choice([None, torch.randn(len(weight))])
        convolve = F.conv1d if sides == 1 else F.conv2d
        x = draw.tensor(draw.size(3), channels, *image, plain=True)
        return lambda x: convolve(x, weight, bias, steps, padding, dilation, channels), x

    sweep(case, SUMS, 80, 0.9, [math.nan, math.inf])


def test_pointwise_convolution():
    def case(draw):
        x = draw.tensor(draw.size(3), draw.size(), draw.size(12), draw.size(12), plain=True)
        weight = draw.tensor(draw.size(), x.shape[1], 1, 1, plain=True).div_(x.shape[1] ** 0.5)
        bias = draw.choice([None, torch.randn(len(weight))])
        activate = draw.choice([torch.relu, torch.clone])
        return lambda x: activate(F.conv2d(x, weight, bias)), x

    sweep(case, SUMS, 40, 0.9, [math.nan])


def test_pointwise_convolution_with_the_channels_last():
    def case(draw):
        x = draw.tensor(draw.size(3), draw.size(12), draw.size(12), draw.size(), plain=True)
        weight = draw.tensor(draw.size(), x.shape[3], 1, 1, plain=True).div_(x.shape[3] ** 0.5)
        options = draw.choice([(), (), (), (2,), (1, 1)])
        bias = draw.choice([None, torch.randn(len(weight))])
        return lambda x: F.gelu(F.conv2d(x, weight, bias, *options)), x.permute(0, 3, 1, 2)

    sweep(case, SUMS, 60, 0.6, [math.nan])


def test_winograd_convolution():
    def case(draw):
        groups, inward = draw.choice([1, 1, 2]), draw.choice([32, 48, 80, 144])
        image = draw.choice([(7, 7), (14, 14), (draw.randint(9, 20), draw.randint(9, 45))])
        padding = [draw.randint(min(image) < 9, 3) for _ in image] if draw.random() < 0.5 else 1
        weight = draw.tensor(groups * draw.randint(16, 45), inward, 3, 3, plain=True)
        weight /= weight[0].numel() ** 0.5
        if draw.random() < 0.1:
            weight[3, 5, 1, 1] = math.inf
        bias = draw.choice([None, torch.randn(len(weight))])
        x = draw.tensor(draw.size(2), groups * inward, *image, plain=True)
        return lambda x: F.conv2d(x, weight, bias, 1, padding, 1, groups), x

    with torch.backends.nnpack.flags(enabled=False):  # which is Winograd's too
        sweep(case, SUMS, 60, 1, [math.nan, math.inf, -math.inf])


def test_winograd_does_not_overflow_before_the_sum_does():
    x, weight = torch.full((1, 32, 8, 8), HUGE / 2), torch.randn(16, 32, 3, 3) / 1000
    found, expected, is_ours = run(lambda x: F.conv2d(x, weight, padding=1), x)
    assert is_ours
    torch.testing.assert_close(found / HUGE, expected / HUGE, **SUMS)


def random_convolution(draw):
    """One by any of the methods, with an input."""
    inward, outward, window, groups = draw.choice(
        [
            (draw.size(9), draw.size(30), 3, 1),
            (draw.size(), draw.size(30), 1, draw.choice([1, 2])),
            (32, draw.randint(16, 30), 3, 1),
            (1, draw.size(2), draw.choice([3, 5]), draw.size(9)),
        ]
    )
    weight = torch.randn(groups * outward, inward, window, window) / (window * inward**0.5)
    options = (draw.choice([None, torch.randn(len(weight))]), draw.choice([1, 1, 2]), window // 2)
    image = draw.choice([(7, 7), (draw.size(20), draw.size(20)), (20, 21)])
    x = draw.tensor(draw.size(2), groups * inward, *image, plain=True)
    return lambda x: F.conv2d(x, weight, *options, 1, groups), x


def random_batch_norm(channels):
    mean, weight, bias = torch.randn(3, channels) / 2
    variance = torch.rand(channels) + 0.5
    return lambda x: F.batch_norm(x, mean, variance, weight, bias)


def with_epilogue(draw, convolve, x):
    """Stages in the order that an epilogue takes them, or else in any."""
    shape = convolve(x).shape
    norm, other = random_batch_norm(shape[1]), draw.tensor(*shape, plain=draw.random() < 0.8)
    row = draw.broadcast_to(shape)
    adds = [
        lambda y, z: y + z,
        lambda y, z: z + y,
        lambda y, z: y.add_(z),
        lambda y, z: z.add_(y),
        lambda y, _: y + y,
        lambda y, _: y + row,
    ]
    names = ["relu", "relu6", "hardswish", "silu", "gelu", "sigmoid", "clamp", "clamp_max"]
    activations = [*(UNARY[name] for name in names), torch.relu_, lambda y: y.clamp(1, -1)]
    stages = [
        lambda y, _: norm(y),
        draw.choice(adds),
        *(lambda y, _, f=f: f(y) for f in draw.sample(activations, draw.choice([1, 1, 2]))),
    ]
    stages = [stage for stage in stages if draw.random() < 0.8]
    if draw.random() < 0.3:
        draw.shuffle(stages)
    read_again = draw.randrange(12)

    def block(x):
        residual = other * 2
        values = [convolve(x)]
        for stage in stages:
            values.append(stage(values[-1], residual))
        return values[-1] - values[read_again] if read_again < len(stages) else values[-1]

    return block, x


def test_convolution_epilogues():
    def case(draw):
        return with_epilogue(draw, *random_convolution(draw))

    sweep(case, SUMS, 300, 0.95, [math.nan])


@pytest.mark.parametrize("name", ["relu", "relu6", "hardswish", "silu"])
def test_an_epilogue_activates_any_number(name):
    x = torch.cat([SPECIALS, torch.linspace(-100, 100, 4001)]).view(1, 1, -1)
    one = torch.ones(1, 1, 1)
    found, expected, is_ours = run(lambda x: UNARY[name](F.conv1d(x, one)), x)
    assert is_ours
    torch.testing.assert_close(found, expected, equal_nan=True, **ELEMENTWISE)


def test_an_epilogue_does_not_write_over_the_image():
    weight = torch.randn(30, 30, 1, 1) / 5

    def block(x):
        y = x.cos()
        return y.add_(F.conv2d(y, weight.flip(0))).add_(
            F.conv2d(y, weight.repeat(1, 1, 3, 3) / 3, padding=1)
        )

    torch.testing.assert_close(*run(block, torch.randn(1, 30, 40, 40))[:2], **SUMS)


def test_a_batch_norm_of_one_image_scales_its_rows():
    weight, norm = torch.randn(9, 4, 3, 3) / 6, random_batch_norm(9)
    found, expected, _ = run(lambda x: norm(F.conv2d(x, weight)), torch.randn(4, 11, 11))
    torch.testing.assert_close(found, expected, **SUMS)


@pytest.mark.parametrize("freeze", [False, True])
def test_lstm(freeze):
    for seed in range(25):
        draw = Draw(seed)
        torch.manual_seed(seed)
        flags = {name: draw.random() < 0.5 for name in ("bias", "batch_first", "bidirectional")}
        model = torch.nn.LSTM(draw.size(), draw.size(), draw.randint(1, 3), **flags).eval()
        steps, batch = draw.size(12), draw.size(14)
        x = draw.tensor(
            *((batch, steps) if model.batch_first else (steps, batch)), model.input_size
        )
        if seed % 3 == 0:
            x[0, 0, 0] = math.nan
        shape = (model.num_layers * (1 + model.bidirectional), batch, model.hidden_size)
        states = draw.choice([None, tuple(draw.tensor(*shape, plain=True) for _ in "hc")])
        fast = always_on_kernels(model, freeze)
        with torch.no_grad():
            assert_like_eager(fast(x, states), model(x, states), exact=False)
        assert fast.operators["lstm.input"] == {"kernel": 1}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_an_lstm_with_a_projection_is_left_to_aten():
    model, x = torch.nn.LSTM(5, 9, proj_size=4).eval(), torch.randn(3, 2, 5)
    fast = always_on_kernels(model)
    with torch.no_grad():
        assert_like_eager(fast(x), model(x), exact=False)
    assert fast.operators["lstm.input"] == {"call": 1}


def large_product(draw):
    rows, depth, columns = draw.choice(
        [
            (1, 700, 900),
            (3, 300, 1300),
            (20, 200, 500),
            (420, 700, 30),
            (30, 700, 420),
            (99, 99, 199),
        ]
    )
    rows, columns = rows + draw.randrange(min(rows, 20)), columns + draw.randrange(20)
    batch = draw.choice([[], [], [3]])
    left, right = draw.tensor(*batch, rows, depth), draw.tensor(*batch, depth, columns)
    multiply = torch.baddbmm if batch else torch.addmm
    activate = draw.choice([torch.relu, torch.clone])
    bias = draw.tensor(*draw.choice([[columns], [rows, 1], [rows, columns]]), plain=True)
    return lambda x: activate(multiply(bias, x, right)), left.div_(depth**0.5)


def large_attention(draw):
    heads, queries, keys = draw.size(3), draw.randint(100, 350), draw.randint(200, 370)
    q, k, v = (draw.tensor(1, heads, n, 9, plain=True) for n in (queries, keys, keys))
    kept = torch.rand(queries, keys) < 0.7
    options = draw.choice([{"is_causal": True}, {"attn_mask": kept}, {"attn_mask": kept.log()}])
    return lambda *given: F.scaled_dot_product_attention(*given, **options), q, k, v


def large_padded_attention(draw):
    batch, tokens = draw.randint(2, 5), draw.randint(100, 220)
    weights, mask = torch.randn(2, 64, 64) / 8, padding_mask(draw, batch, 1, tokens, tokens)

    def attend(x):
        return F.scaled_dot_product_attention(x, *(F.linear(x, each) for each in weights), mask)

    return attend, torch.randn(batch, 1, tokens, 64)


def large_convolution(draw):
    inward, outward, side, groups = draw.choice(
        [(8, 20, 50, 1), (90, 8, 56, 1), (60, 200, 6, 1), (16, 24, 60, 2), (40, 40, 50, 40)]
    )
    x = draw.tensor(draw.size(2), inward, side + draw.size(3), side + draw.size(3), plain=True)
    weight = draw.tensor(outward, inward // groups, 3, 3, plain=True)
    weight /= weight[0].numel() ** 0.5
    options = (torch.randn(outward), draw.size(2), draw.randint(1, 3), draw.size(2), groups)
    return lambda x: F.conv2d(x, weight, *options), x


def large_block(draw):
    inward, outward, side, window, groups = draw.choice(
        [
            (32, 40, 37, 3, 1),
            (96, 130, 7, 3, 1),
            (20, 70, 45, 1, 1),
            (200, 300, 7, 1, 1),
            (50, 50, 41, 5, 50),
        ]
    )
    x = draw.tensor(draw.size(2), inward, side, side, plain=True)
    weight = torch.randn(outward, inward // groups, window, window)
    weight /= weight[0].numel() ** 0.5
    return with_epilogue(draw, lambda x: F.conv2d(x, weight, None, 1, window // 2, 1, groups), x)


def large_rows(draw):
    shape = (3, draw.randint(20, 30), draw.randint(30, 40), draw.randint(80, 99))
    x, plain = draw.tensor(*shape), draw.tensor(*shape, plain=True)
    return draw.choice(
        [
            (lambda x, y: (x * y).tanh_() + y, x, draw.broadcast_to(shape)),
            (lambda x: F.layer_norm(x, shape[-1:]).softmax(-1), plain),
            (lambda x: F.max_pool2d(x, 3, 2, 1), plain),
            (lambda x: x.mean((2, 3)), plain),
        ]
    )


@pytest.mark.parametrize(
    "case",
    [
        large_product,
        large_attention,
        large_padded_attention,
        large_convolution,
        large_block,
        large_rows,
    ],
)
def test_blocks_give_the_same_on_any_number_of_threads(case):
    threads = torch.get_num_threads()
    try:
        for seed in range(30 if case in (large_product, large_block, large_rows) else 12):
            freeze = seed % 2 == 0
            draw = Draw(seed)
            torch.manual_seed(seed)
            function, *inputs = case(draw)
            torch.set_num_threads(1)
            alone, expected, is_ours = run(function, *inputs, freeze=freeze)
            assert is_ours, seed
            torch.testing.assert_close(alone, expected, **SUMS)
            torch.set_num_threads(draw.choice([2, 3, 5]))
            shared = always_on_kernels(function, freeze)(*inputs)
            assert torch.equal(shared, alone), seed
    finally:
        torch.set_num_threads(threads)


def test_pooling():
    def case(draw):
        sides = draw.choice([1, 2, 2])
        window, steps = ([draw.randint(1, 4) for _ in range(sides)] for _ in range(2))
        padding = [draw.randint(0, size // 2) for size in window]
        pool = getattr(F, f"{draw.choice(['max', 'avg'])}_pool{sides}d")
        x = draw.tensor(
            draw.size(2), draw.size(4), *[n + draw.size(40) for n in window], plain=True
        )
        return lambda x: pool(x, window, steps, padding), x

    sweep(case, SUMS, 150, 1, [math.nan, math.inf, -math.inf])


def test_denormals_are_not_flushed():
    x = torch.full((3, 40), 1e-42)
    for function in (lambda x: x @ torch.ones(40, 20), lambda x: x.sum(1), lambda x: x + x):
        found, expected, is_ours = run(function, x)
        assert is_ours
        assert torch.equal(found, expected)
        assert found.min() > 0


def test_no_code_for_a_wider_set_can_be_linked_in_for_a_narrower_one():
    """The linker keeps any one copy of a weak function."""
    for name in ("avx2", "avx512"):
        (built,) = ROOT.glob(f"build/test/src/CMakeFiles/willrun_kernels_{name}.dir/**/*.o")
        symbols = subprocess.check_output(["nm", "-C", "--defined-only", built], text=True)
        weak = [line for line in symbols.splitlines() if " W " in line]
        assert weak
        assert all(name in line or "bad_variant_access" in line for line in weak)
