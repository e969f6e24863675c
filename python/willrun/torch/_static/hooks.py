"""All that the C++ runtime takes from PyTorch. TorchApi reads these by name."""

from __future__ import annotations

import enum
import os
import types
from collections import OrderedDict
from collections.abc import Sequence

import torch

from willrun.torch import _private

LIBRARY = os.fsencode(_private.library_file)  # our kernels use the OpenMP threads that it uses
Tensor = torch.Tensor
Parameter = torch.nn.Parameter
float32 = torch.float32
is_grad_enabled = torch.is_grad_enabled
set_grad_enabled = _private.set_grad_enabled
empty = _private.empty_strided_cpu
alias = _private.reinterpret_tensor
# Each time that ATen takes a second reference to a tensor, it also takes the GIL and a reference to
# the Python object. While what this gives is kept, there is always a second one.
pin = _private.to_dlpack
address_of = _private.address_of

# A plan holds only while these give what they gave when it was made.
SETTINGS = (
    _private.is_any_autocast_enabled,
    _private.len_torch_dispatch_stack,
    _private.is_torch_function_mode_enabled,
    torch.get_default_dtype,
    torch.is_inference_mode_enabled,
    torch.get_num_threads,
    _private.is_tracing,
)
GLOBAL_FORWARD_HOOKS = (
    _private.global_forward_hooks,
    _private.global_forward_pre_hooks,
)


def view(
    base: torch.Tensor, sizes: Sequence[int], strides: Sequence[int], offset: int
) -> torch.Tensor:
    return base.as_strided(sizes, strides, base.storage_offset() + offset)


def new_arena(size: int) -> torch.Tensor:
    return empty((size,), (1,), torch.uint8)


def in_arena(
    arena: torch.Tensor,
    start: int,
    size: int,
    dtype: torch.dtype,
    sizes: Sequence[int],
    strides: Sequence[int],
    offset: int,
) -> torch.Tensor:
    """It has a storage of its own that cannot grow, so no operator can reach its neighbours."""
    storage = _private.TensorBase.untyped_storage(arena)[start : start + size]
    return empty((0,), (1,), dtype).set_(storage, offset, sizes, strides)


def is_lazy(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_conj() or tensor.is_neg())


class Kind(enum.IntEnum):
    """What makes two objects the same argument."""

    UNSUPPORTED = 0
    IDENTITY = 1
    TEXT = 2
    CONTAINER = 3


_KNOWN_BY_IDENTITY = (
    torch.dtype,
    torch.layout,
    torch.memory_format,
    torch.nn.Module,
    enum.Enum,
    type,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.EllipsisType,
)
_PLAIN_BASES = (object, list, dict, OrderedDict, types.SimpleNamespace)


def kind_of(cls: type) -> Kind:
    if issubclass(cls, _KNOWN_BY_IDENTITY):
        return Kind.IDENTITY
    is_numpy_number = (
        any(each.__name__ == "number" for each in cls.__mro__) and cls.__module__ == "numpy"
    )
    if is_numpy_number or cls in (torch.device, complex, bytes, range, slice):
        return Kind.TEXT
    if issubclass(cls, tuple) or plain_base(cls):
        return Kind.CONTAINER
    return Kind.UNSUPPORTED


def plain_base(cls: type) -> type | None:
    """The built-in type that it extends, if its items and its `__dict__` are all that it holds."""
    base = next(each for each in cls.__mro__ if each in _PLAIN_BASES)
    added = [each for each in cls.__mro__ if each not in base.__mro__]
    # A class of Python's own adds at most these two pointers; one from C has state out of sight.
    is_plain = cls.__basicsize__ <= base.__basicsize__ + 16 and not cls.__itemsize__
    if not is_plain or cls is object or any(_hides_state(each) for each in added):
        return None
    return base


def _hides_state(cls: type) -> bool:
    own = vars(cls)
    return (
        bool(own.get("__slots__"))
        or "__del__" in own
        or isinstance(own.get("__new__"), types.BuiltinFunctionType)
        or cls.__module__ == "builtins"
    )
