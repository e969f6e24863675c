"""What the report says of graphs and of rules, and where graphs of varying shapes go."""

import inspect
import json
import sys

import pytest
import torch
from torch import nn

from willrun.torch import UnmatchedRule, _private, clear_report, report

EAGER = {"backends": ">=0:eager"}


def routed(function, options=EAGER):
    return torch.compile(function, backend="willrun", options=options)


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


class Block(nn.Module):
    def forward(self, x):
        x = x.sin()
        torch._dynamo.graph_break()
        return self.finish(x)

    def finish(self, x):
        return x.cos()


class Heir(Block):
    pass


class Whole(nn.Module):
    def forward(self, x):
        return x.tan()


def test_a_graph_is_named_by_the_modules_own_class_which_a_rule_can_use():
    routed(Heir(), {"backends": "fn=Heir.forward:aot_eager;>=0:eager"})(torch.ones(2))
    assert [(each.name, each.function, each.file, each.backend) for each in report()] == [
        ("Heir.forward", "forward", __file__, "aot_eager")
    ] * 2
    assert f"Heir.forward ({__file__}:" in str(report())


def test_a_module_of_pytorchs_own_is_placed_where_the_user_calls_it():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    line = next_line()
    routed(model, {"backends": "fn=Sequential.forward:eager"})(torch.ones(2))
    assert [(each.name, each.file, each.line, each.backend) for each in report()] == [
        ("Sequential.forward", __file__, line, "eager")
    ]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="code does not know its class")
def test_the_users_module_inside_one_of_pytorchs_names_the_graph():
    routed(nn.Sequential(nn.ReLU(), Whole()))(torch.ones(2))
    assert [(each.name, each.file, each.line) for each in report()] == [
        ("Whole.forward", __file__, Whole.forward.__code__.co_firstlineno + 1)
    ]


@pytest.mark.filterwarnings("ignore::willrun.torch.RuleWarning")
def test_a_rule_is_unmatched_until_some_graph_meets_it():
    options = {
        "backends": "op=reul:aot_eager;op=tan:eager;op=relu:eager;0:aot_eager",
        "inductor": "7:debug=False",
        "dynamo": "fn=Whole.forward:verbose=False;fn=nothing:verbose=False",
    }
    routed(lambda x: x.relu(), options)(torch.ones(2))
    assert UnmatchedRule('options["backends"]', "op=tan:eager") in report().unmatched_rules
    routed(Whole(), options)(torch.ones(2))
    assert json.loads(report().to_json())["unmatched_rules"] == [
        {"source": 'options["dynamo"]', "rule": "fn=nothing:verbose=False"},
        {"source": 'options["backends"]', "rule": "op=reul:aot_eager"},
        {"source": 'options["inductor"]', "rule": "7:debug=False"},
    ]
    assert '"op=reul:aot_eager" of options["backends"] matched no graph.' in str(report())
    clear_report()
    assert not report().unmatched_rules


MISSPELT = """
import sys, torch, willrun.torch
assert "torch._dynamo" not in sys.modules
torch.compile(lambda x: x.relu(), backend="willrun")(torch.ones(2))
print("the end", file=sys.stderr)
"""


def test_an_unmatched_rule_is_warned_of_at_exit(run_program):
    done = run_program(MISSPELT, WILLRUN_BACKENDS="op=reul:aot_eager;0:eager")
    before, after = done.stderr.split("the end")
    assert "matched no graph" not in before
    assert after.count("matched no graph") == 1
    assert 'RuleWarning: willrun: The rule "op=reul:aot_eager" of WILLRUN_BACKENDS' in after


@pytest.fixture
def no_inductor(monkeypatch):
    from torch._inductor import compile_fx

    monkeypatch.setattr(compile_fx, "compile_fx", lambda graph, *_, **__: graph.forward)


@pytest.mark.usefixtures("no_inductor")
@torch.no_grad()
def test_a_small_graph_stays_on_the_static_runtime_when_its_shapes_vary():
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Flatten(0), nn.Softmax(0))
    compiled = torch.compile(model, backend="willrun")
    for batch in [1, 2, *range(3, 16), 5000, 3, 1]:
        x = torch.randn(batch, 8)
        torch.testing.assert_close(compiled(x), model(x))
    assert [(each.backend, each.eager_reasons) for each in report()] == [("willrun_static", [])] * 2
    assert report()[1].operators


@pytest.mark.usefixtures("no_inductor")
def test_a_number_that_varies_goes_to_inductor():
    compiled = torch.compile(lambda x, step: x + step, backend="willrun")
    assert [compiled(torch.ones(1), step).item() for step in (2, 3)] == [3, 4]
    assert [each.backend for each in report()] == ["willrun_static", "inductor"]


def test_this_pytorch_has_every_private_name():
    assert [name for name in _private.NAMES if getattr(_private, name) is None] == []
