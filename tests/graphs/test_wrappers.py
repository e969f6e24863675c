"""The generated wrappers, compiled against the installed PyTorch and compared with eager."""

import os
import subprocess
import sys
import warnings

import pytest
import torch
from torch.utils._pytree import tree_map_only

from support import models
from support.program import run_json
from willrun.torch import _wrappers, build_wrappers, static
from willrun.torch._static.operators import operator_for

pytestmark = pytest.mark.slow
COMMAND = [sys.executable, "-m", "willrun.torch", "build-wrappers"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Three processes ask for the wrappers at once."""
    folder = tmp_path_factory.mktemp("cache")
    compiler = folder / "compiler"
    compiler.write_text(f'#!/bin/sh\necho run >> "{folder}/runs"\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    variables = os.environ | {"XDG_CACHE_HOME": str(folder), "CXX": str(compiler)}
    builders = [subprocess.Popen(COMMAND, env=variables, stdout=subprocess.PIPE) for _ in range(3)]
    printed = {each.communicate()[0] for each in builders}
    assert [each.returncode for each in builders] == [0, 0, 0]
    assert len(printed) == 1
    return folder


@pytest.fixture
def wrappers(cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.delenv("WILLRUN_WRAPPERS", raising=False)
    return _wrappers.load_wrappers()


@pytest.fixture(scope="module")
def operators():
    return run_json("ops", "--yaml", _wrappers.operator_table())["operators"]


def overload(name):
    base, _, rest = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), rest or "default")


def test_they_are_compiled_once(cache, wrappers):
    assert build_wrappers() == _wrappers.wrappers_path()
    assert (cache / "runs").read_text() == "run\n"
    assert {path.suffix for path in (cache / "willrun/wrappers").iterdir()} == {".so", ".lock"}


def test_without_a_compiler_the_command_says_so(tmp_path):
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "CXX": "", "PATH": ""}
    done = subprocess.run(COMMAND, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "c++ is not on PATH" in done.stderr


def test_damaged_wrappers_are_done_without(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("WILLRUN_WRAPPERS", raising=False)
    _wrappers.wrappers_path().parent.mkdir(parents=True)
    _wrappers.wrappers_path().write_text("cut short")
    with pytest.warns(UserWarning, match="without the wrappers"):
        assert static(torch.neg, exact=True)(torch.ones(())) == -1


@pytest.mark.parametrize("name", models.CASES)
def test_plans_call_them_and_stay_exact(wrappers, name, monkeypatch):
    called = []
    addmm, mm = (getattr(wrappers, each) for each in ("addmm.out", "mm.out"))
    monkeypatch.setattr(wrappers, "addmm.out", lambda *args: called.append(addmm(*args)))
    monkeypatch.setattr(wrappers, "mm.out", lambda *args: called.append(mm(*args)))
    model, inputs = models.build(name)
    fast = static(model, inputs, exact=True)
    called.clear()
    torch.testing.assert_close(fast(*inputs), model(*inputs), rtol=0, atol=0)
    assert called


def test_wrong_arguments_are_errors(wrappers):
    add, x = getattr(wrappers, "add.out"), torch.ones(2)
    for wrong in [(x, x), (x, "x", 1, x), (x, x, 1, 1.0), (x, x, None, x)]:
        with pytest.raises(TypeError):
            add(*wrong)
    with pytest.raises(RuntimeError, match="must match"):
        add(x, torch.ones(3), 1, x)


def compare(wrapper, row, calls):
    """On fresh outs, on the same outs again, and on those with another shape."""
    from support.samples import tensors_of

    reference = operator_for(overload(row["functional"] or row["name"]))
    variant = operator_for(overload(row["name"]))
    outs = None
    for call in (calls[0], calls[0], calls[-1]):
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, call)
        torch.manual_seed(1)
        expected = tensors_of(reference.overload(*args, **kwargs))
        named = dict(zip(reference.parameters, args, strict=False)) | kwargs
        if row["kind"] == "out":
            if not outs or [each.dtype for each in outs] != [each.dtype for each in expected]:
                outs = [torch.ones_like(each) for each in expected]
            for out, wanted in zip(outs, expected, strict=True):
                out.resize_(wanted.shape)
            named.update(zip(variant.outs, outs, strict=True))
        torch.manual_seed(1)
        returned = wrapper(*variant.arguments((), named))
        found = outs or tensors_of(returned)
        if variant.leaves_unwritten:
            found, expected = ([each.zero_() for each in side] for side in (found, expected))
        torch.testing.assert_close(found, expected, equal_nan=True, check_stride=not outs)


def test_every_wrapper_against_eager(wrappers, operators):
    from support.samples import collect_calls, invented_calls

    supported = [row for row in operators if row["supported"]]
    assert {row["name"] for row in supported} == {
        name for name in vars(wrappers) if not name.startswith("__")
    }
    collected = collect_calls()
    faults = {}
    for row in supported:
        name = row["functional"] or row["name"]
        try:
            with warnings.catch_warnings(), torch.autograd.forward_ad.dual_level():
                warnings.simplefilter("ignore")
                calls = collected.get(name) or invented_calls(overload(name))
                compare(getattr(wrappers, row["name"]), row, calls)
        except Exception as error:
            faults[row["name"]] = f"{type(error).__name__}: {error}"[:200]
    assert not faults, "\n".join(f"{name}: {fault!r}" for name, fault in faults.items())


def test_each_blocked_operator_shows_its_reason(operators):
    from support.samples import invented_calls

    blocked = [row for row in operators if row["reason"] == "blocked"]
    assert blocked
    for row in blocked:
        operator = overload(row["functional"] or row["name"])
        _, kwargs = invented_calls(operator)[0]
        if row["detail"] == "it takes only sparse tensors":
            with pytest.raises(RuntimeError, match="sparse"):
                operator(**kwargs)
        elif row["detail"] == "it gives a nested tensor":
            assert operator(**kwargs).is_nested
        elif row["detail"] == "it is wrong in an out of the reduced shape":
            assert not overload(row["name"])(**kwargs, out=torch.ones(())).allclose(
                operator(**kwargs)
            )
        else:
            assert row["detail"] == "it adds to what its out holds"
            once = operator(**kwargs)
            torch.testing.assert_close(overload(row["name"])(**kwargs, out=once.clone()), 2 * once)
