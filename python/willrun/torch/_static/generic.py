"""Makes a trace serve other shapes than the one that it was recorded with.

The model's Python code runs a second time, on stand-ins for tensors whose sizes are symbolic. No
operator runs. Each must be the next one of the trace, which also says what it returned, so this
only learns how every size follows from the inputs' sizes, and which comparisons the model and ATen
made of them. A call whose sizes compare the same way takes the same path.

The first run has shown that the call changes no state of the model's, so no stand-in stays behind.
Sizes of 0 and 1 are always fixed, as in Dynamo, since they broadcast and have no stride to speak of.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from willrun import _core
from willrun.torch import _private
from willrun.torch._static import calls, hooks, shapes, views
from willrun.torch._static.decompositions import decomposition_of
from willrun.torch._static.operators import COMPOSITE, Operator, operator_for
from willrun.torch._static.recorder import Abandoned
from willrun.torch._static.results import CallCopier, flatten_result
from willrun.torch._static.sizes import (
    Int,
    Size,
    SizeProgram,
    fix,
    from_aten,
    hint_of,
    is_symbolic,
    simplified,
)
from willrun.torch._static.state import State, guard_containers
from willrun.torch._static.trace import (
    Call,
    Node,
    Output,
    Trace,
    Unplannable,
    Value,
    tensors_in,
)

_CHANGED = "it stores a size, or its state changed while it was traced"
_OTHER_PATH = "it takes another path when its sizes are symbolic"


class StandIn(torch.Tensor):  # type: ignore[misc]
    """A tensor without data."""

    symbolic_value: Value
    __torch_function__ = _private.disabled_torch_function

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **_named: Any) -> Any:
        raise Abandoned("it hands a tensor to another thread")

    # PyTorch's own would wrap each size in a SymInt, which is no int.
    @property
    def shape(self) -> torch.Size:
        return torch.Size(self.symbolic_value.sizes)

    def size(self, dim: int | None = None) -> Int:
        return self.shape if dim is None else self.symbolic_value.sizes[dim]

    def stride(self, dim: int | None = None) -> Int:
        return self.symbolic_value.strides if dim is None else self.symbolic_value.strides[dim]

    def numel(self) -> Int:
        return math.prod(self.symbolic_value.sizes)

    nelement = numel


@dataclasses.dataclass
class GenericTrace:
    """src/runtime/generic_graph.h explains it."""

    trace: Trace  # its values hold places in the program
    instructions: list[tuple[int, int, int]]
    holes: list[tuple[int, int, int, int]]


class Generaliser(calls.Mode):
    def __init__(self, trace: Trace, exact: bool, state: State) -> None:
        super().__init__()
        self.program = SizeProgram()
        self._trace = trace
        self._exact = exact
        self._state = state
        self._inputs: list[Size] = []
        self._held = {
            id(each.tensor): trace.values[each.whole]
            for each in trace.buffers
            if each.tensor is not None
        }
        self._symbolic: dict[Value, Value] = {}  # for each of the trace's that is used
        self._buffers = list(trace.buffers)
        self._nodes: list[Node] = []
        self._holes: list[tuple[int, int, int, int]] = []
        self._failure: str | None = None

    def run(
        self, copier: CallCopier, inputs: list[torch.Tensor], integers: list[int]
    ) -> GenericTrace | None:
        """Nothing if every size turns out to be fixed."""
        try:
            given = {id(each): self._input(index, each) for index, each in enumerate(inputs)}
            numbers = self._integers(integers)
            if not any(map(is_symbolic, self._inputs)):
                return None
            call, containers = copier.copy(
                lambda each: numbers[each] if type(each) is int else given[id(each)]
            )
            guards = guard_containers(containers)
            with _private.AutoDispatchBelowAutograd(), self.active():
                result = call()
            changed = [
                each
                for each, guard in zip(containers, guards, strict=True)
                if not guard.is_unchanged()
            ]
            return self._finish(*flatten_result(result, containers, changed, self._state))
        except (Exception, Abandoned) as error:
            reason = str(error) if isinstance(error, (Unplannable, Abandoned)) else None
            import os, traceback; os.environ.get("DBG") and print(*[l for l in traceback.format_exc().splitlines() if "^^" not in l][:40], sep="\n") # DBG
            line = repr(error).partition("\\n")[0]
            raise Unplannable(reason or f"with symbolic sizes it raises {line}") from None
        finally:
            self.program.close()
            # A small int that the model stores again is the same object, but a size is not.
            if not self._state.holds_the_same_objects():
                self._state.replace(Size, hint_of)

    def _new_input(self, hint: int) -> Size:
        self._inputs.append(self.program.input(len(self._inputs), hint))
        return self._inputs[-1]

    def _input(self, index: int, tensor: torch.Tensor) -> torch.Tensor:
        whole = self._trace.values[self._trace.buffers[index].whole]
        axes = [tuple(map(self._new_input, each)) for each in zip(*whole[2:], strict=True)]
        if type(tensor) is hooks.Parameter:
            for size in (each for axis in axes for each in axis):
                fix(size)
            self._held[id(tensor)] = whole
            return tensor
        sizes = tuple(_classified(size) for size, _ in axes)
        strides = _input_strides(sizes, [stride for _, stride in axes])
        with _in_the_mode_of(tensor):
            made = self._result(whole, Value(index, 0, sizes, strides))
            vars(made).update(vars(tensor))
            return made.requires_grad_() if tensor.requires_grad else made

    def _integers(self, integers: list[int]) -> dict[int, Int]:
        """Equal integers among the arguments are one symbol, since only their values tell them."""
        numbers: dict[int, Int] = {}
        for each in integers:
            size = _classified(self._new_input(each))
            views.require(numbers.setdefault(each, size) == size)
        return numbers

    def _finish(self, leaves: list[Any], result: Any) -> GenericTrace | None:
        recorded = iter(self._trace.outputs)
        outputs = []
        for leaf in leaves:
            if type(leaf) is Size:
                outputs.append(Output(self.program.place_of(leaf), is_number=True))
            else:
                outputs.append(next(recorded))
                self._match(leaf, outputs[-1].value)
        if not self._state.is_unchanged():
            raise Unplannable(_CHANGED)
        if self._failure or next(recorded, None) or len(self._nodes) < len(self._trace.nodes):
            raise Unplannable(self._failure or _OTHER_PATH)
        if not any(map(is_symbolic, self._inputs)):
            return None
        for whole in self._held.values():
            self._symbolic.setdefault(whole, whole)
        values = [self._places(self._symbolic.get(each), each) for each in self._trace.values]
        trace = Trace(self._buffers, values, self._nodes, outputs, result)
        return GenericTrace(trace, list(self.program.instructions), self._holes)

    def _places(self, symbolic: Value | None, recorded: Value) -> Value:
        buffer, offset, sizes, strides = symbolic or (recorded.buffer, 0, (), ())
        place = self.program.place_of
        return Value(buffer, place(offset), tuple(map(place, sizes)), tuple(map(place, strides)))

    def __torch_dispatch__(self, overload: Any, _types: Any, args: Any, kwargs: Any = None) -> Any:
        named = {name: from_aten(each) for name, each in (kwargs or {}).items()}
        try:
            if overload is torch.ops.aten.size.default:  # from C++ that knows no symbols
                return [*map(int, args[0].shape)]
            return self._follow(operator_for(overload), Call(overload, from_aten([*args]), named))
        except (Exception, Abandoned) as error:
            # The model must not go on, even if it catches everything.
            is_ours = isinstance(error, (Unplannable, Abandoned))
            self._failure = self._failure or (
                str(error) if is_ours else f"{overload} does not take symbolic sizes"
            )
            raise Abandoned(self._failure) from error

    def _follow(self, operator: Operator, call: Call) -> Any:
        if operator.is_bookkeeping:
            return call()
        if decompose := decomposition_of(operator, self._exact):
            result = self._decomposed(decompose, call)
            if result is not NotImplemented:
                return result
        # Under other state the model might store a stand-in, as when it fills a cache again.
        if not self._state.holds_the_same_objects():
            raise Unplannable(_CHANGED)
        arguments = operator.arguments(call.args, call.kwargs)
        node = next(iter(self._trace.nodes[len(self._nodes) : len(self._nodes) + 1]), None)
        if node and node.name == "tensor" and operator.base == "lift_fresh":
            self._nodes.append(node)
            return self._result(*[self._trace.values[node.results[0]]] * 2)
        if node and node.name == operator.name:
            return self._follow_node(operator, call, arguments, node)
        if operator.reshapes_in_place:
            return self._reshape_in_place(operator, *arguments)
        if operator.name in views.RULES:
            made = views.RULES[operator.name](self._value_of(arguments[0]), *arguments[1:])
            with _in_the_mode_of(arguments[0]):
                return [*map(self._stand_in, made)] if type(made) is list else self._stand_in(made)
        if operator.is_composite:
            parts = functools.partial(call.function._op_dk, COMPOSITE)
            return self._decomposed(parts, call, not operator.marks_its_views)
        return self._fixed_view(operator, arguments)

    def _decomposed(self, function: Callable[..., Any], call: Call, marks_views: bool = True) -> Any:
        above = torch.overrides.enable_reentrant_dispatch if marks_views else contextlib.nullcontext
        with above(), self.active():
            return function(*call.args, **call.kwargs)

    def _reshape_in_place(self, operator: Operator, tensor: torch.Tensor, *rest: Any) -> Any:
        rule = views.RULES.get(operator.name.replace(operator.base, operator.base[:-1], 1))
        if not rule or type(tensor) is not StandIn:
            raise Unplannable(f"it calls {operator.name}, which changes a tensor's shape in place")
        with _in_the_mode_of(tensor), _private.DisableTorchDispatch():
            reshaped = self._stand_in(rule(tensor.symbolic_value, *rest))
            tensor.data, tensor.symbolic_value = reshaped, reshaped.symbolic_value
        return tensor

    def _fixed_view(self, operator: Operator, arguments: list[Any]) -> Any:
        if not operator.overload.is_view or operator.name not in self._trace.views:
            raise Unplannable(f"{_OTHER_PATH}, to {operator.name}")
        self._fix_all(operator, arguments)
        buffer, offset, sizes, strides = _hints(self._value_of(arguments[0]))
        empty = torch.empty(0, dtype=arguments[0].dtype, device="meta")
        view = operator.overload(
            empty.set_(empty.untyped_storage(), offset, sizes, strides),
            *([*map(hint_of, each)] if type(each) is list else hint_of(each) for each in arguments[1:]),
        )
        made = Value(buffer, view.storage_offset(), tuple(view.shape), view.stride())
        with _in_the_mode_of(arguments[0]):
            return self._stand_in(made)

    def _fix_all(self, operator: Operator, arguments: list[Any]) -> None:
        if sizes := list(self._sizes_in(arguments)):
            self.program.fixed_at.append(f"the operator {operator.name}")
        for each in sizes:
            fix(each)

    def _sizes_in(self, arguments: list[Any]) -> Iterator[Size]:
        """The symbolic ones."""
        yield from _numbers_in(arguments)
        for each in map(self._value_of, tensors_in(arguments)):
            yield from filter(is_symbolic, (each.offset, *each.sizes, *each.strides))

    def _follow_node(self, operator: Operator, call: Call, arguments: list[Any], node: Node) -> Any:
        given = list(tensors_in(arguments))
        for tensor, value in zip(given, node.reads, strict=True):
            self._match(tensor, value)
        if not all(map(_is_same_argument, arguments, node.arguments)):
            raise Unplannable(_OTHER_PATH)
        recorded = [self._trace.values[each] for each in node.results]
        results: list[Value] | None = recorded
        if any(self._sizes_in(arguments)):
            results = self._by_rule(operator, arguments, recorded)
        if results is None:
            results, node = self._by_guess(operator, arguments, recorded, node)
        if _numbers_in(arguments):
            node = self._with_numbers(node, call, arguments)
        self._nodes.append(node)
        made = dict(zip(node.results, map(self._result, recorded, results), strict=True))
        written = iter(operator.written(arguments))

        def rebuilt(expected: Any) -> Any:
            if type(expected) is list:
                return [*map(rebuilt, expected)]
            if type(expected) is _core.Ref:
                return made[expected.value]
            return next(written) if expected is ... else expected

        result = rebuilt(node.expected)
        return tuple(result) if len(operator.overload._schema.returns) > 1 else result

    def _by_rule(
        self, operator: Operator, arguments: list[Any], recorded: list[Value]
    ) -> list[Value] | None:
        if not (rule := shapes.rule_for(operator)):
            return None
        try:
            found = rule(*arguments)
            if not recorded:
                views.require(list(found[0]) == list(arguments[0].shape))
            each_result = found * len(recorded) if len(found) == 1 else found
            return [_dense(*each) for each in zip(recorded, each_result, strict=True)]
        except Unplannable:
            return None

    def _by_guess(
        self, operator: Operator, arguments: list[Any], recorded: list[Value], node: Node
    ) -> tuple[list[Value], Node]:
        """ATen checks the arguments, and the executor checks the result."""
        given = [each.shape for each in tensors_in(arguments)]
        try:
            views.require(not operator.outs and (node.can_be_undone or not recorded))
            results = [
                _dense(each, shapes.guess(each.sizes, given, _numbers_in(arguments)))
                for each in recorded
            ]
        except Unplannable:
            self._fix_all(operator, arguments)
            return recorded, node
        if operator.is_composite and recorded:  # for other shapes it may return its argument
            for value in (*node.reads, *node.results):
                index = self._trace.values[value].buffer
                self._buffers[index] = dataclasses.replace(self._buffers[index], is_exposed=True)
        return results, dataclasses.replace(node, out_call=None, is_unchecked=True)

    def _with_numbers(self, node: Node, call: Call, arguments: list[Any]) -> Node:
        """The node, for a call that is given symbolic numbers."""
        values = dict(zip(map(id, tensors_in(arguments)), node.reads, strict=True))
        for index, argument in enumerate(arguments):
            for item, each in enumerate(argument if type(argument) is list else [argument]):
                if is_symbolic(each):
                    self._holes.append((len(self._nodes), index, item, each.place))

        def slot(each: Any) -> Any:
            if type(each) is list:
                return [*map(slot, each)]
            if isinstance(each, torch.Tensor):
                return _core.Ref(values[id(each)])
            return _core.NumberRef(each.place) if is_symbolic(each) else hint_of(each)

        named = {name: slot(each) for name, each in call.kwargs.items()}
        generic = Call(call.function._op, slot(call.args), named)
        return dataclasses.replace(node, call=generic, out_call=None)

    def _value_of(self, tensor: torch.Tensor) -> Value:
        if type(tensor) is StandIn:
            return tensor.symbolic_value
        if id(tensor) not in self._held:
            raise Unplannable(_OTHER_PATH)
        return self._held[id(tensor)]

    def _match(self, tensor: torch.Tensor, value: int) -> None:
        """The tensor is what the trace calls that value."""
        found, recorded = self._value_of(tensor), self._trace.values[value]
        if _essentials(_hints(found)) != _essentials(recorded):
            raise Unplannable(_OTHER_PATH)
        # Two views that were alike only by chance must stay so.
        known = self._symbolic.setdefault(recorded, found)
        views.require(known is found or _essentials(known) == _essentials(found))

    def _result(self, recorded: Value, symbolic: Value) -> StandIn:
        self._symbolic[recorded] = symbolic
        return self._stand_in(symbolic)

    def _stand_in(self, value: Value) -> StandIn:
        sizes, strides = tuple(map(_classified, value.sizes)), tuple(map(simplified, value.strides))
        _guard_order_of_overlaps(sizes, strides)
        offset = 0 if 0 in map(hint_of, sizes) else simplified(value.offset)
        dtype = self._trace.buffers[value.buffer].dtype
        made: StandIn = _private.make_wrapper_subclass(
            StandIn, sizes, strides, offset, dtype=dtype, device="cpu", storage_size=0
        )
        made.symbolic_value = Value(value.buffer, offset, sizes, strides)
        return made


def _in_the_mode_of(tensor: torch.Tensor) -> contextlib.AbstractContextManager[None]:
    """A view is an inference tensor if its base is one, whatever the mode is now."""
    is_other = tensor.is_inference() != torch.is_inference_mode_enabled()
    return torch.inference_mode(tensor.is_inference()) if is_other else contextlib.nullcontext()


def _classified(size: Int) -> Int:
    return simplified(size) if size > 1 else fix(size)


def _guard_order_of_overlaps(sizes: Sequence[Int], strides: Sequence[Int]) -> None:
    """In a result, ATen orders axes that have the same stride by their sizes."""
    seen: dict[int, Int] = {}
    for size, stride in zip(sizes, map(hint_of, strides), strict=True):
        if stride and hint_of(size) > 1 and seen.setdefault(stride, size) is not size:
            bool(seen[stride] > size)


def _hints(value: Value) -> Value:
    buffer, offset, sizes, strides = value
    return Value(buffer, hint_of(offset), tuple(map(hint_of, sizes)), tuple(map(hint_of, strides)))


def _essentials(value: Value) -> tuple[Any, ...]:
    """What says where its elements are."""
    if 0 in map(hint_of, value.sizes):
        return value.buffer, value.sizes
    strides = [each for size, each in zip(*value[2:], strict=True) if hint_of(size) > 1]
    return value.buffer, value.sizes, value.offset, strides


def _numbers_in(arguments: list[Any]) -> list[Size]:
    items = (item for each in arguments for item in (each if type(each) is list else [each]))
    return list(filter(is_symbolic, items))


def _is_same_argument(given: Any, recorded: Any) -> bool:
    if isinstance(given, (list, tuple)):
        return len(given) == len(recorded) and all(map(_is_same_argument, given, recorded))
    return isinstance(given, torch.Tensor) or repr(hint_of(given)) == repr(recorded)


def _dense_steps(sizes: Sequence[Int], strides: Sequence[int]) -> Iterator[tuple[int, Int]]:
    """Each axis from the innermost, with the stride that it has if there are no gaps."""
    step = 1
    for axis in sorted(range(len(sizes)), key=lambda i: (strides[i], hint_of(sizes[i]))):
        yield axis, step
        step *= max(sizes[axis], 1)


def _dense(recorded: Value, sizes: Sequence[Int]) -> Value:
    """A new tensor of that shape, with its axes in the order of the recorded one's."""
    views.require(tuple(map(hint_of, sizes)) == recorded.sizes)
    strides = list(recorded.strides)
    for axis, step in _dense_steps(sizes, recorded.strides):
        if hint_of(step) == strides[axis]:
            strides[axis] = step
        else:
            views.require(recorded.sizes[axis] == 1 or 0 in recorded.sizes)
    return Value(recorded.buffer, 0, tuple(sizes), tuple(strides))


def _input_strides(sizes: Sequence[Int], given: Sequence[Size]) -> tuple[Int, ...]:
    """Other calls must have their axes in the same order, with gaps in the same places."""
    strides: list[Int] = list(given)
    step = 1
    for axis, _ in _dense_steps(sizes, [each.hint for each in given]):
        if hint_of(sizes[axis]) < 2 and given[axis].hint != hint_of(step):
            continue  # no element lies at that distance
        if given[axis] == step:
            strides[axis] = step
        elif given[axis] < step:
            strides[axis] = fix(given[axis])
            continue
        step = strides[axis] * max(sizes[axis], 1)
    return tuple(strides)
