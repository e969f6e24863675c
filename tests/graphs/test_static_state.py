"""A plan never gives a stale answer, and planning never disturbs another thread."""

import collections
import contextvars
import copy
import functools
import importlib
import itertools
import multiprocessing
import pickle
import random
import sys
import sysconfig
import threading
import time
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from support.runtimes import assert_like_eager
from willrun.torch import FallbackWarning, GradientWarning, static

pytestmark = pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")
X = torch.ones(2)


@pytest.fixture
def may_fall_back():
    warnings.filterwarnings("ignore", category=FallbackWarning)


def of_variable(_):
    variable = contextvars.ContextVar("tenant", default=1)
    return lambda x: x * variable.get(), lambda: variable.set(2)


def of_local(_):
    local = threading.local()
    return lambda x: x * getattr(local, "scale", 1), lambda: setattr(local, "scale", 2)


def of_event(_):
    event = threading.Event()
    return lambda x: x * (1 + event.is_set()), event.set


def of_shared_value(_):
    shared = multiprocessing.Value("i", 1)
    return lambda x: x * shared.value, lambda: setattr(shared, "value", 2)


class Settings:
    scale = 1


def of_weak_reference(_):
    settings = Settings()
    reference = weakref.ref(settings)
    return lambda x: x * reference().scale, lambda: setattr(settings, "scale", 2)


def of_cached_function(_):
    scales = iter([1, 2])
    cached = functools.lru_cache(lambda: next(scales))
    cached()
    return lambda x: x * cached(), lambda: (cached.cache_clear(), cached())


def of_inner_import(monkeypatch):
    module = types.ModuleType("made_up")
    module.SCALE = 1
    monkeypatch.setitem(sys.modules, "made_up", module)

    def model(x):
        import made_up

        return x * made_up.SCALE

    return model, lambda: setattr(module, "SCALE", 2)


def of_torchs_class(monkeypatch):
    return nn.Identity(), lambda: monkeypatch.setattr(nn.Identity, "forward", lambda _, x: x * 2)


def of_torchs_function(monkeypatch):
    return nn.ReLU(), lambda: monkeypatch.setattr(nn.functional, "relu", lambda x, inplace: x * 2)


def of_an_arguments_default(_):
    def model(x, table={"scale": 1}):  # noqa: B006
        return x * table["scale"]

    return model, lambda: model.__defaults__[0].update(scale=2)


def of_an_order(_):
    scales = collections.OrderedDict(a=1, b=2)
    return lambda x: x * next(iter(scales.values())), lambda: scales.move_to_end("a")


def of_an_empty_set(_):
    names = set()
    return lambda x: x * (1 + len(names)), lambda: names.add("a")


def of_a_module_by_name(monkeypatch):
    _, change = of_inner_import(monkeypatch)
    return lambda x: x * importlib.import_module("made_up").SCALE, change


@pytest.mark.parametrize(
    "build",
    [
        of_variable,
        of_local,
        of_event,
        of_shared_value,
        of_weak_reference,
        of_cached_function,
        of_inner_import,
        of_torchs_class,
        of_torchs_function,
        of_an_arguments_default,
        of_an_order,
        of_an_empty_set,
        of_a_module_by_name,
    ],
)
def test_state_that_can_be_watched_is(build, monkeypatch):
    model, change = build(monkeypatch)
    fast = static(model, X)
    assert (fast(X)[0], fast.counters.hits) == (1, 1)
    change()
    assert (fast(X)[0], fast(X)[0], model(X)[0], fast.counters.hits) == (2, 2, 2, 2)


def test_an_installed_module_is_watched_like_any_other(tmp_path, monkeypatch):
    source = "SHIFT = 0\nclass Net:\n    scale = 1\n"
    source += "    def __call__(self, x): return x * self.scale + SHIFT"
    module = types.ModuleType("installed")
    module.__file__ = str(Path(sysconfig.get_path("purelib"), "installed.py"))
    monkeypatch.setitem(sys.modules, "installed", module)
    exec(compile(source, module.__file__, "exec"), vars(module))
    fast = static(module.Net(), X)
    module.SHIFT = 1
    assert fast(X)[0] == 2
    module.Net.scale = 3
    assert (fast(X)[0], fast.plan_count) == (4, 1)


COUNTER = itertools.count(1)
TABLE = np.ones(20_000)
WORDS = dict.fromkeys(range(20_000), 1)
HOLDER = types.SimpleNamespace(table=TABLE)


def first_of_table(holder, x):
    return x * float(holder.table[0])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (lambda x: x * time.time(), "time.time()"),
        (lambda x: x * len(Path(__file__).read_text()), "it calls io."),
        (lambda x: x * threading.get_ident(), "get_ident()"),
        (lambda x: x * next(COUNTER), "COUNTER, an object of type itertools.count"),
        (lambda x: x * float(TABLE[0]), "TABLE, an object of type numpy.ndarray"),
        (functools.partial(first_of_table, HOLDER), "table, an object of type numpy.ndarray"),
        (lambda x: x * WORDS[0], "WORDS, a collection of over 10,000 items"),
    ],
)
def test_state_that_cannot_be_watched_makes_it_eager(model, reason):
    fast = static(model)
    with pytest.warns(FallbackWarning) as warned:
        fast(X)
    assert (fast.plan_count, reason in fast.eager_reasons[0]) == (0, True), fast.eager_reasons
    assert warned[0].filename == __file__


class Service:
    def __init__(self):
        self.model, self.jobs, self.ids = nn.Linear(2, 2).eval(), [], itertools.count()
        self.meanwhile = lambda: None

    def predict(self, x):
        self.meanwhile()
        return self.model(x)


def test_what_the_call_does_not_use_is_no_obstacle(caplog):
    service = Service()
    service.meanwhile = functools.partial(importlib.import_module("logging").warning, "a call")
    assert static(service.predict, X).plan_count == 1
    assert "a call" in caplog.text


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("is_example", [False, True])
@pytest.mark.parametrize("size", [2, 3])
def test_planning_undoes_nothing_of_another_threads(is_example, size):
    service, new = Service(), nn.Linear(2, 2).eval()

    def administer():
        service.model = new
        service.jobs.append("job")

    with ThreadPoolExecutor(1) as other:
        other.submit(int).result()
        service.meanwhile = lambda: other.submit(administer).result()
        try:
            x = torch.ones(size)
            static(service.predict, x) if is_example else static(service.predict)(x)
        except RuntimeError:
            assert size == 3
    assert (service.model, service.jobs) == (new, ["job"])


def test_another_threads_random_numbers_are_no_obstacle():
    stop = threading.Event()

    def jitter():
        while not stop.wait(0.0001):
            random.random()
            np.random.rand()

    with ThreadPoolExecutor(1) as other:
        other.submit(jitter)
        try:
            fast = static(nn.Sequential(*[nn.Linear(2, 2) for _ in range(50)]).eval(), X)
        finally:
            stop.set()
    assert fast.plan_count == 1


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("seed", range(3))
def test_threads_with_changing_state_and_shapes(seed):
    """Each thread is a tenant, which changes its own state. They share the model and its plans."""
    tenant, scales = contextvars.ContextVar("tenant"), [1.0] * 4
    heads = [nn.Linear(4, 3).eval() for _ in scales]

    def model(x):
        return heads[tenant.get()](x).tanh() * scales[tenant.get()]

    def serve(index):
        draws = random.Random(4 * seed + index)
        tenant.set(index)
        for step in range(1500):
            if draws.random() < 0.004:
                scales[index] += 1
            if draws.random() < 0.004:
                heads[index] = copy.deepcopy(heads[index]).requires_grad_(False)
                heads[index].bias += 1
            x = torch.full((draws.choice([1, 1, 1, 2, 5, draws.randint(1, 99)]), 4), step / 1000)
            with torch.no_grad():
                assert torch.allclose(fast(x), model(x), atol=1e-4)

    fast, interval = static(model), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(serve, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert fast.counters.hits + fast.counters.misses == 6000
    assert fast.counters.traces > 8
    assert fast.counters.derived > 0


@pytest.mark.usefixtures("may_fall_back")
def test_an_examples_change_to_a_class_is_undone():
    class Counted:
        calls = sys.version_info.major * 1000

        def __call__(self, x):
            Counted.calls += 1
            return x * Counted.calls

    static(Counted(), X)
    assert Counted.calls == Counted().calls == 3000


def test_what_a_cached_function_did_for_an_example_stays():
    registry = {}
    load = functools.cache(lambda: registry.update(scale=2))

    def model(x):
        load()
        return x * registry["scale"]

    with pytest.warns(FallbackWarning, match="was not undone"):
        fast = static(model, X)
    assert (model(X)[0], fast(X)[0], fast.plan_count) == (2, 2, 1)


def test_arguments_that_look_alike_are_told_apart():
    first, second = Settings(), Settings()
    scales = {first: 1, second: 2}
    fast = static(lambda x, tenant: x * scales[tenant])
    with pytest.warns(FallbackWarning, match="both is given and holds"):
        assert [fast(X, each)[0] for each in (first, second, first)] == [1, 2, 1]


def test_an_example_that_is_also_a_global():
    fast = static(lambda x: x + X, X)
    assert (fast(torch.zeros(2))[0], fast(X)[0], fast.counters.misses) == (1, 2, 0)


def test_the_state_of_an_inner_static_model_is_watched():
    settings = Settings()
    inner = static(lambda x: x * settings.scale)
    with pytest.warns(FallbackWarning, match="mode is on"):
        outer = static(lambda x: inner(x) + 1, X)
    settings.scale = 2
    assert outer(X)[0] == 3


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("tool", ["trace", "export"])
def test_a_tracer_sees_the_real_model(tool):
    if tool == "trace" and not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no torch.jit.trace")
    model, other = nn.Linear(2, 2).eval(), torch.randn(2)
    model.forward = static(model.forward, X)
    traced = (
        torch.jit.trace(model, X) if tool == "trace" else torch.export.export(model, (X,)).module()
    )
    assert torch.allclose(traced(other), model(other), atol=1e-5)


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: lambda x: model(x)])
def test_training_gets_one_warning(wrap):
    model = nn.Linear(2, 2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fast = static(wrap(model), X)
        with torch.no_grad():
            fast(X)
        model.eval()
        fast(X)
    model.train()
    with pytest.warns(GradientWarning) as warned:
        fast(X)
        fast(X)
    assert len(warned) == 1


class Opaque:
    """Its attribute has a name that no code mentions, and is nothing that can be watched."""

    def __init__(self):
        setattr(self, "table" + str(1), np.ones(20_000))

    def __call__(self, x, memory):
        memory.append(x * float(getattr(self, "table" + str(1))[0]))
        return x + memory[-1]


def test_a_sample_of_calls_is_compared_with_the_model():
    model = Opaque()
    fast = pickle.loads(pickle.dumps(static(model, check_every=2)))
    for _ in range(5):
        memory = []
        assert (fast(X, memory)[0], len(memory)) == (2, 1)
    fast.__wrapped__.table1[0] = 5
    with pytest.warns(FallbackWarning, match="differed from the model's own"):
        fast(X, [])
        assert fast(X, [])[0] == 6
    assert fast(X, [])[0] == 6
    with pytest.raises(ValueError, match="whole number"):
        static(model, check_every=0.5)


def test_a_call_with_effects_is_not_repeated_for_a_check():
    model, twin, x = nn.BatchNorm1d(2), nn.BatchNorm1d(2), torch.randn(3, 2)
    fast = static(model, x, check_every=1)
    with torch.no_grad():
        for _ in range(3):
            assert_like_eager(fast(x), twin(x), False)
    assert_like_eager(model.state_dict(), twin.state_dict(), False)


def test_counters():
    fast = static(torch.neg)
    for size in (1, 1, 1, 2, 3):
        fast(torch.ones(size))
    assert fast.counters[:4] == (3, 2, 2, 1)
    assert fast.counters.planning_seconds > 0


def test_shapes_that_come_back_together_are_not_all_planned_at_once():
    fast = static(lambda x: x * len(x))
    for _ in range(5):
        before = fast.counters.traces
        for size in range(64):
            fast(torch.ones(size))
    assert 0 < fast.counters.traces - before <= 2


def test_the_arena_shrinks_after_one_large_batch():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    fast = static(lambda x: (x.expand(-1, 1024) + 1).cumsum(1).sum(1))
    fast(torch.ones(1, 1))
    before = resident()
    fast(torch.ones(30_000, 1))
    held = resident() - before
    for _ in range(200):
        fast(torch.ones(1, 1))
    assert resident() - before < held / 4
