"""An undo log for what a call did to tensors and to the random generators."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch

from willrun.torch._static.trace import storage_of


def save(is_random: bool, *tensors: torch.Tensor) -> Callable[[], None]:
    """Copies the tensors, and gives a function that restores them."""
    state = torch.get_rng_state() if is_random else None
    copies = [each.detach().clone() for each in tensors]

    def restore() -> None:
        if state is not None:
            torch.set_rng_state(state)
        for tensor, copy in zip(tensors, copies, strict=True):
            # Through .data autograd neither objects nor counts a change.
            _without_repeats(tensor.data, tensor).copy_(_without_repeats(copy, tensor))

    return restore


def _without_repeats(tensor: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    if like.layout != torch.strided or like.is_nested:
        return tensor
    return tensor[tuple(slice(1) if step == 0 else slice(None) for step in like.stride())]


class Journal:
    def __init__(self) -> None:
        self._torch_state = torch.get_rng_state()
        self._python_state = random.getstate()
        self._numpy = sys.modules.get("numpy.random")
        self._numpy_state = self._numpy.get_state() if self._numpy else None
        self.has_drawn = False  # by an operator
        self._made: set[int] = set()
        self._saved: dict[Hashable, Callable[[], None]] = {}

    def note_results(self, results: Iterable[torch.Tensor], given: Iterable[torch.Tensor]) -> None:
        self._made |= set(map(storage_of, results)) - set(map(storage_of, given))

    def before_writing(self, tensor: torch.Tensor) -> None:
        if storage_of(tensor) not in self._made and id(tensor) not in self._saved:
            self._saved[id(tensor)] = save(False, tensor)

    def has_python_drawn(self) -> bool:
        if self._numpy and comparable(self._numpy.get_state()) != comparable(self._numpy_state):
            return True
        return random.getstate() != self._python_state

    def undo(self, is_alone: bool) -> None:
        """Other threads' draws must not be taken back, and cannot be told from the call's own."""
        for restore in reversed(self._saved.values()):
            restore()
        if is_alone or self.has_drawn:
            torch.set_rng_state(self._torch_state)
        if not is_alone:
            return
        random.setstate(self._python_state)
        if self._numpy:
            self._numpy.set_state(self._numpy_state)


def comparable(state: Any) -> object:
    if isinstance(state, dict):
        state = tuple(state.values())
    if isinstance(state, tuple):
        return [comparable(each) for each in state]
    return state.tobytes() if hasattr(state, "tobytes") else state
