"""The layouts that ATen's views give, computed from sizes that may be symbolic.

Each rule takes a value and the operator's other arguments. The traced call has shown that they are
valid, so a rule only `require`s what other sizes could make untrue.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from willrun.torch._static.sizes import Int, hint_of, is_symbolic
from willrun.torch._static.trace import Unplannable, Value


def require(condition: bool) -> None:
    """Asking has added the guard."""
    if not condition:
        raise Unplannable("an operator's arguments are not what its rule expects")


def _with_axes(x: Value, axes: Iterable[tuple[Int, Int]], shift: Int = 0) -> Value:
    sizes, strides = [*zip(*axes, strict=True)] or [(), ()]
    return Value(x.buffer, x.offset + shift, sizes, strides)


def _axes(x: Value) -> list[tuple[Int, Int]]:
    return list(zip(x.sizes, x.strides, strict=True))


def _permute(x: Value, order: Sequence[int]) -> Value:
    return _with_axes(x, [_axes(x)[each] for each in order])


def _transpose(x: Value, first: int, second: int) -> Value:
    axes = _axes(x)
    if axes:
        axes[first], axes[second] = axes[second], axes[first]
    return _with_axes(x, axes)


def _unsqueeze(x: Value, axis: int) -> Value:
    axes = _axes(x)
    axis %= len(axes) + 1
    axes.insert(axis, (1, math.prod(axes[axis]) if axis < len(axes) else 1))
    return _with_axes(x, axes)


def _squeeze(x: Value, chosen: int | Sequence[int] | None = None) -> Value:
    rank = len(x.sizes)
    named = range(rank) if chosen is None else [chosen] if isinstance(chosen, int) else chosen
    axes = {each % max(rank, 1) for each in named}
    return _with_axes(x, [each for i, each in enumerate(_axes(x)) if i not in axes or each[0] != 1])


def _expand(x: Value, sizes: Sequence[Int], _is_implicit: bool = False) -> Value:
    given = _axes(x)
    axes: list[tuple[Int, Int]] = []
    for wanted in reversed(sizes):
        size, stride = given.pop() if given else (1, math.prod(axes[0]) if axes else 0)
        is_kept = wanted == -1 or wanted == size
        require(is_kept or size == 1)
        axes.insert(0, (size, stride) if is_kept else (wanted, 0))
    return _with_axes(x, axes)


def _select(x: Value, axis: int, index: Int) -> Value:
    axes = _axes(x)
    size, stride = axes.pop(axis)
    index = index + size if index < 0 else index
    require(0 <= index < size)
    return _with_axes(x, axes, index * stride)


def _slice(x: Value, axis: int, start: Int, end: Int, step: Int) -> Value:
    axes = _axes(x)
    size, stride = axes[axis]

    def clamped(bound: Int) -> Int:
        if bound >= 0:
            return size if bound > size else bound
        return 0 if -bound > size else bound + size

    require(step > 0)
    start, end = clamped(start or 0), size if end is None else clamped(end)
    axes[axis] = ((end - start + (step - 1)) // step if end > start else 0, stride * step)
    return _with_axes(x, axes, start * stride)


def _split_with_sizes(x: Value, sizes: Sequence[Int], axis: int) -> list[Value]:
    require(sum(sizes) == x.sizes[axis] and all(each >= 0 for each in sizes))
    bounds = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [_slice(x, axis, start, end, 1) for start, end in bounds]


def _split(x: Value, size: Int, axis: int) -> list[Value]:
    count = 1 if size == 0 else max(hint_of(x.sizes[axis] + size - 1) // hint_of(size), 1)
    last = x.sizes[axis] - size * (count - 1)
    require(count == 1 or last > 0)
    require(last <= size)
    return _split_with_sizes(x, [size] * (count - 1) + [last], axis)


def _chunk(x: Value, count: int, axis: int) -> list[Value]:
    require(x.sizes[axis] > 0)
    return _split(x, (x.sizes[axis] + count - 1) // count, axis)


def _diagonal(x: Value, shift: int, first: int, second: int) -> Value:
    axes = _axes(x)
    (rows, row_stride), (columns, column_stride) = axes[first], axes[second]
    length = max(min(rows + min(shift, 0), columns - max(shift, 0)), 0)
    others = [
        each for i, each in enumerate(axes) if i not in (first % len(axes), second % len(axes))
    ]
    start = shift * (column_stride if shift > 0 else -row_stride)
    return _with_axes(x, [*others, (length, row_stride + column_stride)], start)


def _unfold(x: Value, axis: int, window: int, step: int) -> Value:
    axes = _axes(x)
    if not axes:
        return _with_axes(x, [(window, 1)])
    size, stride = axes[axis]
    require(size >= window)
    axes[axis] = ((size - window) // step + 1, stride * step)
    return _with_axes(x, [*axes, (window, stride)])


def _as_strided(x: Value, sizes: Sequence[Int], strides: Sequence[Int], offset: Int) -> Value:
    """Of an intermediate result, whose storage begins with its buffer."""
    view = Value(x.buffer, x.offset if offset is None else offset, tuple(sizes), tuple(strides))
    require(all(each >= 0 for each in (*sizes, *strides)))
    require(x.offset <= view.offset <= x.offset + x.extent - view.extent)
    return view


def _view(x: Value, wanted: Sequence[Int]) -> Value:
    count = math.prod(x.sizes)
    if -1 in wanted:
        known = math.prod(each for each in wanted if each != -1)
        require(known > 0)
        wanted = [count // known if each == -1 else each for each in wanted]
    require(math.prod(wanted) == count and all(each >= 0 for each in wanted if is_symbolic(each)))
    # Each run of axes that are contiguous with one another must be covered by new axes exactly.
    runs: list[tuple[Int, Int]] = []
    for size, stride in reversed(_axes(x) if count != 0 else []):
        if runs and (size == 1 or stride == math.prod(runs[-1])):
            runs[-1] = (runs[-1][0] * size, runs[-1][1])
        else:
            runs.append((size, stride))
    left = list(wanted)
    axes: list[tuple[Int, Int]] = []
    for length, stride in runs or [(1, 1)]:
        covered = 1
        while left and (count == 0 or covered < length or left[-1] == 1):
            axes.insert(0, (left.pop(), covered * stride))
            covered *= max(axes[0][0], 1)
        require(count == 0 or covered == length)
    return _with_axes(x, axes)


RULES: dict[str, Callable[..., Any]] = {
    "alias": lambda x: x,
    "as_strided": _as_strided,
    "detach": lambda x: x,
    "diagonal": _diagonal,
    "expand": _expand,
    "permute": _permute,
    "select.int": _select,
    "slice.Tensor": _slice,
    "split.Tensor": _split,
    "split_with_sizes": _split_with_sizes,
    "squeeze": _squeeze,
    "squeeze.dim": _squeeze,
    "squeeze.dims": _squeeze,
    "t": lambda x: _transpose(x, 0, -1),
    "transpose": _transpose,  # for transpose_, whose overload has no name
    "transpose.int": _transpose,
    "unbind.int": lambda x, axis: [_select(x, axis, i) for i in range(x.sizes[axis])],
    "unfold": _unfold,
    "unsafe_chunk": _chunk,
    "unsafe_split.Tensor": _split,
    "unsqueeze": _unsqueeze,
    "view": _view,
    "_unsafe_view": _view,
    "_reshape_alias": lambda x, sizes, strides: _with_axes(x, zip(sizes, strides, strict=True)),
}
