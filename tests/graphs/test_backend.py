"""The willrun backend under real torch.compile."""

import copy
import json
import warnings

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed

import willrun
from support.program import ROOT
from willrun.torch import FallbackWarning, RuleWarning, report
from willrun.torch._backend import backend

events = []


@torch._dynamo.register_backend
def marked(graph, inputs):
    """Its results are one too high, so a test can see where it really ran."""
    return lambda *arguments: [each + 1 for each in graph(*arguments)]


@torch._dynamo.register_backend
def breaks_the_graph(graph, inputs):
    for node in graph.graph.find_nodes(op="call_method", target="sin"):
        node.target = "cos"
    graph.recompile()
    raise RuntimeError("cannot lower sin\nand much more")


class Resettable:
    def __call__(self, graph, inputs):
        return graph.forward

    def reset(self):
        events.append("reset")


torch._dynamo.register_backend(Resettable(), name="resettable")


def make_mask(x):
    return x.cumsum(0)


def three_graphs(x):
    x = x.sin()
    torch._dynamo.graph_break()
    x = make_mask(x)
    torch._dynamo.graph_break()
    return x.double() * 2


def routed(function, *inputs, **options):
    result = torch.compile(function, backend="willrun", options=options)(*inputs)
    return result, [each.backend for each in report()]


def test_each_graph_runs_on_the_backend_of_its_id():
    x = torch.randn(4)
    result, backends = routed(three_graphs, x, backends="0:eager;1:marked;>1:aot_eager")
    assert backends == ["eager", "marked", "aot_eager"]
    assert torch.equal(result, (x.sin().cumsum(0) + 1).double() * 2)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("fn=three_graphs", [0, 1, 2]),
        ("fn=make_mask", [1]),
        ("file=test_backend.py&!fn=make_*", [0, 2]),
        ("file=other.py", []),
        ("op=aten.cumsum,op=mul", [1, 2]),
        ("dtype=double", [2]),
        ("dtype=float64&!has=fp64", []),
        ("device=cpu&>=1", [1, 2]),
        ("op=sin,op=cumsum&dtype=int64", [0]),
        ("training", []),
    ],
)
def test_conditions_come_before_ids(condition, expected):
    _, backends = routed(three_graphs, torch.randn(4), backends=f">=0:eager;{condition}:marked")
    assert [index for index, name in enumerate(backends) if name == "marked"] == expected
    assert len(backends) == 3


def test_the_first_conditional_rule_wins_and_training_works():
    model, x = torch.nn.Linear(3, 2), torch.randn(4, 3)
    rules = "training:aot_eager;op=linear:eager"
    routed(model, x, backends=rules)[0].sum().backward()
    assert torch.allclose(model.weight.grad, x.sum(0).expand(2, 3))
    with torch.no_grad():
        assert routed(model, x, backends=rules)[1] == ["aot_eager", "eager"]
    assert {each.function for each in report()} == {"forward"}


def test_variables_give_rules_unless_an_option_does(monkeypatch):
    monkeypatch.setenv("WILLRUN_BACKENDS", ">=0:aot_eager")
    assert routed(make_mask, torch.ones(2))[1] == ["aot_eager"]
    assert routed(make_mask, torch.ones(2), backends=">=0:eager")[1] == ["aot_eager", "eager"]


def test_a_chain_goes_on_from_the_graph_as_it_was_and_warns_once():
    def twice(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.sin()

    x = torch.randn(3)
    with pytest.warns(FallbackWarning) as caught:
        result, backends = routed(twice, x, backends=">=0:breaks_the_graph|aot_eager|eager")
    assert backends == ["aot_eager"] * 2
    assert torch.equal(result, x.sin().sin())
    (message,) = [str(each.message) for each in caught if each.category is FallbackWarning]
    assert message.endswith("Not breaks_the_graph: It failed with RuntimeError: cannot lower sin")


def test_the_last_of_a_chain_fails_aloud():
    with pytest.raises(BackendCompilerFailed, match="cannot lower"):
        routed(make_mask, torch.ones(2), backends="0:breaks_the_graph")
    assert report()[0].backend is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": "99:indcutor"}, "did you mean inductor"),
        ({"backends": "0-9:eager;9:aot_eager"}, "conflict for graph 9"),
        ({"inductor": "99:max_fusion_sise=8"}, "did you mean max_fusion_size"),
        ({"dynamo": "99:capture_scalar_output=1"}, "did you mean capture_scalar_outputs"),
        ({"backend": "0:eager"}, "did you mean backends"),
        ({"backends": ["eager"]}, "must be text"),
        ({"max_fusion_size": "eight"}, "Unexpected type"),
    ],
)
@pytest.mark.filterwarnings("ignore::willrun.torch.RuleWarning")
def test_mistakes_are_refused_before_anything_compiles(options, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        routed(make_mask, torch.ones(2), **options)
    assert not report()


def test_a_malformed_part_is_skipped_with_a_warning():
    with pytest.warns(RuleWarning, match='column 3: "x" is skipped'):
        assert routed(make_mask, torch.ones(2), backends="0,x:eager")[1] == ["eager"]


@pytest.mark.parametrize("chosen", ["0", "fn=scaled"])
def test_dynamo_settings_apply_to_that_frames_tracing_alone(chosen):
    def scaled(x):
        return x * torch.nonzero(x).sum()

    def other(x):
        return x + torch.nonzero(x).sum()

    options = {"backends": ">=0:eager", "dynamo": f"{chosen}:capture_dynamic_output_shape_ops=True"}
    x = torch.ones(3)
    with pytest.warns(RuleWarning, match="renumber"):
        assert torch.equal(torch.compile(scaled, backend="willrun", options=options)(x), scaled(x))
    assert [(each.id, each.dynamo) for each in report()] == [
        (0, {"capture_dynamic_output_shape_ops": True})
    ]
    breaks = torch._dynamo.utils.counters["graph_break"]
    breaks.clear()
    torch.compile(other, backend="willrun", options=options)(x)
    assert any("nonzero" in reason for reason in breaks)


def test_inductor_gets_the_mode_and_its_settings_reach_the_backward(monkeypatch):
    from torch._inductor import config, graph

    seen = []
    lower = graph.GraphLowering.run

    def spy(self, *arguments):
        seen.append((self.is_backward, config.max_fusion_size, config.coordinate_descent_tuning))
        return lower(self, *arguments)

    monkeypatch.setattr(graph.GraphLowering, "run", spy)
    monkeypatch.setenv("WILLRUN_INDUCTOR_CONFIGS", "0:max_fusion_size=7;<5:fx_graph_cache=False")
    x = torch.randn(8, requires_grad=True)
    compiled = torch.compile(
        lambda x: x.sin().sum(), backend="willrun", mode="max-autotune-no-cudagraphs"
    )
    loss = compiled(x)
    assert seen == [(False, 7, True)]
    loss.backward()
    assert seen == [(False, 7, True), (True, 7, True)]
    assert torch.allclose(x.grad, x.cos())
    assert (report()[0].backend, report()[0].rule) == ("inductor", None)


def test_reset_reaches_a_routed_backend():
    routed(make_mask, torch.ones(2), backends="0:resettable")
    events.clear()
    torch._dynamo.reset()
    assert events == ["reset"]


def test_a_graph_without_an_id_matches_no_id_rule_and_nothing_wraps_the_result():
    graph = torch.fx.symbolic_trace(make_mask)
    compiled = backend(graph, [torch.ones(2)], options={"backends": ">=0:marked;op=cumsum:eager"})
    assert compiled == graph.forward
    with pytest.raises(willrun.Error, match="no known backend"):
        backend(graph, [], options={"backends": "0:nothing"})
    assert [(each.id, each.backend) for each in report()] == [(None, "eager")]


def test_the_report_as_text_and_json(monkeypatch, tmp_path):
    monkeypatch.setenv("WILLRUN_REPORT", str(tmp_path / "report.json"))
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuleWarning)
        routed(three_graphs, torch.ones(2), backends="0:eager; > 0:aot_eager")
    document = json.loads((tmp_path / "report.json").read_text())
    assert document == json.loads(report().to_json())
    second = document["graphs"][1]
    schema = json.loads((ROOT / "schemas/graph-report.json").read_text())
    assert list(second) == schema["properties"]["graphs"]["items"]["required"]
    assert second.pop("compile_seconds") > 0
    assert second == {
        "id": 1,
        "recompile": 0,
        "function": "three_graphs",
        "name": "three_graphs",
        "file": __file__,
        "line": three_graphs.__code__.co_firstlineno + 2,
        "backend": "aot_eager",
        "rule": "> 0:aot_eager",
        "reason": "The rule > 0:aot_eager.",
        "declined": [],
        "inductor": {},
        "dynamo": {},
        "operators": {},
        "eager_reasons": [],
    }
    assert str(report()).splitlines()[2].startswith("1/0    three_graphs (")


UNMODIFIED = """
import torch

@torch.compile(mode="reduce-overhead")
def step(x):
    x = x.sin()
    print(end="")
    return (x * x.sum().item()).sum()

x = torch.ones(3, requires_grad=True)
step(x).backward()
print(f"{x.grad[0]:.3f}")
"""


def test_an_unmodified_program_falls_back_without_a_compiler(run_program, tmp_path):
    done = run_program(
        UNMODIFIED,
        PATH=str(tmp_path),
        TORCH_COMPILE_OVERRIDE_BACKENDS=">=0:willrun",
        WILLRUN_DYNAMO_CONFIGS="1:capture_scalar_outputs=True",
        WILLRUN_REPORT=str(tmp_path / "report.json"),
    )
    assert done.stdout == "1.364\n"
    assert done.stderr.count("falling back") == 1
    assert "g++ is not on PATH. Install a C++ compiler" in done.stderr
    graphs = json.loads((tmp_path / "report.json").read_text())["graphs"]
    assert [(each["id"], each["backend"]) for each in graphs] == [(0, "eager"), (1, "eager")]


def test_a_program_sent_through_it_keeps_its_mode(monkeypatch):
    from torch._inductor import compile_fx

    def fake_inductor(graph, inputs, config_patches, **_):
        events.append(config_patches)
        return graph.forward

    monkeypatch.setattr(compile_fx, "compile_fx", fake_inductor)
    overrides = {
        "debug_backend_override": ">=0:willrun",
        "debug_inductor_config_override": "0:max_fusion_size=3",
    }
    with torch._dynamo.config.patch(overrides):
        torch.compile(make_mask, mode="reduce-overhead")(torch.ones(2, requires_grad=True))
    assert events[-1] == {"triton.cudagraphs": True, "max_fusion_size": 3}


class Block(torch.nn.Module):
    def forward(self, x):
        x = torch.linalg.inv(x)
        return torch.nn.functional.logsigmoid(x * x.sum().item())


@pytest.mark.parametrize("condition", ["fn=Block.forward", "op=torch.linalg.inv,op=F.logsigmoid"])
def test_names_as_the_program_wrote_them(condition):
    assert routed(Block(), torch.eye(2), backends=f"{condition}:eager")[1] == ["eager", "eager"]


def test_the_report_looks_through_dynamos_wrapper():
    routed(torch.nn.Sequential(torch.nn.ReLU(), Block()), torch.eye(2), backends=">=0:eager")
    routed(torch.no_grad()(make_mask), torch.ones(2), backends=">=0:eager")
    assert [(each.function, each.file) for each in report()][-2:] == [
        ("forward", __file__),
        ("make_mask", __file__),
    ]


@pytest.mark.filterwarnings("ignore::willrun.torch.RuleWarning")
def test_a_copy_of_a_compiled_model_keeps_its_dynamo_settings():
    options = {"backends": ">=0:eager", "dynamo": ">=0:capture_scalar_outputs=True"}
    copy.deepcopy(torch.compile(Block(), backend="willrun", options=options))(torch.eye(2))
    assert len(report()) == 1


def test_pytorchs_inductor_variable_merges_with_the_rules():
    with torch._dynamo.config.patch(debug_inductor_config_override="0:max_fusion_size=3"):
        routed(make_mask, torch.ones(2), backends="0:eager", inductor="0:debug=False")
    assert report()[0].inductor == {"max_fusion_size": 3, "debug": False}


def default_for(monkeypatch, x, function=lambda x: x.sin() * 2, **how):
    from torch._inductor import compile_fx

    monkeypatch.setattr(compile_fx, "compile_fx", lambda graph, *_, **__: graph.forward)
    torch._dynamo.reset()
    torch.testing.assert_close(torch.compile(function, backend="willrun", **how)(x), function(x))
    return report()[-1].backend


def test_the_static_runtime_is_the_first_choice_only_where_it_wins(monkeypatch):
    small = torch.ones(8, 8)
    assert default_for(monkeypatch, small) == "willrun_static"
    assert report()[-1].operators == {"mul.Tensor": {"kernel": 1}, "sin": {"kernel": 1}}
    assert str(report()).endswith("The default. Operators: 2 kernel.")
    assert default_for(monkeypatch, small, options={"exact": True}) == "willrun_static"
    assert report()[-1].operators == {"mul.Tensor": {"out": 1}, "sin": {"out": 1}}
    for x, how in [
        (torch.ones(512, 512), {}),
        (small.double(), {}),
        (small.clone().requires_grad_(), {}),
        (torch.ones(512, 512), {"dynamic": True}),
        (small, {"mode": "max-autotune"}),
        (small, {"options": {"inductor": "0:max_fusion_size=8"}}),
    ]:
        assert default_for(monkeypatch, x, **how) == "inductor"


def test_without_a_compiler_inference_goes_to_the_static_runtime(monkeypatch):
    with (
        torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",)}),
        pytest.warns(FallbackWarning, match="falling back to willrun_static"),
    ):
        assert default_for(monkeypatch, torch.ones(512, 512)) == "willrun_static"


@pytest.mark.parametrize(
    ("x", "reason"),
    [(torch.ones(2, requires_grad=True), "no gradients"), (torch.ones(2, device="meta"), "meta")],
)
def test_the_static_runtime_declines_with_a_reason_and_the_router_moves_on(x, reason):
    with pytest.raises(BackendCompilerFailed, match=reason):
        torch.compile(make_mask, backend="willrun_static")(x)
    with pytest.warns(FallbackWarning, match=f"Not willrun_static: The static runtime .*{reason}"):
        routed(make_mask, x, backends=">=0:willrun_static|eager")
    assert report()[-1].backend == "eager"
