"""What an operator may do, from its schema and its tags."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from willrun.torch import _private
from willrun.torch._static.trace import tensors_in

COMPOSITE = _private.DispatchKey.CompositeImplicitAutograd

_UNRECORDABLE = {
    "resize_": "it resizes a tensor in place",
    "resize_as_": "it resizes a tensor in place",
    "set_": "it replaces a tensor's storage",
    "set_data": "it replaces a tensor's data",
    "_has_compatible_shallow_copy_type": "it replaces a tensor's data",
}
# Their shapes do not depend on the values of the masks or indices that they take.
_STATIC_SHAPED = {
    "scaled_dot_product_attention",
    "embedding_bag",
    "cross_entropy_loss",
    "take_along_dim",
}
_PYTORCHS_OWN = (
    "aten",
    "prims",
    "quantized",
    "_quantized",
    "mkl",
    "mkldnn",
    "onednn",
    "torchvision",
)
_MASK_DTYPES = (torch.bool, torch.uint8)


class Operator:
    def __init__(self, overload: Any) -> None:
        schema = overload._schema
        namespace, self.base = schema.name.split("::")
        self.overload = overload
        self.is_custom = namespace != "aten"
        self.is_foreign = namespace not in _PYTORCHS_OWN  # and so may have any effect
        self.name = schema.name if self.is_custom else self.base
        self.name += f".{schema.overload_name}" if schema.overload_name else ""
        self.is_composite = overload.has_kernel_for_dispatch_key(COMPOSITE)
        # A few composite views, such as chunk, were marked as views on their way here.
        self.marks_its_views = _private.dispatch_has_kernel_for_dispatch_key(
            overload.name(), "ADInplaceOrView"
        )
        self.is_bookkeeping = namespace == "profiler"
        self.may_draw = torch.Tag.nondeterministic_seeded in overload.tags
        self.reshapes_in_place = torch.Tag.inplace_view in overload.tags
        self.leaves_unwritten = not self.is_custom and "empty" in self.base.split("_")
        self.obstacle = None if self.is_custom else _UNRECORDABLE.get(self.base)
        self.parameters = [each.name for each in schema.arguments]
        self.outs = [each.name for each in schema.arguments if each.is_out]
        self._defaults = [each.default_value for each in schema.arguments]
        self._written = [i for i, each in enumerate(schema.arguments) if each.is_write]
        # The norms' schemas do not say that they update these.
        self._statistics = [
            i for i, name in enumerate(self.parameters) if name.startswith("running_")
        ]
        self._is_dynamic = not {
            torch.Tag.dynamic_output_shape,
            torch.Tag.data_dependent_output,
        }.isdisjoint(overload.tags)

    def arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """All of them, in the schema's order."""
        rest = range(len(args), len(self.parameters))
        return [*args, *(kwargs.get(self.parameters[i], self._defaults[i]) for i in rest)]

    def written(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        places = self._written
        if self._statistics:
            named = dict(zip(self.parameters, arguments, strict=True))
            if named.get("training", named.get("use_input_stats", True)):
                places = sorted({*places, *self._statistics})
        return list(tensors_in([arguments[i] for i in places]))

    def has_shapes_from_data(self, tensors: Sequence[torch.Tensor]) -> bool:
        if self.name == "index.Tensor":
            return any(each.dtype in _MASK_DTYPES for each in tensors[1:])
        if self.is_custom or self._is_dynamic:
            return True
        # Not every composite carries the tags of what it calls.
        is_opaque = self.is_composite and self.base not in _STATIC_SHAPED
        return is_opaque and not all(each.is_floating_point() for each in tensors)


@functools.cache
def operator_for(overload: Any) -> Operator:
    return Operator(overload)
