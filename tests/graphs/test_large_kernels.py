"""Who runs a large operator, and on which threads."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from support.runtimes import always_on_kernels, ways
from willrun import _core
from willrun.torch import static
from willrun.torch._static import crossovers

pytestmark = pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning")


@pytest.fixture(autouse=True)
def two_threads_and_no_choice(monkeypatch, tmp_path):
    monkeypatch.delenv(crossovers.VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


def way_of_product(rows=200):
    fast = static(torch.mm, (torch.ones(rows, 100), torch.ones(100, 200)))
    (way,) = fast.operators["mm"]
    return way


@pytest.mark.parametrize(
    ("pinned", "way"),
    [("all", "kernel"), ("none", "out"), ("lstm, gemm", "kernel"), ("attention", "out")],
)
def test_a_pinned_choice_is_not_measured(monkeypatch, tmp_path, pinned, way):
    monkeypatch.setenv(crossovers.VARIABLE, pinned)
    assert way_of_product() == way
    assert way_of_product(rows=2) == "kernel"
    assert not list(tmp_path.iterdir())


def test_a_mistyped_choice_is_an_error(monkeypatch):
    monkeypatch.setenv(crossovers.VARIABLE, "gemm,atention")
    with pytest.raises(_core.Error, match="WILLRUN_LARGE_KERNELS names 'atention'"):
        way_of_product()


def test_a_choice_is_measured_once_for_each_thread_count(tmp_path):
    def kept():
        crossovers._cached_choice.cache_clear()  # as in a new process
        return list(tmp_path.glob("willrun/crossovers/*/*"))

    way_of_product(rows=2)
    assert not kept()
    random_state = torch.get_rng_state()
    measured = way_of_product()
    assert torch.equal(torch.get_rng_state(), random_state)
    (file,) = kept()
    assert file.name == "gemm"
    assert file.read_text() == {"kernel": "willrun\n", "out": "aten\n"}[measured]
    for text, way in (("aten", "out"), ("willrun", "kernel")):
        file.write_text(text)
        assert kept() == [file]
        assert way_of_product() == way
    file.write_bytes(b"\xff")
    kept()
    way_of_product()
    assert file.read_text() in ("willrun\n", "aten\n")
    torch.set_num_threads(1)
    way_of_product()
    assert len(kept()) == 2


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "willrun").write_text("a file")
    assert way_of_product() in ("kernel", "out")


@pytest.mark.parametrize("family", crossovers.PROBES)
def test_a_probe_times_the_kernels_of_its_family(monkeypatch, family):
    def ways_with(families):
        monkeypatch.setenv(crossovers.VARIABLE, ",".join(families))
        return ways(static(function, inputs)) - {"view"}

    for function, shapes in crossovers.PROBES[family]:  # noqa: B007
        inputs = tuple(map(torch.ones, shapes))
        assert ways_with({family, "elementwise"}) == {"kernel"}
        assert ways_with(crossovers.PROBES.keys() - {family}) != {"kernel"}


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (torch.mm, [(20, 9000), (9000, 20)]),
        (F.conv1d, [(1, 8, 70000), (32, 8, 3)]),
        (F.conv2d, [(1, 1, 800, 800), (1, 1, 3, 3)]),
        (F.scaled_dot_product_attention, [(1, 1, 1100, 4)] * 3),
        (torch.sum, [(600, 1000)]),
    ],
)
def test_what_would_leave_the_cache_goes_to_aten_on_any_host(monkeypatch, function, shapes):
    monkeypatch.setenv(crossovers.VARIABLE, "all")
    assert "kernel" not in ways(static(function, tuple(map(torch.ones, shapes))))


def planned_layer():
    weight, x = torch.randn(300, 200) / 14, torch.randn(4, 100, 200)

    def layer(x):
        y = F.gelu(F.linear(x, weight))
        return F.scaled_dot_product_attention(y, y, y)

    fast = always_on_kernels(layer)
    torch.testing.assert_close(fast(x), layer(x), rtol=1e-4, atol=1e-4)
    assert ways(fast) <= {"kernel", "view"}
    return fast, x


def test_kernels_start_no_threads_but_pytorchs():
    def started_by(call):
        before = set(Path("/proc/self/task").iterdir())
        call()
        return len(set(Path("/proc/self/task").iterdir()) - before)

    fast, x = planned_layer()
    with ThreadPoolExecutor(1) as pool:  # a new thread has no team yet
        assert pool.submit(started_by, lambda: fast(x)).result() == 1
        assert pool.submit(started_by, x.sin).result() == 0


def test_several_threads_call_at_once():
    fast, x = planned_layer()
    inputs = [x + i / 10 for i in range(4)]
    expected = [fast(each) for each in inputs]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(fast, inputs * 10))
    assert all(map(torch.equal, found, expected * 10))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_plan_for_threads_runs_in_the_child_of_a_fork():
    fast, x = planned_layer()
    expected = fast(x).numpy().tobytes()
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)  # it would otherwise wait for its parent's threads for ever
            status = int(fast(x).numpy().tobytes() != expected)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
