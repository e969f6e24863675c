"""Calls of ATen operators, as PyTorch's own sample inputs lead to them."""

import contextlib
import itertools
import re
import warnings
from collections import defaultdict

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def samples_of(info, dtype, count, **options):
    if dtype not in info.supported_dtypes("cpu"):
        return []
    return list(itertools.islice(info.sample_inputs("cpu", dtype, **options), count))


def sweep(infos, dtype, count, check):
    """Adds up what `check` gives for each sample, and fails with each operator's first fault."""
    faults, total = {}, 0
    for info in infos:
        for index, sample in enumerate(samples_of(info, dtype, count)):
            try:
                total += check(info, sample)
            except Exception as error:
                faults.setdefault(info.full_name, f"sample {index}: {error!r}"[:300])
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    return total


def tensors_of(values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


class Collector(TorchDispatchMode):
    """Keeps two calls of each operator, with results of different shapes where there are such."""

    def __init__(self):
        super().__init__()
        self.calls = defaultdict(dict)

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        kept = self.calls[operator.name().removeprefix("aten::")]
        given = tensors_of((args, kwargs))
        is_wanted = len(kept) < 2 and all(each.layout == torch.strided for each in given)
        copies = is_wanted and tree_map_only(
            torch.Tensor, lambda each: each.detach().clone(), (args, kwargs or {})
        )
        result = operator(*args, **kwargs or {})
        if is_wanted and any(each.numel() > 1 for each in tensors_of((result, given))):
            kept.setdefault(str([each.shape for each in tensors_of((result, given))]), copies)
        return result


def collect_calls():
    """By the operator's name. Backward passes reach the operators that have no samples."""
    collector = Collector()
    for info, dtype in itertools.product(op_db, (torch.float32, torch.int64, torch.complex64)):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            is_float = dtype == torch.float32
            needs_gradients = is_float and info.supports_autograd
            for sample in samples_of(
                info, dtype, 12 if is_float else 4, requires_grad=needs_gradients
            ):
                _run(info, sample, collector)
    return {name: list(calls.values()) for name, calls in collector.calls.items() if calls}


def _run(info, sample, collector):
    with contextlib.suppress(Exception), collector:
        with torch._C._AutoDispatchBelowAutograd():  # so that composites arrive whole
            info(sample.input, *sample.args, **sample.kwargs)
        results = tensors_of(info(sample.input, *sample.args, **sample.kwargs))
        sum(each.sum() for each in results if each.requires_grad).backward()


def invented_calls(operator):
    """For what the samples never reach, mostly aliases: arguments that suit the schema."""
    schema = operator._schema
    name = operator.name().removeprefix("aten::")
    recipe = next((each for pattern, each in _RECIPES.items() if re.fullmatch(pattern, name)), None)
    calls = []
    for n in (4, 6):
        given = recipe(n) if recipe else {}
        wanted = [
            each for each in schema.arguments if each.name in given or not each.has_default_value()
        ]
        calls.append(((), {each.name: given.get(each.name, _plain(each, n)) for each in wanted}))
    return calls


def _plain(parameter, n):
    plain = {
        "Tensor": torch.rand(n, n),
        "List[Tensor]": [torch.rand(n, n), torch.rand(n, n)],
        "number": 2,
        "int": 1,
        "float": 0.5,
        "bool": False,
        "List[int]": [n, 2] if parameter.name == "size" else [1],
        "ScalarType": torch.float64,
    }
    kind = str(parameter.real_type)
    return n if kind == "int" and parameter.name in ("n", "steps", "high") else plain.get(kind)


def _integers(*shape, dtype=torch.int64):
    return torch.randint(0, 3, shape, dtype=dtype)


def _convolution(sides):
    return lambda n: {
        "self": torch.rand(1, 2, *[n] * sides),
        "weight": torch.rand(2, 2, *[3] * sides),
        "kernel_size": [3] * sides,
        "stride": [1] * sides,
        "padding": [0] * sides,
    }


def _upsampling(sides):
    return lambda n: {
        "self": torch.rand(1, 2, *[3] * sides),
        "grad_output": torch.rand(1, 2, *[n] * sides),
        "output_size": [n] * sides,
        "input_size": [1, 2, *[n - 1] * sides],
    }


def _float8(n):
    left, right = (torch.rand(4 * n, 16).to(torch.float8_e4m3fn) for _ in range(2))
    return {"self": left, "mat2": right.t(), "out_dtype": torch.float32}


_WINDOW = {"kernel_size": [2, 2], "dilation": [1, 1], "padding": [0, 0], "stride": [1, 1]}
_RECIPES = {
    r"bitwise_.*": lambda n: {"self": _integers(n, n)},
    r"clip": lambda n: {"min": 0.5},
    r"clip\.Tensor": lambda n: {"min": torch.rand(n)},
    r"logspace\.Tensor_Tensor": lambda n: {"start": torch.rand(()), "end": torch.rand(())},
    r"logspace\.Tensor_Scalar": lambda n: {"start": torch.rand(())},
    r"logspace\.Scalar_Tensor": lambda n: {"end": torch.rand(())},
    r"contiguous": lambda n: {"memory_format": torch.contiguous_format},
    r"_make_dual": lambda n: {"level": 0},
    r"_nested_view_from_buffer": lambda n: {
        "self": torch.rand(2 * n),
        "nested_size": torch.tensor([[n], [n]]),
        "nested_strides": torch.tensor([[1], [1]]),
        "offsets": torch.tensor([0, n]),
    },
    r"range.*": lambda n: {"end": n},
    r"_int_mm": lambda n: {key: _integers(n, n, dtype=torch.int8) for key in ("self", "mat2")},
    r"_reshape_alias": lambda n: {"stride": [2, 1]},
    r"split\.sizes": lambda n: {"split_size": [1, n - 1]},
    r"slice_inverse": lambda n: {"self": torch.rand(n, n)[:], "src": torch.rand(n, n)},
    r"nuclear_norm\.dim": lambda n: {"dim": [0, 1]},
    r"_scaled_mm": lambda n: _float8(n) | {key: torch.ones(()) for key in ("scale_a", "scale_b")},
    r"_scaled_mm_v2": lambda n: (
        _float8(n)
        | {key: [torch.ones(())] for key in ("scale_a", "scale_b")}
        | {f"{key}_{side}": [0] for key in ("recipe", "swizzle") for side in "ab"}
    ),
    r"scatter\.value_reduce": lambda n: {"index": _integers(n, 2), "reduce": "add"},
    r"orgqr": lambda n: {"input2": torch.rand(n)},
    r"(nan)?quantile": lambda n: {"q": torch.rand(n)},
    r"searchsorted.*": lambda n: {"sorted_sequence": torch.arange(n) / n},
    r"_convert_indices_from_coo_to_csr": lambda n: {"self": torch.arange(n), "size": n},
    r"_convert_indices_from_csr_to_coo": lambda n: {
        "crow_indices": torch.arange(n + 1),
        "col_indices": _integers(n),
    },
    r"nll_loss": lambda n: {"target": _integers(n)},
    r"nll_loss2d": lambda n: {"self": torch.rand(2, 3, n, n), "target": _integers(2, n, n)},
    r"_upsample.*2d.*": _upsampling(2),
    r"_upsample.*3d.*": _upsampling(3),
    r".*conv.*2d.*": _convolution(2),
    r".*conv.*3d.*": _convolution(3),
    r"im2col": lambda n: _WINDOW | {"self": torch.rand(2, n, n)},
    r"col2im": lambda n: _WINDOW | {"self": torch.rand(4, (n - 1) ** 2), "output_size": [n, n]},
    r"ger": lambda n: {"self": torch.rand(n), "vec2": torch.rand(n)},
    r"linalg_(norm|cond).*": lambda n: {"ord": "fro", "p": "fro"},
    r"linalg_(pinv|matrix_rank).*tensor": lambda n: {
        "rcond": torch.rand(()),
        "tol": torch.rand(()),
    },
    r"_autocast_.*": lambda n: {"cpu_enabled": True, "cpu_dtype": torch.bfloat16},
}
