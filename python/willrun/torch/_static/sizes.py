"""Symbolic sizes: integers that remember how they were computed, and what was asked of them.

PyTorch's own rest on SymPy and on fake tensors, which take many seconds to trace one model. These
are never simplified or solved. Each sum or product is one more instruction of a small program, and
each comparison is answered from the traced call's values and becomes a guard in that program.
src/runtime/generic_graph.h runs it for another call.
"""

from __future__ import annotations

import enum
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from willrun.torch._static.code import frames_below_the_user, package_of


class Opcode(enum.IntEnum):
    INPUT = 0
    CONSTANT = 1
    ADD = 2
    SUBTRACT = 3
    MULTIPLY = 4
    DIVIDE = 5
    EQUAL = 6
    NOT_EQUAL = 7
    LESS = 8
    NOT_LESS = 9


Instruction = tuple[Opcode, int, int]


class SizeProgram:
    def __init__(self) -> None:
        self.instructions: dict[Instruction, int] = {}  # each with its place
        self.fixed_at: list[str] = []  # the model's lines that needed a size's very value
        self._sizes: dict[int, SymbolicSize] = {}  # by place

    def input(self, index: int, hint: int) -> SymbolicSize:
        return self.size((Opcode.INPUT, index, 0), hint)

    def size(self, instruction: Instruction, hint: int) -> SymbolicSize:
        place = self._add(instruction)
        if place not in self._sizes:
            self._sizes[place] = SymbolicSize(self, place, hint)
        return self._sizes[place]

    def place_of(self, number: Int) -> int:
        number = simplified(number)
        return (
            number.place
            if type(number) is SymbolicSize
            else self._add((Opcode.CONSTANT, number, 0))
        )

    def guard(self, opcode: Opcode, left: Int, right: Int) -> None:
        self._add((opcode, self.place_of(left), self.place_of(right)))

    def close(self) -> None:
        """A size that the model has kept is a plain number from now on."""
        for each in self._sizes.values():
            each.is_fixed = True
        self._sizes.clear()

    def _add(self, instruction: Instruction) -> int:
        return self.instructions.setdefault(instruction, len(self.instructions))


def simplified(number: Any) -> Any:
    return number.hint if type(number) is SymbolicSize and number.is_fixed else number


def is_symbolic(number: object) -> bool:
    return type(number) is SymbolicSize and not number.is_fixed


def hint_of(number: Any) -> Any:
    """Its value in the traced call, read without a guard."""
    return number.hint if type(number) is SymbolicSize else number


def fix(number: Int) -> int:
    """Its value, which other calls must then have too."""
    if is_symbolic(number):
        _equal(number, number.hint)
    return int(hint_of(number))


def _compute(opcode: Opcode, function: Callable[[int, int], int], left: Int, right: Int) -> Int:
    hint = function(hint_of(left), hint_of(right))
    program = (left if type(left) is SymbolicSize else right).program
    return program.size((opcode, program.place_of(left), program.place_of(right)), hint)


def _is(number: Int, constant: int) -> bool:
    return type(number) is not SymbolicSize and number == constant


def _add(left: Int, right: Int) -> Int:
    if _is(left, 0) or _is(right, 0):
        return right if _is(left, 0) else left
    return _compute(Opcode.ADD, operator.add, left, right)


def _subtract(left: Int, right: Int) -> Int:
    if left is right or _is(right, 0):
        return 0 if left is right else left
    return _compute(Opcode.SUBTRACT, operator.sub, left, right)


def _multiply(left: Int, right: Int) -> Int:
    if _is(left, 0) or _is(right, 1):
        return left
    if _is(right, 0) or _is(left, 1):
        return right
    return _compute(Opcode.MULTIPLY, operator.mul, left, right)


def _divide(left: Int, right: Int) -> Int:
    return left if _is(right, 1) else _compute(Opcode.DIVIDE, operator.floordiv, left, right)


def _equal(left: Int, right: Int) -> bool:
    is_equal: bool = hint_of(left) == hint_of(right)
    if left is not right:
        size, other = (left, right) if type(left) is SymbolicSize else (right, left)
        size.program.guard(Opcode.EQUAL if is_equal else Opcode.NOT_EQUAL, size, other)
        size.is_fixed = is_equal and type(other) is not SymbolicSize
    return is_equal


def _less(left: Int, right: Int) -> bool:
    is_less: bool = hint_of(left) < hint_of(right)
    program = (left if type(left) is SymbolicSize else right).program
    program.guard(Opcode.LESS if is_less else Opcode.NOT_LESS, left, right)
    return is_less


def _method(
    plain: Callable[[Any, Any], Any], symbolic: Callable[[Int, Int], Any] | None, swaps: bool
) -> Callable[[SymbolicSize, Any], Any]:
    def method(self: SymbolicSize, other: Any) -> Any:
        if not isinstance(other, (int, float, complex, torch.SymInt)):
            return NotImplemented
        left, right = simplified(self), simplified(from_aten(other))
        function = plain
        if symbolic is None or not isinstance(right, int):
            left, right = int(left), int(right) if type(right) is SymbolicSize else right
        elif SymbolicSize in (type(left), type(right)):
            function = symbolic
        return function(right, left) if swaps else function(left, right)

    return method


class SymbolicSize(torch.SymInt):  # type: ignore[misc]
    """Whatever needs its very value, such as `range` or a hash, fixes it."""

    def __init__(self, program: SizeProgram, place: int, hint: int) -> None:
        self.program, self.place, self._hint, self.is_fixed = program, place, hint, False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """A model must take the branches that it takes for an int."""
        return int

    @property
    def hint(self) -> int:
        return self._hint

    @property
    def node(self) -> _Node:
        return _Node(self)

    def __index__(self) -> int:
        if not self.is_fixed:
            self.program.fixed_at.append(_models_line())
        return fix(self)

    __int__ = __index__

    def __float__(self) -> float:
        return float(int(self))

    def __hash__(self) -> int:
        # einops takes this error, which PyTorch's SymInt raises, as a sign to do without its cache.
        if not self.is_fixed and package_of(sys._getframe(1).f_globals) == "einops":
            raise TypeError("a symbolic size has no hash")
        return hash(int(self))

    def __truediv__(self, other: Any) -> Any:
        if self.is_fixed or type(other) is not int or other == 0:
            return int(self) / other
        return _Quotient(self, other)

    def __divmod__(self, other: Int) -> tuple[Int, Int]:
        return self // other, self % other

    def __rdivmod__(self, other: Int) -> tuple[Int, Int]:
        return other // self, other % self

    def __format__(self, specification: str) -> str:
        return format(int(self), specification)

    def __repr__(self) -> str:
        return repr(int(self))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> Int:
        return 0 - self

    def __abs__(self) -> Int:
        return -self if self < 0 else self

    def __pos__(self) -> Int:
        return self

    __ceil__ = __floor__ = __trunc__ = __pos__

    def __round__(self, digits: int | None = None) -> Int:
        return self if digits is None else round(int(self), digits)


Int = Any  # an int or a SymbolicSize

_ARITHMETIC: dict[str, Callable[[Int, Int], Int] | None] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    "floordiv": _divide,
    "mod": lambda left, right: left - left // right * right,
    **dict.fromkeys(("truediv", "pow", "and", "or", "xor", "lshift", "rshift")),
}
_COMPARISONS: dict[str, Callable[[Int, Int], bool]] = {
    "eq": _equal,
    "ne": lambda left, right: not _equal(left, right),
    "lt": _less,
    "gt": lambda left, right: _less(right, left),
    "le": lambda left, right: not _less(right, left),
    "ge": lambda left, right: not _less(left, right),
}
for _name, _symbolic in (_ARITHMETIC | _COMPARISONS).items():
    _plain = getattr(operator, f"__{_name}__")
    if _name != "truediv":
        setattr(SymbolicSize, f"__{_name}__", _method(_plain, _symbolic, False))
    if _name in _ARITHMETIC:
        setattr(SymbolicSize, f"__r{_name}__", _method(_plain, _symbolic, True))


class _Quotient:
    """`math.ceil(size / 8)` leaves the size symbolic, as floor does. Other uses fix it."""

    def __init__(self, size: SymbolicSize, divisor: int) -> None:
        self._size, self._divisor = size, divisor

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def __float__(self) -> float:
        return int(self._size) / self._divisor

    def __floor__(self) -> Int:
        return self._size // self._divisor

    def __ceil__(self) -> Int:
        return -(-self._size // self._divisor)


def _as_a_float(function: Callable[..., Any], swaps: bool = False) -> Callable[..., Any]:
    def method(self: _Quotient, *others: Any) -> Any:
        return function(*others, float(self)) if swaps else function(float(self), *others)

    return method


for _name in _ARITHMETIC | _COMPARISONS:
    _plain = getattr(operator, f"__{_name}__")
    setattr(_Quotient, f"__{_name}__", _as_a_float(_plain))
    setattr(_Quotient, f"__r{_name}__", _as_a_float(_plain, True))
for _plain in (int, round, bool, hash, abs, repr, format, operator.neg):
    setattr(_Quotient, f"__{_plain.__name__}__", _as_a_float(_plain))

SYMBOLIC_TYPES = (SymbolicSize, _Quotient, torch.SymInt, torch.SymBool)


def as_a_number(value: Any) -> Any:
    """One of those as a SymbolicSize, or else as the plain number that it stands for."""
    return float(value) if type(value) is _Quotient else from_aten(value)


def _models_line() -> str:
    outermost = frames_below_the_user()[-1]
    frame = outermost.f_back or outermost
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def from_aten(value: Any) -> Any:
    """ATen hands a size back inside a SymInt of its own."""
    if type(value) in (torch.SymInt, torch.SymBool):
        return value.node.value
    return [from_aten(each) for each in value] if type(value) is list else value


def is_dense(sizes: Sequence[Int], strides: Sequence[Int], innermost_first: Sequence[int]) -> bool:
    step = 1
    for axis in innermost_first:
        if sizes[axis] != 1 and strides[axis] != step:
            return False
        step *= sizes[axis]
    return True


def _has_channels_last(sizes: Sequence[Int], strides: Sequence[Int]) -> bool:
    """ATen's guess, from strides that may leave gaps, at how a batch of images is stored."""
    least = 0
    for axis in _channels_first(sizes):
        is_ambiguous = axis == 0 and least == strides[1]
        if strides[1] == 0 or sizes[axis] == 0 or strides[axis] < least or is_ambiguous:
            return False
        least = strides[axis] * sizes[axis]
    return True


def _channels_first(sizes: Sequence[Int]) -> list[int]:
    return [1, *range(len(sizes) - 1, 1, -1), 0]


def _by_stride(strides: Sequence[Int]) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: hint_of(strides[axis]))


def _operation(function: Callable[..., Any]) -> Callable[..., _Node]:
    return lambda *nodes: _Node(function(*(each.value for each in nodes)))


def _layout_test(test: Callable[[list[Int], list[Int]], bool], rank: int = 0) -> Any:
    def method(_: _Node, sizes: list[_Node], strides: list[_Node]) -> _Node:
        values = ([each.value for each in nodes] for nodes in (sizes, strides))
        return _Node(rank in (0, len(sizes)) and test(*values))

    return method


def _answer(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda node, *_where: function(node.value)


class _Node:
    """A size or a truth, with the methods that ATen's C++ calls on a SymNode."""

    def __init__(self, value: Int) -> None:
        self.value = value

    def wrap_int(self, value: Int) -> _Node:
        return _Node(value)

    wrap_bool = wrap_int
    is_int = _answer(lambda value: type(value) is not bool)
    is_bool = _answer(lambda value: type(value) is bool)
    is_float = is_nested_int = is_constant = _answer(lambda _: False)
    has_hint = _answer(lambda _: True)
    maybe_as_int = _answer(lambda value: None if is_symbolic(value) else int(value))
    guard_int = int_ = _answer(int)
    guard_bool = bool_ = expect_true = guard_size_oblivious = _answer(bool)
    guard_or_false = guard_or_true = statically_known_true = _answer(bool)
    _graph_repr = str = _answer(repr)

    add, sub, mul = map(_operation, (operator.add, operator.sub, operator.mul))
    floordiv = int_floordiv = _operation(operator.floordiv)
    mod, neg = _operation(operator.mod), _operation(operator.neg)
    clone = _operation(lambda value: value)
    eq, ne, lt = map(_operation, (operator.eq, operator.ne, operator.lt))
    gt, le, ge = map(_operation, (operator.gt, operator.le, operator.ge))
    sym_min, sym_max, sym_not = _operation(min), _operation(max), _operation(operator.not_)
    sym_and, sym_or = map(_operation, (operator.and_, operator.or_))

    is_contiguous = _layout_test(
        lambda sizes, strides: 0 in sizes or is_dense(sizes, strides, range(len(sizes))[::-1])
    )
    is_channels_last_contiguous_2d, is_channels_last_contiguous_3d = (
        _layout_test(lambda sizes, strides: is_dense(sizes, strides, _channels_first(sizes)), rank)
        for rank in (4, 5)
    )
    is_channels_last_strides_2d = _layout_test(_has_channels_last, 4)
    is_channels_last_strides_3d = _layout_test(_has_channels_last, 5)
    is_non_overlapping_and_dense = _layout_test(
        lambda sizes, strides: is_dense(sizes, strides, _by_stride(strides))
    )
