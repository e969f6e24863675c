"""Notices when a model reads a tensor's data without going through the dispatcher.

A TorchFunctionMode would see them too, but while one is active PyTorch's transformer layers take
another path than in eager. So torch.Tensor has these methods overridden while a call is recorded.
"""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch

from willrun.torch import _private

_READERS = (
    "tolist",
    "numpy",
    "data_ptr",
    "const_data_ptr",
    "untyped_storage",
    "apply_",
    "map_",
    "map2_",
    "__dlpack__",
    "__repr__",
)
# These do reach the dispatcher, except from inside a constructor, as in torch.tensor([x.sum()]).
_CONVERSIONS = ("__float__", "__int__", "__index__", "__bool__", "__complex__")
OVERRIDDEN = frozenset((*_READERS, *_CONVERSIONS))

_lock = threading.Lock()
_users: Counter[str] = Counter()  # of each override
_replaced: dict[str, Any] = {}
_listeners: list[tuple[int, Callable[[str], None]]] = []


@contextlib.contextmanager
def reporting_leaks(listener: Callable[[str], None]) -> Iterator[None]:
    """Tells the listener of each such read on this thread."""
    entry = (threading.get_ident(), listener)
    _listeners.append(entry)
    try:
        with overriding(OVERRIDDEN, _reporting):
            yield
    finally:
        _listeners.remove(entry)


@contextlib.contextmanager
def overriding(names: Collection[str], wrap: Callable[[str, Any], object]) -> Iterator[None]:
    """Wraps these attributes of torch.Tensor, for all threads, while any of them is inside."""
    with _lock:
        for name in names:
            if not _users[name]:
                _replaced[name] = vars(torch.Tensor).get(name)
                setattr(torch.Tensor, name, wrap(name, getattr(torch.Tensor, name)))
        _users.update(names)
    try:
        yield
    finally:
        with _lock:
            _users.subtract(names)
            for name in names:
                if not _users[name]:
                    delattr(torch.Tensor, name)
                    if (own := _replaced.pop(name)) is not None:
                        setattr(torch.Tensor, name, own)


def _reporting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    is_reader = name in _READERS
    reason = (
        f"it calls Tensor.{name}()" if is_reader else "it builds a tensor from a list of tensors"
    )

    def report_and_call(*args: Any, **kwargs: Any) -> Any:
        is_hidden = _private.dispatch_tls_is_dispatch_key_excluded(_private.DispatchKey.Python)
        # Inside an operator the recorder is off the stack, and the operator is recorded whole.
        if (is_reader or is_hidden) and _private.len_torch_dispatch_stack() > 0:
            for thread, listener in tuple(_listeners):
                if thread == threading.get_ident():
                    listener(reason)
        return method(*args, **kwargs)

    return report_and_call
