"""What one call did, as the C++ planner reads it. src/runtime/graph.h explains most fields."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from willrun.torch import _private


class Unplannable(Exception):
    """The call cannot be replayed from its trace. The text completes "it runs eagerly, as"."""


class Origin(enum.IntEnum):
    INPUT = 0
    WEIGHT = 1
    FROZEN = 2
    INTERMEDIATE = 3


@dataclass
class Buffer:
    origin: Origin
    dtype: torch.dtype
    dtype_name: str
    dtype_code: int
    start: int  # its first element's place in the storage
    whole: int = 0
    is_exposed: bool = False
    tensor: torch.Tensor | None = None

    @property
    def is_shared(self) -> bool:
        return self.origin != Origin.INTERMEDIATE or self.is_exposed


class Value(NamedTuple):
    buffer: int
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def extent(self) -> int:
        return extent(self.sizes, self.strides)


class Call(NamedTuple):
    function: Callable[..., Any]
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = {}

    def __call__(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def with_tensors(self, replace: Callable[[torch.Tensor], Any]) -> Call:
        named = {name: map_tensors(replace, each) for name, each in self.kwargs.items()}
        return Call(self.function, map_tensors(replace, self.args), named)


@dataclass
class Node:
    name: str
    call: Call
    expected: Any  # Refs and constants in the shape of the result; Ellipsis accepts anything
    results: list[int]
    arguments: Sequence[Any] = ()
    reads: Sequence[int] = ()
    writes: Sequence[int] = ()
    is_pure: bool = True
    is_random: bool = False
    may_deviate: bool = False  # its result's shape or value depends on the data
    is_unchecked: bool = False
    can_be_undone: bool = False  # whether a run can be undone up to and including this node
    out_call: Call | None = None
    save: Call | None = None


class Output(NamedTuple):
    value: int
    is_itself: bool = False  # the very tensor that came in, not a view of it
    is_number: bool = False  # then `value` is its place in a generic trace's program


@dataclass
class Trace:
    buffers: list[Buffer] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    result: Any = None  # None for one tensor, `tuple` for several, or else what builds it
    views: Counter[str] = field(default_factory=Counter)  # for the report

    def buffer_of(self, value: int) -> Buffer:
        return self.buffers[self.values[value].buffer]


def extent(sizes: Sequence[int], strides: Sequence[int]) -> int:
    """The number of elements from the first to the last, with any gaps between them."""
    if 0 in sizes:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def tensors_in(values: Any) -> Iterator[torch.Tensor]:
    if isinstance(values, torch.Tensor):
        yield values
    elif isinstance(values, (list, tuple)):
        for each in values:
            yield from tensors_in(each)


def map_tensors(replace: Callable[[torch.Tensor], Any], values: Any) -> Any:
    if isinstance(values, torch.Tensor):
        return replace(values)
    if isinstance(values, (list, tuple)):
        return [map_tensors(replace, each) for each in values]
    return values


def storage_of(tensor: torch.Tensor) -> int:
    """Equal for tensors that share their memory."""
    return int(_private.storage_id(tensor)) if _private.has_storage(tensor) else id(tensor)
