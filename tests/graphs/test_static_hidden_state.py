"""State that lies in no dict: what a tensor, PyTorch, TorchScript or Python keeps for itself."""

import logging

import pytest
import torch
from torch import nn

from support.runtimes import assert_like_eager
from willrun.torch import FallbackWarning, static

pytestmark = pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")
has_script = pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="it has no TorchScript")
X, BASE = torch.ones(2), torch.ones(3)


def eager(model, x):
    with torch.no_grad():
        return model(x)


def assert_follows(model, change):
    """The change alters eager's result, and a plan serves the calls on each side of it."""
    fast, before = static(model, X), eager(model, X)
    assert_like_eager(fast(X), before, True)
    assert fast.counters.hits == 1
    change()
    after = eager(model, X)
    assert not torch.equal(before, after)
    assert_like_eager([fast(X), fast(X)], [after, after], True)
    assert fast.counters.hits == 2


def marked(**attributes):
    x = torch.ones(2)
    vars(x).update(attributes)
    return x


def in_inference_mode():
    with torch.inference_mode():
        return torch.ones(2)


def with_gradient():
    x = torch.ones(2)
    x.grad = torch.ones(2)
    return x


def learning():
    return torch.ones(2, requires_grad=True)


@pytest.mark.parametrize(
    ("read", "other"),
    [
        (lambda x: getattr(x, "scale", 0), lambda: marked(scale=2.5)),
        (lambda x: sum(vars(x).get("sizes", ())), lambda: marked(sizes=[1, 2])),
        (lambda x: x.requires_grad, learning),
        (lambda x: x[:1].requires_grad, learning),
        (lambda x: x.reshape(1, 2).float().requires_grad, learning),
        (lambda x: x.is_leaf, lambda: learning() * 1),
        (lambda x: x.grad_fn is None, lambda: learning() * 1),
        (lambda x: x.grad is None, with_gradient),
        (lambda x: x._version, lambda: torch.ones(2).mul_(1)),
        (lambda x: x.is_inference(), in_inference_mode),
        (torch.is_inference, in_inference_mode),
        (lambda x: x._base is None, lambda: BASE[1:]),
        (lambda x: x[1:].storage_offset(), lambda: torch.ones(3)[1:]),
    ],
)
def test_inputs_that_differ_in_what_the_model_reads_get_a_plan_each(read, other):
    def model(x):
        return x + read(x)

    fast, inputs = static(model), [torch.ones(2), other()]
    expected = [eager(model, each) for each in inputs]
    assert not torch.equal(*expected)
    assert_like_eager([fast(each) for each in inputs * 3], expected * 3, True)
    assert (fast.counters.hits, fast.plan_count) == (4, 2)


def test_what_the_model_does_not_read_of_an_input_needs_no_other_plan():
    fast = static(nn.Linear(2, 2).eval(), X)
    fixed = torch.ones(2)
    torch._dynamo.mark_static_address(fixed)
    for x in (learning(), in_inference_mode(), torch.ones(3)[1:], fixed, marked()):
        fast(x)
    assert fast.counters.misses == 0


def test_an_input_that_the_model_holds_too_keeps_its_traits():
    held = marked(scale=3).requires_grad_()

    def model(x):
        return held * x.scale + x.requires_grad

    fast = static(model, held)
    assert_like_eager(fast(held), eager(model, held), True)
    assert fast.counters.hits == 1


def test_an_inputs_attribute_that_is_no_constant_makes_it_eager_if_it_is_read():
    fast = static(lambda x: x + x.shift)
    with pytest.warns(FallbackWarning, match="shift, an attribute of an input"):
        assert [fast(marked(shift=X * i))[0] for i in range(3)] == [1, 2, 3]
    assert static(torch.neg, marked(shift=X)).plan_count == 1


def tagging_the_result(x):
    y = x + 1
    y.tag = "new"
    return y


def tagging_the_input(x):
    x.tag = "seen"
    return x + 1


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (tagging_the_result, "sets an attribute on a tensor that it returns"),
        (tagging_the_input, "keeps state"),
        (lambda x: x.requires_grad_() + 1, "keeps state"),
        (lambda x: (setattr(x, "requires_grad", True), x + 1)[1], "keeps state"),
    ],
)
def test_what_a_call_sets_on_a_tensor_is_set_by_every_call(model, reason):
    def effects(function):
        x = torch.ones(2)
        y = eager(function, x)
        return vars(x), x.requires_grad, vars(y)

    example = torch.ones(2)
    with pytest.warns(FallbackWarning, match=reason):
        fast = static(model, example)
        assert [effects(fast) for _ in range(4)] == [effects(model)] * 4
    assert (vars(example), example.requires_grad) == ({}, False)


@pytest.mark.parametrize(
    ("read", "change"),
    [
        (lambda weight: weight.requires_grad, lambda weight: weight.requires_grad_(False)),
        (lambda weight: weight.t().requires_grad, lambda weight: weight.requires_grad_(False)),
        (lambda weight: weight._version, lambda weight: weight.detach().mul_(1)),
        (lambda weight: hasattr(weight, "tag"), lambda weight: setattr(weight, "tag", 1)),
    ],
)
def test_what_the_model_reads_of_a_weight(read, change):
    layer = nn.Linear(2, 2).eval()
    assert_follows(lambda x: x + read(layer.weight), lambda: change(layer.weight))


@pytest.mark.parametrize(
    ("holder", "name", "value"),
    [
        (torch.backends.mkldnn, "enabled", False),
        (torch.backends.cudnn, "enabled", False),
        (torch.backends.quantized, "engine", "qnnpack"),
    ],
)
def test_a_flag_of_a_backend(holder, name, value, monkeypatch):
    assert_follows(
        lambda x: x + (getattr(holder, name) == value),
        lambda: monkeypatch.setattr(holder, name, value),
    )


@pytest.mark.parametrize(
    ("read", "write", "value"),
    [
        (torch.is_warn_always_enabled, torch.set_warn_always, True),
        (torch.backends.cuda.flash_sdp_enabled, torch.backends.cuda.enable_flash_sdp, False),
        (torch.backends.mha.get_fastpath_enabled, torch.backends.mha.set_fastpath_enabled, False),
        (torch.is_anomaly_enabled, torch.set_anomaly_enabled, True),
        (
            lambda: torch.backends.mkldnn.matmul.fp32_precision,
            lambda precision: setattr(torch.backends.mkldnn.matmul, "fp32_precision", precision),
            "bf16",
        ),
        (torch.initial_seed, torch.manual_seed, 7),
        (
            lambda: torch.get_autocast_dtype("cpu"),
            lambda dtype: torch.set_autocast_dtype("cpu", dtype),
            torch.float16,
        ),
    ],
)
def test_a_getter_of_pytorchs(read, write, value):
    before = read()
    try:
        assert_follows(lambda x: x + (read() == value), lambda: write(value))
    finally:
        write(before)


def test_a_setting_that_the_call_leaves_changed_is_changed_by_every_call():
    fast = static(lambda x: (torch.set_warn_always(True), x + 1)[1])
    with pytest.warns(FallbackWarning, match="keeps state"):
        for _ in range(4):
            fast(X)
            was_on = torch.is_warn_always_enabled()
            torch.set_warn_always(False)
            assert was_on


def test_a_setting_that_the_call_puts_back_is_no_obstacle():
    def model(x):
        with (
            torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
            torch.autocast("cpu", enabled=False),
        ):
            return x + torch.backends.mkldnn.enabled

    fast = static(model, X)
    assert_like_eager(fast(X), model(X), True)
    assert fast.counters.hits == 1


class Once:
    def __call__(self, x):
        return x * 1


class Twice:
    def __call__(self, x):
        return x * 2


def test_a_new_class():
    model = nn.Sequential(nn.Identity())
    assert_follows(model, lambda: setattr(model[0], "__class__", nn.Sigmoid))


def test_new_bases():
    derived = type("Derived", (Once,), {})
    assert_follows(derived(), lambda: setattr(derived, "__bases__", (Twice,)))


def test_a_new_dict():
    holder = Once()
    holder.scale = 1
    assert_follows(lambda x: x * holder.scale, lambda: setattr(holder, "__dict__", {"scale": 2}))


@pytest.mark.parametrize(
    ("model", "function"), [(Once(), Once.__call__), (nn.Identity(), nn.Identity.forward)]
)
def test_new_code(model, function, monkeypatch):
    code = Twice.__call__.__code__
    assert_follows(model, lambda: monkeypatch.setattr(function, "__code__", code))


@pytest.mark.parametrize(("name", "value"), [("__defaults__", (2,)), ("__kwdefaults__", {"b": 1})])
def test_new_defaults(name, value):
    def model(x, a=1, *, b=0):
        return x * a + b

    assert_follows(model, lambda: setattr(model, name, value))


def test_a_class_that_the_example_changed_is_put_back():
    class Changing:
        def __call__(self, x):
            self.__class__ = Twice
            return x * 1

    model = Changing()
    fast = static(model, X)
    assert [fast(X)[0] for _ in range(3)] == [1, 2, 2]


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.shifts, self.table = 1.0, [0, 1], torch.zeros(2)

    def forward(self, x):
        return x * self.scale + self.shifts[1] + self.table + int(self.training)


@has_script
@pytest.mark.parametrize("entry", [lambda model: model, lambda model: model.forward])
@pytest.mark.parametrize(
    ("name", "value"), [("scale", 2.0), ("shifts", [0, 2]), ("table", X + 1), ("training", False)]
)
def test_an_attribute_of_a_scripted_module(entry, name, value):
    model = torch.jit.script(nn.Sequential(Scaled()))
    assert_follows(entry(model), lambda: setattr(next(model.children()), name, value))


@has_script
def test_a_scripted_module_with_too_much_to_compare():
    model = torch.jit.script(Scaled())
    model.shifts = [0] * 20_000
    with pytest.warns(FallbackWarning, match="thousands of items"):
        fast = static(model, X)
    model.shifts = [0, 1] + [0] * 19_998
    assert_like_eager(fast(X), model(X), True)


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


@has_script
def test_a_scripted_module_that_counts_its_calls():
    with pytest.warns(FallbackWarning, match="keeps state"):
        fast = static(torch.jit.script(Counting()), X)
        assert [fast(X)[0] for _ in range(4)] == [1, 2, 3, 4]


LOGGER = logging.getLogger("a_model.layer")
ADAPTER = logging.LoggerAdapter(LOGGER)


@pytest.mark.parametrize(
    "read",
    [
        lambda: LOGGER.isEnabledFor(logging.DEBUG),
        lambda: ADAPTER.getEffectiveLevel(),
        lambda: logging.getLogger("a_model").level,
    ],
)
def test_a_loggers_level(read, caplog):
    assert_follows(lambda x: x + read(), lambda: caplog.set_level(logging.DEBUG, "a_model"))


def test_logging_that_is_disabled():
    try:
        assert_follows(lambda x: x + LOGGER.isEnabledFor(logging.ERROR), logging.disable)
    finally:
        logging.disable(logging.NOTSET)
