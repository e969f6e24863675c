"""Plans that were derived for other shapes, against eager, on operators that nobody chose."""

import random
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_flatten, tree_unflatten

from support.runtimes import assert_like_eager, outcome_of
from willrun.torch import static

# Each keeps the shape [batch, length, 6].
STEPS = [
    lambda a, b: a + b.sigmoid(),
    lambda a, b: (a @ b.mT).softmax(-1) @ b,
    lambda a, b: F.linear(a, b.new_ones(6, 6).tril()).tanh(),
    lambda a, b: F.scaled_dot_product_attention(a[:, None], b[:, None], b[:, None]).squeeze(1),
    lambda a, b: torch.cat([a[:, 1:], b[:, :1]], 1),
    lambda a, b: torch.cat([a[:, : a.shape[1] // 2], b[:, a.shape[1] // 2 :]], 1),
    lambda a, b: torch.cat([a[:, :3], b[:, 3:]], 1),
    lambda a, b: torch.cat([a, b], 1)[:, -a.size(1) :],
    lambda a, b: torch.cat(a.split(4, 1)[::-1], 1),
    lambda a, b: torch.cat(a.chunk(2)[::-1]),
    lambda a, b: torch.stack([a, b]).mean(0),
    lambda a, b: torch.stack(a.unbind(2)[::-1], 2),
    lambda a, b: a.transpose(0, 1).reshape(a.shape),
    lambda a, b: a.transpose(0, 1).contiguous().transpose(0, 1),
    lambda a, b: a.reshape(-1, 2, 3).transpose(1, 2).reshape_as(a),
    lambda a, b: a.flatten(1).unflatten(1, (6, -1)).mT,
    lambda a, b: a[:, -1:].expand_as(b) + 0,
    lambda a, b: a[-1] - b,
    lambda a, b: a[:, ::2].sum(1, keepdim=True).sin() + b,
    lambda a, b: (a + torch.arange(a.shape[1])[:, None]).cos(),
    lambda a, b: a / a.shape[0] + b / (b.numel() % 5 + 1),
    lambda a, b: a if a.shape[1] > 6 else b,
    lambda a, b: a * -1 if a.shape[0] == a.shape[1] else b,
    lambda a, b: a + 1 if b.is_contiguous() else a,
    lambda a, b: a[:, torch.arange(a.shape[1] - 1, -1, -1)],
    lambda a, b: a.index_select(1, torch.zeros(a.shape[1], dtype=torch.long)),
    lambda a, b: F.pad(a, (0, 0, 0, -a.shape[1] % 4))[:, -a.shape[1] :],
    lambda a, b: F.conv1d(a.mT, b.new_full((6, 6, 3), 0.1), padding=1).mT,
    lambda a, b: F.max_pool1d(a.mT, 2, ceil_mode=True).mT.repeat(1, 2, 1)[:, : a.shape[1]],
    lambda a, b: F.layer_norm(a + torch.arange(6.0) * 4, (6,)),
    lambda a, b: a.flip(1).roll(1, 0),
    lambda a, b: a.sort(1).values,
    lambda a, b: a + torch.rand(a.shape[1], 1),
    lambda a, b: torch.ones(b.shape),
    lambda a, b: a.clone().unsqueeze_(0).squeeze_(0),
    lambda a, b: a.tanh_(),
    lambda a, b: (a[:, 1:].mul_(0.5), a)[1],
    lambda a, b: (a[:, 0].copy_(b[:, -1] + 1), a)[1],
]
# Each rule, and some operators whose shapes are guessed. Given sizes that disagree, some of
# PyTorch's other operators write out of bounds.
CHECKED = """
    add addcmul where masked_fill clamp lerp clone copy_ to softmax cumsum tril flip roll sort
    sum mean amax max all argmax var logsumexp linalg.vector_norm
    zeros full new_ones ones_like arange repeat tile pad constant_pad_nd
    mm bmm mv addmm baddbmm addmv matmul linear einsum outer
    layer_norm rms_norm batch_norm group_norm normalize embedding embedding_bag
    conv1d conv2d conv_transpose1d conv_transpose2d max_pool1d max_pool2d avg_pool1d avg_pool2d
    adaptive_avg_pool2d interpolate pixel_shuffle
    cat stack gather index_select __getitem__ index_add scatter_add topk repeat_interleave
    view reshape flatten unflatten expand permute transpose movedim squeeze unsqueeze contiguous
    select slice narrow split split_with_sizes chunk unsafe_chunk unbind diagonal unfold
    sum_to_size broadcast_tensors fft.rfft fft.irfft stft
""".split()  # noqa: SIM905


def random_graph(draw):
    length = draw.randint(2, 12)
    steps = [
        (draw.choice(STEPS), draw.randint(max(0, i - 2), i + 1), draw.randint(0, i + 1))
        for i in range(length)
    ]

    def graph(x, y):
        values = [x, y]
        for step, first, second in steps:
            values.append(step(values[first], values[second]))
        return values[-1], values[length // 2], values[-1].shape

    return graph


@pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")
@pytest.mark.parametrize("exact", [True, False])
def test_random_graphs_on_random_shapes(exact):
    derived = calls = 0
    for seed in range(80):
        draw = random.Random(seed)
        graph = random_graph(draw)
        fast = static(graph, exact=exact)
        for call in range(12):
            batch, length = draw.randint(1, 9), draw.randint(1, 12)
            other = draw.choices([length, 1, length + 1], [10, 1, 1])[0]
            sides = []
            for each in (fast, graph):
                torch.manual_seed(call)
                inputs = torch.randn(batch, length, 6), torch.randn(batch, other + 1, 9)[:, 1:, :6]
                sides.append((outcome_of(each, *inputs), inputs))
            assert_like_eager(*sides, exact, tolerance=1e-4)
        derived, calls = derived + fast.counters.derived, calls + 12
    assert derived > calls / 3


def resized(tensor, shape):
    """With the same elements over and over, so that indices stay valid, and its axes in order."""
    if tensor.shape == shape or not tensor.numel():
        return tensor.clone()
    made = tensor.flatten()[torch.arange(torch.Size(shape).numel()) % tensor.numel()].view(shape)
    order = sorted(range(tensor.dim()), key=tensor.clone().stride, reverse=True)
    return torch.empty_permuted(shape, order, dtype=tensor.dtype).copy_(made)


def variants_of(leaves, draw):
    """Other sizes and integers: some that still agree with each other, and some that do not."""
    shapes = [list(each.shape) if isinstance(each, torch.Tensor) else [each] for each in leaves]
    places = [(i, k) for i, each in enumerate(shapes) for k, size in enumerate(each) if size > 1]
    yield shapes
    if not places:
        return
    for _ in range(6):
        first, axis = draw.choice(places)
        size, step = shapes[first][axis], draw.choice([-1, 1, 2, 3, 7])
        share = draw.choice([0, 0.5, 1, 1])
        changed = [list(each) for each in shapes]
        for i, k in places:
            if (i, k) == (first, axis) or (shapes[i][k] == size and draw.random() < share):
                changed[i][k] += step
        yield changed


def check_sample(info, sample, draw):
    """Gives how many plans were derived."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, each in enumerate(leaves) if type(each) in (torch.Tensor, int)]
    given = [leaves[i] for i in places]
    if any(type(each) is torch.Tensor and each.layout != torch.strided for each in given):
        return 0

    def model(*varying):
        named = dict(zip(places, varying, strict=True))
        first, args, kwargs = tree_unflatten([named.get(*x) for x in enumerate(leaves)], structure)
        return info.op(first, *args, **kwargs)

    def call(function, shapes):
        torch.manual_seed(0)
        inputs = [
            shape[0] if type(each) is int else resized(each, tuple(shape))
            for each, shape in zip(given, shapes, strict=True)
        ]
        return outcome_of(function, *inputs), inputs

    fast = static(model)
    for shapes in variants_of(given, draw):
        expected = call(model, shapes)
        try:
            assert_like_eager(call(model, shapes), expected, True)
        except Exception:  # eager itself is no oracle
            break
        assert_like_eager(call(fast, shapes), expected, False, tolerance=1e-3)
        if not fast.counters.derived and fast.counters.traces > 1:
            break
    return fast.counters.derived


@pytest.mark.slow
def test_pytorchs_own_samples_with_other_sizes():
    from support.samples import op_db, sweep

    warnings.simplefilter("ignore")
    infos = [each for each in op_db if each.name.removeprefix("nn.functional.") in CHECKED]
    draws = {each.full_name: random.Random(each.full_name) for each in infos}

    def check(info, sample):
        return check_sample(info, sample, draws[info.full_name])

    derived = sweep(infos, torch.float32, 12, check)
    assert derived > 1500
