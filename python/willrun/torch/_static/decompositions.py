"""Operators that are recorded as the operators that they are made of."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from willrun.torch._static.operators import COMPOSITE, Operator

# ATen's own definitions of these, so the results are the same to the bit. The norms, attention,
# convolution and pooling stay whole, as each is one kernel or one call.
_DECOMPOSED = {
    *("linear", "einsum", "tensordot", "outer", "inner"),
    *("reshape", "flatten", "contiguous", "to", "type_as", "view_as", "reshape_as", "expand_as"),
    *("broadcast_tensors", "meshgrid", "concat", "concatenate", "hstack", "vstack"),
    *("lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell", "gru", "rnn_tanh", "rnn_relu"),
    *("softmax", "log_softmax", "adaptive_avg_pool1d", "adaptive_avg_pool2d", "pad"),
    *("square", "relu6", "relu6_", "selu", "clip", "multiply", "divide", "true_divide", "subtract"),
    *("where", "nonzero_numpy", "cosine_similarity", "linalg_norm", "__and__", "__or__"),
    *("conv1d.padding", "conv2d.padding", "_convolution_mode", "max.other", "min.other"),
}


def decomposition_of(operator: Operator, exact: bool) -> Callable[..., Any] | None:
    """The function to record in its place, which may decline by returning NotImplemented."""
    if operator.is_custom or operator.outs:
        return None
    if operator.base in ("matmul", "linalg_matmul"):
        return _matmul
    if operator.is_composite and not _DECOMPOSED.isdisjoint((operator.base, operator.name)):
        return functools.partial(operator.overload._op_dk, COMPOSITE)
    if operator.name == "embedding":
        return _embedding
    return (_WITHOUT_KERNELS if exact else _INEXACT).get(operator.name)


def _matmul(left: torch.Tensor, right: torch.Tensor) -> Any:
    # Here ATen takes another path while it is watched.
    if left.dim() == right.dim() == 3 and left.shape[0] != right.shape[0]:
        return NotImplemented
    return torch.ops.aten.matmul.default._op_dk(COMPOSITE, left, right)


def _embedding(weight: torch.Tensor, indices: torch.Tensor, *_for_gradients: object) -> Any:
    if weight.dim() != 2 or indices.dtype not in (torch.int64, torch.int32):
        return NotImplemented
    rows = weight.index_select(0, indices.reshape(-1))
    return rows.view(*indices.shape, weight.shape[1])


def _addmm(bias: torch.Tensor, left: torch.Tensor, right: torch.Tensor, **scales: Any) -> Any:
    if bias.dim() != 1:
        return NotImplemented
    return torch.addmm(bias.expand(left.shape[0], right.shape[-1]), left, right, **scales)


def _mean(x: torch.Tensor, axes: list[int] | None, keep: bool = False, dtype: object = None) -> Any:
    if dtype is not None or not axes or not _is_plain(x):
        return NotImplemented
    total = x.sum(axes, keep)
    return total / (x.numel() // total.numel())


def _power(x: torch.Tensor, exponent: complex) -> Any:
    return (
        x * x
        if exponent == 2 and not isinstance(exponent, complex) and _is_plain(x)
        else NotImplemented
    )


def _is_plain(tensor: torch.Tensor) -> bool:
    return not tensor.is_nested and tensor.dtype == torch.float32 and tensor.numel() > 0


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    width: int,
    heads: int,
    in_weight: torch.Tensor,
    in_bias: torch.Tensor,
    out_weight: torch.Tensor,
    out_bias: torch.Tensor,
    mask: torch.Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    _mask_type: int | None = None,
) -> Any:
    """nn.MultiheadAttention's fast path."""
    if mask is not None or query is not key or key is not value or not _is_plain(query):
        return NotImplemented
    batch, length, _ = query.shape
    packed = F.linear(query, in_weight, in_bias).view(batch, length, 3, heads, width // heads)
    q, k, v = packed.permute(2, 0, 3, 1, 4)
    weights = None
    if need_weights:
        weights = (q * (width // heads) ** -0.5 @ k.mT).softmax(-1)
        blend = weights @ v
        weights = weights.mean(1) if average_weights else weights
    else:
        blend = F.scaled_dot_product_attention(q, k, v)
    return F.linear(blend.transpose(1, 2).reshape(query.shape), out_weight, out_bias), weights


def _encoder_layer(x: torch.Tensor, width: int, heads: int, *rest: Any) -> Any:
    """nn.TransformerEncoderLayer's fast path."""
    in_weight, in_bias, out_weight, out_bias, uses_gelu, is_norm_first, epsilon = rest[:7]
    if not _is_plain(x) or (len(rest) > 15 and rest[15] is not None):  # a mask
        return NotImplemented

    def attend(y: torch.Tensor) -> torch.Tensor:
        projections = (in_weight, in_bias, out_weight, out_bias)
        return _attention(y, y, y, width, heads, *projections, need_weights=False)[0]

    def feed_forward(y: torch.Tensor) -> torch.Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(y, *rest[11:13])), *rest[13:15])

    for block, (weight, bias) in ((attend, rest[7:9]), (feed_forward, rest[9:11])):
        if is_norm_first:
            x = block(F.layer_norm(x, (width,), weight, bias, epsilon)) + x
        else:
            x = F.layer_norm(block(x) + x, (width,), weight, bias, epsilon)
    return x


def _group_norm(
    x: torch.Tensor,
    groups: int,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    epsilon: float = 1e-5,
    _cudnn: bool = True,
) -> Any:
    if weight is None or bias is None or x.dim() < 2 or not _is_plain(x) or not x.is_contiguous():
        return NotImplemented
    is_usual = all(each.shape == x.shape[1:2] and _is_plain(each) for each in (weight, bias))
    if not is_usual or groups < 1 or x.shape[1] % groups:
        return NotImplemented
    rows = x.view(x.shape[0], groups, -1)
    normal = F.layer_norm(rows, rows.shape[-1:], eps=epsilon).view(x.shape)
    each_channel = (-1, *[1] * (x.dim() - 2))
    return normal * weight.view(each_channel) + bias.view(each_channel)


# These give the same bits as ATen, without the view or scalar tensor that it makes in each call.
_WITHOUT_KERNELS: dict[str, Callable[..., Any]] = {
    "addmm": _addmm,
    "mean.dim": _mean,
    "pow.Tensor_Scalar": _power,
}
# These are decomposed so that our kernels can take them. They round differently from ATen.
_INEXACT: dict[str, Callable[..., Any]] = {
    "_native_multi_head_attention": _attention,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "group_norm": _group_norm,
}
