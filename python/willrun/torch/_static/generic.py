"""Makes a trace serve other shapes than the one that it was recorded with.

The model's Python code runs a second time, on stand-ins for tensors whose sizes are symbolic. No
operator runs. Each must be the next one of the trace, which also says what it returned, so this
only learns how every size follows from the inputs' sizes, and which comparisons the model and ATen
made of them. A call whose sizes compare the same way takes the same path.

The first run has shown that the call changes no state of the model's, so no stand-in stays behind.
"""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
from collections.abc import Callable, Iterator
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
    SYMBOLIC_TYPES,
    Int,
    SizeProgram,
    SymbolicSize,
    as_a_number,
    fix,
    from_aten,
    hint_of,
    is_symbolic,
)
from willrun.torch._static.stand_ins import (
    StandIn,
    classified,
    dense_like,
    essentials_of,
    hints_of,
    in_the_mode_of,
    input_strides,
    stand_in,
)
from willrun.torch._static.state import State, changed_containers, guard_containers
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
        self.guessed: set[str] = set()  # operators
        self._trace = trace
        self._exact = exact
        self._state = state
        self._inputs: list[SymbolicSize] = []
        self._held = {
            id(each.tensor): trace.values[each.whole]
            for each in trace.buffers
            if each.tensor is not None
        }
        self._symbolic: dict[Value, Value] = {}  # for each of the trace's that is used
        self._buffers = list(trace.buffers)
        self._nodes: list[Node] = []
        self._holes: list[tuple[int, int, int, int]] = []
        self._may_be_repeated = True  # each operator so far
        self._failure: str | None = None

    def run(
        self, copier: CallCopier, inputs: list[torch.Tensor], integers: list[int]
    ) -> GenericTrace | None:
        """Nothing if every size turns out to be fixed."""
        # Whatever it does to a context variable is dropped with the copy.
        return contextvars.copy_context().run(self._run, copier, inputs, integers)

    def _run(
        self, copier: CallCopier, inputs: list[torch.Tensor], integers: list[int]
    ) -> GenericTrace | None:
        try:
            given = {id(each): self._input(index, each) for index, each in enumerate(inputs)}
            numbers = self._integers(integers)
            if not any(map(is_symbolic, self._inputs)):
                return None
            call, containers = copier.copy(
                lambda each: numbers[each] if type(each) is int else given[id(each)]
            )
            guards = guard_containers(containers)
            gradients = torch.set_grad_enabled(torch.is_grad_enabled())
            with gradients, _private.AutoDispatchBelowAutograd(), self.active():
                result = call()
            changed = changed_containers(containers, guards)
            return self._finish(*flatten_result(result, containers, changed, self._state))
        except (Exception, Abandoned) as error:
            reason = str(error) if isinstance(error, (Unplannable, Abandoned)) else None
            line = repr(error).partition("\\n")[0]
            raise Unplannable(reason or f"with symbolic sizes it raises {line}") from None
        finally:
            self.program.close()
            self._repair_state()

    def _repair_state(self) -> None:
        if self._state.is_unchanged():
            return
        if self._state.can_be_restored():
            self._state.restore()
        else:  # a small int that the model stores again is the same object, but a size is not
            self._state.replace(SYMBOLIC_TYPES, lambda each: hint_of(as_a_number(each)))

    def _new_input(self, hint: int) -> SymbolicSize:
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
        sizes = tuple(classified(size) for size, _ in axes)
        strides = input_strides(sizes, [stride for _, stride in axes])
        with in_the_mode_of(tensor):
            made = self._result(whole, Value(index, 0, sizes, strides))
            made.__dict__ |= vars(tensor)
            return made.requires_grad_() if tensor.requires_grad else made

    def _integers(self, integers: list[int]) -> dict[int, Int]:
        """Equal integers among the arguments are one symbol, since only their values tell them."""
        numbers: dict[int, Int] = {}
        for each in integers:
            size = classified(self._new_input(each))
            views.require(numbers.setdefault(each, size) == size)
        return numbers

    def _finish(self, leaves: list[Any], result: Any) -> GenericTrace | None:
        recorded = iter(self._trace.outputs)
        outputs = []
        for leaf in leaves:
            if type(leaf) is SymbolicSize:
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
            with in_the_mode_of(arguments[0]):
                return [*map(self._stand_in, made)] if type(made) is list else self._stand_in(made)
        if operator.is_composite:
            parts = functools.partial(operator.overload._op_dk, COMPOSITE)
            return self._decomposed(parts, call, not operator.marks_its_views)
        return self._fixed_view(operator, arguments)

    def _decomposed(
        self, function: Callable[..., Any], call: Call, marks_views: bool = True
    ) -> Any:
        above = torch.overrides.enable_reentrant_dispatch if marks_views else contextlib.nullcontext
        with above(), self.active():
            return function(*call.args, **call.kwargs)

    def _reshape_in_place(self, operator: Operator, tensor: torch.Tensor, *rest: Any) -> Any:
        rule = views.RULES.get(operator.name.replace(operator.base, operator.base[:-1], 1))
        if not rule or type(tensor) is not StandIn:
            raise Unplannable(f"it calls {operator.name}, which changes a tensor's shape in place")
        with in_the_mode_of(tensor), _private.DisableTorchDispatch():
            reshaped = self._stand_in(rule(tensor.symbolic_value, *rest))
            tensor.data, tensor.symbolic_value = reshaped, reshaped.symbolic_value
        return tensor

    def _fixed_view(self, operator: Operator, arguments: list[Any]) -> Any:
        if not operator.overload.is_view or operator.name not in self._trace.views:
            raise Unplannable(f"{_OTHER_PATH}, to {operator.name}")
        self._fix_all(operator, arguments)
        buffer, offset, sizes, strides = hints_of(self._value_of(arguments[0]))
        empty = torch.empty(0, dtype=arguments[0].dtype, device="meta")
        view = operator.overload(
            empty.set_(empty.untyped_storage(), offset, sizes, strides),
            *_map_leaves(hint_of, arguments[1:]),
        )
        made = Value(buffer, view.storage_offset(), tuple(view.shape), view.stride())
        with in_the_mode_of(arguments[0]):
            return self._stand_in(made)

    def _fix_all(self, operator: Operator, arguments: list[Any]) -> None:
        if sizes := list(self._sizes_in(arguments)):
            self.program.fixed_at.append(f"the operator {operator.name}")
        for each in sizes:
            fix(each)

    def _sizes_in(self, arguments: list[Any]) -> Iterator[SymbolicSize]:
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
        self._may_be_repeated &= not operator.is_foreign
        results: list[Value] | None = recorded
        if any(self._sizes_in(arguments)):
            results = self._by_rule(operator, arguments, recorded)
        if results is None:
            results, node = self._by_guess(operator, arguments, recorded, node)
        if _numbers_in(arguments):
            node = self._with_numbers(operator, node, call, arguments)
        self._nodes.append(node)
        made = dict(zip(node.results, map(self._result, recorded, results), strict=True))
        written = iter(operator.written(arguments))

        def rebuilt(expected: Any) -> Any:
            if type(expected) is _core.Ref:
                return made[expected.value]
            return next(written) if expected is ... else expected

        result = _map_leaves(rebuilt, node.expected)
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
            return self._new_tensors(recorded, each_result, arguments)
        except Unplannable:
            return None

    def _by_guess(
        self, operator: Operator, arguments: list[Any], recorded: list[Value], node: Node
    ) -> tuple[list[Value], Node]:
        """ATen checks the arguments, and the executor checks the result."""
        given = [each.shape for each in tensors_in(arguments)]
        try:
            may_be_wrong = node.can_be_undone and self._may_be_repeated
            views.require(not operator.outs and (may_be_wrong or not recorded))
            numbers = _numbers_in(arguments)
            guesses = [shapes.guess(each.sizes, given, numbers) for each in recorded]
            results = self._new_tensors(recorded, guesses, arguments)
        except Unplannable:
            self._fix_all(operator, arguments)
            return recorded, node
        if recorded:
            self.guessed.add(operator.name)
        if operator.is_composite and recorded:  # for other shapes it may return its argument
            for value in (*node.reads, *node.results):
                index = self._trace.values[value].buffer
                self._buffers[index] = dataclasses.replace(self._buffers[index], is_exposed=True)
        return results, dataclasses.replace(node, out_call=None, is_unchecked=True)

    def _new_tensors(
        self, recorded: list[Value], found: list[shapes.Shape], arguments: list[Any]
    ) -> list[Value]:
        strides = [step for each in tensors_in(arguments) for step in each.stride()]
        return [dense_like(*each, strides) for each in zip(recorded, found, strict=True)]

    def _with_numbers(
        self, operator: Operator, node: Node, call: Call, arguments: list[Any]
    ) -> Node:
        """The node, for a call that is given symbolic numbers."""
        values = dict(zip(map(id, tensors_in(arguments)), node.reads, strict=True))
        for index, argument in enumerate(arguments):
            for item, each in enumerate(argument if type(argument) is list else [argument]):
                if is_symbolic(each):
                    self._holes.append((len(self._nodes), index, item, each.place))

        def slot(each: Any) -> Any:
            if isinstance(each, torch.Tensor):
                return _core.Ref(values[id(each)])
            return _core.NumberRef(each.place) if is_symbolic(each) else hint_of(each)

        named = {name: _map_leaves(slot, each) for name, each in call.kwargs.items()}
        generic = Call(operator.overload._op, _map_leaves(slot, call.args), named)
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
        if essentials_of(hints_of(found)) != essentials_of(recorded):
            raise Unplannable(_OTHER_PATH)
        # Two views that were alike only by chance must stay so.
        known = self._symbolic.setdefault(recorded, found)
        views.require(known is found or essentials_of(known) == essentials_of(found))

    def _result(self, recorded: Value, symbolic: Value) -> StandIn:
        self._symbolic[recorded] = symbolic
        return self._stand_in(symbolic)

    def _stand_in(self, value: Value) -> StandIn:
        return stand_in(value, self._trace.buffers[value.buffer].dtype)


def _map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    return (
        [_map_leaves(function, each) for each in value] if type(value) is list else function(value)
    )


def _numbers_in(arguments: list[Any]) -> list[SymbolicSize]:
    items = (item for each in arguments for item in (each if type(each) is list else [each]))
    return list(filter(is_symbolic, items))


def _is_same_argument(given: Any, recorded: Any) -> bool:
    if isinstance(given, (list, tuple)):
        return len(given) == len(recorded) and all(map(_is_same_argument, given, recorded))
    return isinstance(given, torch.Tensor) or repr(hint_of(given)) == repr(recorded)
