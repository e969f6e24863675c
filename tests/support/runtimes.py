"""The static runtime's entries, and comparisons with eager."""

import torch
from torch.utils._pytree import tree_leaves

from willrun.torch import Static, static


class Compiled:
    """The backend's entry, with the runners that Dynamo was given."""

    def __init__(self, model, exact):
        self.runners = []

        def backend(graph, inputs):
            compiler = torch._dynamo.lookup_backend("willrun_static")
            self.runners.append(compiler(graph, inputs, options={"exact": exact}))
            return self.runners[-1]

        self._compiled = torch.compile(model, backend=backend)

    def __call__(self, *args, **kwargs):
        with torch.no_grad():
            return self._compiled(*args, **kwargs)

    @property
    def plan_count(self):
        return sum(each._plan_count() for each in self.runners)

    @property
    def eager_reasons(self):
        return [reason for each in self.runners for reason in each._obstacles]


ENTRIES = {"direct": lambda model, exact: static(model, exact=exact), "backend": Compiled}


class _AlwaysOnKernels(Static):
    def _aten_threads(self):
        return 0


def always_on_kernels(function, freeze=False):
    """Also at the sizes where ATen is faster."""
    return _AlwaysOnKernels(function, False, freeze)


def ways(fast):
    return {way for counts in fast.operators.values() for way in counts}


def bits(tensor):
    """Any NaN is as good as another."""
    tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    if tensor.is_floating_point() and tensor.element_size() > 1:
        tensor = torch.where(tensor.isnan(), torch.nan, tensor)
    return torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.flatten()).view(torch.uint8)


def assert_like_eager(found, expected, exact, tolerance=1e-5):
    found, expected = tree_leaves(found), tree_leaves(expected)
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        if not isinstance(theirs, torch.Tensor):
            assert repr(ours) == repr(theirs)
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert theirs.numel() == 0 or ours.stride() == theirs.stride()
        if exact or theirs.dtype != torch.float32:
            assert torch.equal(bits(ours), bits(theirs))
        else:
            torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)


def outcome_of(function, *args, **kwargs):
    """Its result, or its error in a form that can be compared."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return repr(error)
