"""Guards what a tensor has beside its layout and its data: attributes and autograd's flags."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from willrun import _core
from willrun.torch import _private
from willrun.torch._static import hooks, snapshots
from willrun.torch._static.snapshots import Snapshot
from willrun.torch._static.trace import Unplannable, storage_of

PROPERTIES = ("requires_grad", "is_leaf", "grad", "grad_fn", *_private.TENSOR_PROPERTIES)
# With the trait that each reads or writes.
METHODS = {
    "requires_grad_": "requires_grad",
    **{
        name: name
        for name in ("is_inference", "is_shared", "storage_offset", *_private.TENSOR_METHODS)
    },
}


class Traits:
    """A view takes its traits from its base, so a read counts for all that share the memory."""

    def __init__(self) -> None:
        self._is_watched = False  # or else Dynamo guards the inputs
        self._inputs: Sequence[torch.Tensor] = ()
        self._attributes: list[list[object]] = []  # of each input
        self._sharers: defaultdict[int, list[torch.Tensor]] = defaultdict(list)  # by storage
        self._read: set[tuple[int, str]] = set()  # the tensor's id, and the trait
        self._of_inputs: list[tuple[int, str, object]] = []

    def add_inputs(self, inputs: Sequence[torch.Tensor]) -> None:
        self._is_watched = True
        self._inputs, self._attributes = inputs, list(map(_attributes_of, inputs))
        for each in inputs:
            self.add(each)

    def add(self, tensor: torch.Tensor) -> None:
        """One that was there before the call."""
        if type(tensor) in (hooks.Tensor, hooks.Parameter):
            self._sharers[storage_of(tensor)].append(tensor)

    def read(self, tensor: torch.Tensor | None, name: str) -> list[Snapshot]:
        """None may have been any tensor."""
        made = []
        for each in self._known() if tensor is None else self._sharers[storage_of(tensor)]:
            if (id(each), name) in self._read:
                continue
            self._read.add((id(each), name))
            then = _trait(each, name)
            places = [index for index, given in enumerate(self._inputs) if given is each]
            self._of_inputs += [(index, name, then) for index in places]
            test = functools.partial(_is_still, each, name, then)
            restore = functools.partial(_restore, each, name, then)
            made.append(Snapshot(test, restore, (), is_an_input=not places))
        return made

    def guard_inputs(self, guard: _core.Guard) -> None:
        test = functools.partial(_are_alike, self._attributes, self._of_inputs)
        if self._is_watched:
            guard.test_inputs(test, bool(self._of_inputs) or any(self._attributes))

    def are_attributes_unchanged(self) -> bool:
        return _are_alike(self._attributes, (), self._inputs)

    def unwatchable_attributes(self) -> set[str]:
        return {
            name
            for each in self._inputs
            for name, value in vars(each).items()
            if snapshots.OPAQUE in snapshots.by_value(value)
        }

    def check_results(self, results: Iterable[torch.Tensor]) -> None:
        known = set(map(id, self._known()))
        marked = (each for each in results if id(each) not in known and _attributes_of(each))
        if self._is_watched and next(marked, None) is not None:
            raise Unplannable("it sets an attribute on a tensor that it returns")

    def _known(self) -> list[torch.Tensor]:
        return [each for sharers in self._sharers.values() for each in sharers]


def twin_of(tensor: torch.Tensor) -> torch.Tensor:
    """Another object for the same memory."""
    twin = tensor.detach()
    with contextlib.suppress(RuntimeError):  # an inference tensor refuses
        twin.requires_grad_(tensor.requires_grad)
    vars(twin).update(vars(tensor))
    return twin


def _attributes_of(tensor: torch.Tensor) -> list[object]:
    own = [each for each in vars(tensor).items() if not _private.is_dynamos_mark(each[0])]
    return snapshots.by_value(own) if own else []


def _are_alike(
    attributes: list[list[object]],
    traits: Iterable[tuple[int, str, object]],
    inputs: Sequence[torch.Tensor],
) -> bool:
    return attributes == list(map(_attributes_of, inputs)) and all(
        _is_still(inputs[index], name, then) for index, name, then in traits
    )


def _trait(tensor: torch.Tensor, name: str) -> Any:
    if name == "grad" and not (_trait(tensor, "is_leaf") or tensor.retains_grad):
        return None  # reading it would warn
    try:
        value = getattr(_private.TensorBase, name).__get__(tensor)
    except RuntimeError:  # an inference tensor has no version
        return None
    if name == "grad_fn":
        return type(value)
    return value() if name in METHODS else value


def _is_still(tensor: torch.Tensor, name: str, then: object) -> bool:
    return snapshots.is_same(_trait(tensor, name), then)


def _restore(tensor: torch.Tensor, name: str, then: object) -> None:
    with contextlib.suppress(AttributeError, RuntimeError):  # not every trait can be set
        getattr(_private.TensorBase, name).__set__(tensor, then)
