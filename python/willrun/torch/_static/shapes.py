"""The shapes of ATen's results, computed from sizes that may be symbolic.

A rule takes an operator's arguments in the schema's order, and gives the shape of each result, or
one shape for all. Our kernels check nothing, so the rule for an operator that they may take must
`require` all that ATen would. An operator without a rule is left to ATen, and its shape is guessed.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from willrun.torch._static.operators import Operator
from willrun.torch._static.sizes import Int, fix, hint_of, is_symbolic
from willrun.torch._static.trace import tensors_in
from willrun.torch._static.views import require

Shape = Sequence[Int]
Rule = Callable[..., list[Shape]]

# Their results have the shape that their tensors broadcast to.
_ELEMENTWISE = {
    *("clone", "_to_copy", "copy", "fill", "zero", "where", "masked_fill", "rsub", "floor_divide"),
    *("gelu", "silu", "mish", "elu", "softplus", "leaky_relu", "hardtanh", "hardswish"),
    *("hardsigmoid", "_softmax", "_log_softmax", "_safe_softmax", "cumsum", "cumprod", "tril"),
    *("triu", "dropout", "zeros_like", "ones_like", "full_like", "empty_like", "rand_like"),
    *("randn_like", "flip", "roll", "sort", "argsort"),
}
_REDUCTIONS = {
    *("sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin", "all", "any"),
    *("var", "std", "logsumexp", "linalg_vector_norm"),
}
_FACTORIES = {
    *("zeros", "ones", "full", "empty", "rand", "randn", "randint"),
    *("new_zeros", "new_ones", "new_full", "new_empty"),
}


def broadcast(*shapes: Shape) -> Shape:
    result = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [each for each in sizes if each != 1] or [1]
        require(all(each == first for each in others))
        result.append(first)
    return result[::-1]


def _require_same(first: Shape, *others: Shape) -> None:
    require(all(list(first) == list(each) for each in others))


def _require_fits(tensor: Tensor | None, shape: Shape) -> None:
    if tensor is not None:
        _require_same(broadcast(shape, tensor.shape), shape)


def _elementwise(*arguments: Any) -> list[Shape]:
    return [broadcast(*(each.shape for each in tensors_in(arguments)))]


def _reduction(parameters: list[str], *arguments: Any) -> list[Shape]:
    named = dict(zip(parameters, arguments, strict=True))
    shape, axes = arguments[0].shape, named.get("dim")
    axes = [axes] if isinstance(axes, int) else axes or range(len(shape))
    reduced = {each % max(len(shape), 1) for each in axes}
    kept = [i for i in range(len(shape)) if named.get("keepdim") or i not in reduced]
    return [[1 if i in reduced else shape[i] for i in kept]]


def _product(left: Tensor, right: Tensor) -> list[Shape]:
    if right.dim() == 1:
        _require_same(left.shape[1:], right.shape)
        return [left.shape[:1]]
    _require_same([*left.shape[:-2], left.shape[-1]], right.shape[:-1])
    return [[*left.shape[:-1], right.shape[-1]]]


def _product_and_bias(bias: Tensor, left: Tensor, right: Tensor, *_: Any) -> list[Shape]:
    shapes = _product(left, right)
    _require_fits(bias, shapes[0])
    return shapes


def _attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, *rest: Any
) -> list[Shape]:
    require(query.shape[-1] == key.shape[-1] and key.shape[-2] == value.shape[-2])
    batches = [list(each.shape[:-2]) for each in (query, key, value)]
    if rest[3]:  # grouped queries
        for batch in batches[1:]:
            require(batches[0][-1] % batch[-1] == 0)
            batch[-1] = batches[0][-1]
    _require_fits(mask, [*broadcast(*batches[:2]), query.shape[-2], key.shape[-2]])
    return [[*broadcast(*batches), query.shape[-2], value.shape[-1]]]


def _norm(x: Tensor, row: Shape, *rest: Any) -> list[Shape]:
    _require_same(x.shape[-len(row) :], row, *(each.shape for each in tensors_in(rest)))
    return [x.shape]


def _batch_norm(x: Tensor, *rest: Any) -> list[Shape]:
    require(all(each.numel() == x.shape[1] for each in tensors_in(rest)))
    return [x.shape]


def _each(values: Shape, count: int) -> Shape:
    return list(values) * (count // len(values))


def _windows(sizes: Shape, *settings: Shape, rounds_up: bool = False) -> Shape:
    """How many fit along each axis. The settings are window, stride, padding and dilation."""
    counts = []
    each_axis = (_each([*map(fix, each)], len(sizes)) for each in settings)
    for size, window, stride, padding, dilation in zip(sizes, *each_axis, strict=True):
        room = size + 2 * padding - dilation * (window - 1) - 1 + rounds_up * (stride - 1)
        require(room >= 0)
        is_outside = rounds_up and room // stride * stride >= size + padding
        counts.append(room // stride + (not is_outside))
    return counts


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> list[Shape]:
    is_transposed, groups = len(rest) > 4 and rest[3], fix(rest[-1])
    outputs, inputs, *window = map(fix, weight.shape)
    rank = len(window)
    require(not is_transposed and x.shape[-rank - 1] == inputs * groups)
    require(bias is None or bias.shape[0] == outputs)
    return [[*x.shape[: -rank - 1], outputs, *_windows(x.shape[-rank:], window, *rest[:3])]]


def _transposed_convolution(x: Tensor, weight: Tensor, _bias: Any, *rest: Any) -> list[Shape]:
    window = weight.shape[2:]
    *settings, groups, dilation = rest
    each_axis = (_each(each, len(window)) for each in (*settings, dilation))
    sizes = [
        (size - 1) * stride - 2 * padding + gap * (width - 1) + extra + 1
        for size, width, stride, padding, extra, gap in zip(
            x.shape[-len(window) :], window, *each_axis, strict=True
        )
    ]
    return [[*x.shape[: -len(window) - 1], weight.shape[1] * groups, *sizes]]


def _pool(rank: int, x: Tensor, window: Shape, stride: Shape, *rest: Any) -> list[Shape]:
    padding, dilation, rounds_up = (
        rest[:3] if isinstance(rest[1], list) else (rest[0], [1], rest[1])
    )
    counts = _windows(
        x.shape[-rank:], window, stride or window, padding, dilation, rounds_up=rounds_up
    )
    return [[*x.shape[:-rank], *counts]]


def _lstm(x: Tensor, states: list[Tensor], weights: list[Tensor], *rest: Any) -> list[Shape]:
    *_, is_bidirectional, is_batch_first = rest
    for size in (x.shape[2], *(size for each in weights for size in each.shape)):
        fix(size)
    batch = x.shape[0 if is_batch_first else 1]
    require(all(each.shape[1] == batch for each in states))
    shapes: list[Shape] = [[fix(each.shape[0]), batch, fix(each.shape[2])] for each in states]
    return [[*x.shape[:2], shapes[0][2] * (1 + is_bidirectional)], *shapes]


def _replaced(shape: Shape, axis: int, size: Int) -> Shape:
    require(bool(shape))
    result = list(shape)
    result[axis] = size
    return result


def _concatenate(tensors: list[Tensor], axis: int) -> list[Shape]:
    shapes = [each.shape for each in tensors if each.dim() != 1 or each.shape[0] != 0]
    require(bool(shapes))
    _require_same(*(_replaced(each, axis, 0) for each in shapes))
    return [_replaced(shapes[0], axis, sum(each[axis] for each in shapes))]


def _stack(tensors: list[Tensor], axis: int) -> list[Shape]:
    _require_same(*(each.shape for each in tensors))
    shape = list(tensors[0].shape)
    shape.insert(axis % (len(shape) + 1), len(tensors))
    return [shape]


def _index_select(x: Tensor, axis: int, indices: Tensor) -> list[Shape]:
    return [_replaced(x.shape, axis, indices.numel())]


def _index(x: Tensor, indices: list[Tensor | None]) -> list[Shape]:
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    require(all(each.dtype in (torch.int64, torch.int32) for each in given.values()))
    others = [size for axis, size in enumerate(x.shape) if axis not in given]
    place = min(given) if max(given) - min(given) < len(given) else 0
    others[place:place] = broadcast(*(each.shape for each in given.values()))
    return [others]


def _arange(start: Int, end: Int, step: Int = 1) -> list[Shape]:
    require(all(isinstance(each, int) for each in (start, end, step)))
    require(end >= start if step > 0 else end <= start)
    return [[-((start - end) // step)]]


def _repeat(x: Tensor, times: Shape) -> list[Shape]:
    shape = [1] * (len(times) - x.dim()) + list(x.shape)
    return [[size * count for size, count in zip(shape, times, strict=True)]]


def _pad(x: Tensor, padding: Shape, *_: Any) -> list[Shape]:
    shape = list(x.shape)
    for i, each in enumerate(padding):
        shape[-1 - i // 2] += each
    return [shape]


def _real_transform(x: Tensor, length: Int, axis: int, *_: Any) -> list[Shape]:
    return [_replaced(x.shape, axis, (x.shape[axis] if length is None else length) // 2 + 1)]


def _inverse_transform(x: Tensor, length: Int, axis: int, *_: Any) -> list[Shape]:
    return [_replaced(x.shape, axis, 2 * (x.shape[axis] - 1) if length is None else length)]


def _stft(x: Tensor, window: int, hop: int | None, *rest: Any) -> list[Shape]:
    is_one_sided, is_complex = rest[3:5]
    require(is_complex and not x.is_complex() and x.shape[-1] >= window)
    frequencies = window if is_one_sided is False else window // 2 + 1
    return [[*x.shape[:-1], frequencies, (x.shape[-1] - window) // (hop or window // 4) + 1]]


def _repeat_each(x: Tensor, times: Int, axis: int | None, *_: Any) -> list[Shape]:
    return [
        [x.numel() * times] if axis is None else _replaced(x.shape, axis, x.shape[axis] * times)
    ]


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("mm", "bmm", "mv"), _product),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), _product_and_bias),
    **dict.fromkeys(("layer_norm", "rms_norm"), _norm),
    **dict.fromkeys(("conv1d", "conv2d", "conv3d", "convolution"), _convolution),
    **dict.fromkeys(
        ("conv_transpose1d", "conv_transpose2d.input", "conv_transpose3d.input"),
        _transposed_convolution,
    ),
    **{
        f"{kind}_pool{rank}d": functools.partial(_pool, rank)
        for kind in ("max", "avg")
        for rank in (1, 2, 3)
    },
    **{f"{kind}_pad{rank}d": _pad for kind in ("reflection", "replication") for rank in (1, 2, 3)},
    **dict.fromkeys(("constant_pad_nd", "_pad_circular"), _pad),
    "arange": lambda end, *_: _arange(0, end),
    "arange.start": lambda start, end, *_: _arange(start, end),
    "arange.start_step": lambda start, end, step, *_: _arange(start, end, step),
    "batch_norm": _batch_norm,
    "cat": _concatenate,
    "fft_irfft": _inverse_transform,
    "fft_rfft": _real_transform,
    "gather": lambda _x, _axis, indices, *_: [indices.shape],
    "index.Tensor": _index,
    "index_select": _index_select,
    "lstm.input": _lstm,
    "repeat": _repeat,
    "repeat_interleave.self_int": _repeat_each,
    "scaled_dot_product_attention": _attention,
    "stack": _stack,
    "stft": _stft,
}


@functools.cache
def rule_for(operator: Operator) -> Rule | None:
    if operator.outs:
        return None
    if torch.Tag.pointwise in operator.overload.tags:
        return _elementwise
    if operator.is_custom:
        return None
    if operator.base.removesuffix("_") in _ELEMENTWISE:
        return _elementwise
    if operator.base in _REDUCTIONS:
        return functools.partial(_reduction, operator.parameters)
    if operator.base in _FACTORIES:
        return lambda *arguments: [arguments[operator.parameters.index("size")]]
    return _RULES.get(operator.name)


def guess(result: Sequence[int], shapes: Sequence[Shape], numbers: Sequence[Int]) -> Shape:
    """Which of the arguments' sizes and numbers a result's sizes follow. Each run checks it."""
    candidates = [*numbers, *(size for shape in shapes for size in shape)]

    def follow(axis: int, size: int) -> Int:
        beside = [each[axis] for each in shapes if len(each) == len(result)]
        for candidate in (*beside, *(candidates if size > 1 else ())):
            if hint_of(candidate) == size:
                return candidate
        if beside and is_symbolic(beside[0]) and size > 1:
            times, rest = divmod(size, hint_of(beside[0]))
            if rest == 0:
                return beside[0] * times
        return size

    return [follow(*each) for each in enumerate(result)]
