"""A backend that writes its graph out as a script, with inputs on which the graph goes wrong.

`willrun bisect --narrow` puts it on the program's path for one run. That program may not have
willrun, so this is the one place beside willrun.torch._private that uses PyTorch's private names.
The program itself is given eager's results, so that it runs on as far as it would without a fault.
"""

import io
import itertools
import os
import re
import sys
import textwrap
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.debug_utils import generate_config_string
from torch._dynamo.symbolic_convert import InstructionTranslator

MOST_CALLS = 100
HERE = Path(__file__).parent
NOTES = HERE / "notes.txt"  # for willrun; the last line with a key counts
SCRIPT = Path(os.environ["WILLRUN_CAPTURE_SCRIPT"])


def note(key: str, value: object) -> None:
    with NOTES.open("a", encoding="utf-8") as file:
        print(f"{key}={value}".partition("\n")[0], file=file)


def is_done() -> bool:
    """Another process of the program may have found the fault."""
    return "state=differs" in NOTES.read_text(encoding="utf-8")


def save(path: Path, data: bytes) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(data)
    draft.replace(path)


def class_source(name: str, graph: torch.fx.GraphModule, names: dict[str, object]) -> Iterator[str]:
    """That of each inner graph comes first."""
    children = dict(graph.named_children())
    for child, inner in children.items():
        if not isinstance(inner, torch.fx.GraphModule):
            raise NotImplementedError(f"it holds a module of the type {type(inner).__name__}")
        yield from class_source(f"{name}_{child}", inner, names)
    code = graph.graph.python_code("self")
    forward = code.src[code.src.index("def forward") :].rstrip()
    if "higher_order.autograd_function_apply" in forward:
        raise NotImplementedError("it holds an autograd.Function, which Dynamo cannot trace twice")
    # That operator takes only a traced graph, and Dynamo makes it again from this function.
    forward = forward.replace(
        "torch.ops.higher_order.tag_activation_checkpoint", "torch.utils.checkpoint.checkpoint"
    )
    words = set(re.findall(r"(?<![.\w])\w+", forward))
    names |= {key: value for key, value in code.globals.items() if key in words}
    lines = ["super().__init__()", *(f"self.{each} = {name}_{each}()" for each in children)]
    start = "def __init__(self):\n" + textwrap.indent("\n".join(lines), "    ")
    body = re.sub(r";  [\w =]+ = None$", "", f"{start}\n\n{forward}", flags=re.MULTILINE)
    yield f"class {name}(torch.nn.Module):\n{textwrap.indent(body, '    ')}\n\n"


def import_of(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{name} = float('{value}')"
    is_module = isinstance(value, types.ModuleType)
    module = value.__name__ if is_module else getattr(value, "__module__", None) or "?"
    own = getattr(value, "__name__", name)
    if module.partition(".")[0] not in ("torch", *sys.stdlib_module_names) or module == "__main__":
        raise NotImplementedError(f"it calls {module}.{own}, which is no part of PyTorch")
    return f"import {module} as {name}" if is_module else f"from {module} import {own} as {name}"


def backend_asked_for() -> tuple[str, dict[str, Any]]:
    """With its options. The rule that led here has hidden what torch.compile was given."""
    asked = InstructionTranslator.current_tx().output.compiler_fn
    while hasattr(asked, "_torchdynamo_orig_backend"):
        asked = asked._torchdynamo_orig_backend
    name = os.environ.get("WILLRUN_CAPTURE_BACKEND") or getattr(asked, "compiler_name", "")
    if name == "inductor":
        # Inductor's own random numbers are not eager's.
        return name, {**getattr(asked, "config", {}), "fallback_random": True}
    is_known = name in torch.compiler.list_backends(exclude_tags=())
    if not is_known or name.startswith("willrun"):
        raise NotImplementedError(f"its backend {name} is no part of PyTorch")
    return name, {}


def settings_source() -> str:
    lines = ["import os"]
    lines += [
        f"os.environ.setdefault({name!r}, {value!r})"
        for name, value in sorted(os.environ.items())
        if name.startswith(("TORCHINDUCTOR_", "TORCHDYNAMO_")) and "CACHE" not in name
    ]
    lines += [
        each
        for each in generate_config_string().splitlines()
        if each and not re.search(r"\.debug_\w+_override\b", each)
    ]
    lines.append("torch._dynamo.config.debug_backend_override = ''")
    return "def configure():\n" + textwrap.indent("\n".join(lines), "    ")


def script_for(graph: torch.fx.GraphModule) -> str:
    names: dict[str, object] = {}
    classes = list(class_source("Graph", graph, names))
    backend, options = backend_asked_for()
    values = [each.meta.get("example_value") for each in graph.graph.find_nodes(op="placeholder")]
    dynamic = {
        index: [i for i, size in enumerate(each.shape) if isinstance(size, torch.SymInt)]
        for index, each in enumerate(values)
        if isinstance(each, torch.Tensor)
    }
    is_dynamic = any(isinstance(each, torch.SymInt) for each in values)
    dimensions = {index: each for index, each in dynamic.items() if each} if is_dynamic else None
    autocast = {
        each: torch.get_autocast_dtype(each)
        for each in ("cuda", "xpu", "mps", "cpu")
        if torch.is_autocast_enabled(each)
    }
    own = [
        *(import_of(name, value) for name, value in names.items() if name != "torch"),
        f"BACKEND = {backend!r}",
        f"OPTIONS = {options!r}",
        f"DYNAMIC_DIMENSIONS = {dimensions!r}",
        f"HAS_GRADIENTS = {torch.is_grad_enabled()}",
        f"AUTOCAST = {autocast!r}\n\n",
        *classes,
        settings_source(),
    ]
    before, _, after = re.split(r"# The graph's own part .*", (HERE / "reproduce.py").read_text())
    return before + "\n".join(own) + after


def checker_for(graph: torch.fx.GraphModule) -> Callable[[tuple[Any, ...]], None]:
    source = script_for(graph)
    script = types.ModuleType(f"willrun_reproduce_{id(graph)}")
    exec(compile(source, SCRIPT, "exec"), vars(script))
    sys.modules[script.__name__] = script

    def check(arguments: tuple[Any, ...]) -> None:
        saved = io.BytesIO()
        torch.save(list(map(portable, arguments)), saved)
        save(SCRIPT, source.encode())
        save(SCRIPT.with_suffix(".pt"), saved.getvalue())
        # The compiled graph may end this process, and then these files are what shows it.
        fault = script.check(saved.getvalue(), lambda _: note("state", "compiling"))
        note("state", "differs" if fault else "agrees")

    return check


def portable(value: Any) -> tuple[Any, bool]:
    if not isinstance(value, torch.Tensor):
        return value, True
    copy = value.detach()
    if type(value) is torch.nn.Parameter:
        return torch.nn.Parameter(copy, value.requires_grad), True
    return copy.requires_grad_(value.requires_grad), value.is_leaf


def give_up(error: Exception) -> None:
    is_ours = type(error) is NotImplementedError
    note("obstacle", error if is_ours else f"it cannot run alone ({type(error).__name__}: {error})")


def backend(graph: torch.fx.GraphModule, _inputs: list[Any]) -> Callable[..., Any]:
    note("python", sys.executable)
    try:
        check = checker_for(graph)
    except Exception as error:
        give_up(error)
        return graph.forward  # type: ignore[no-any-return]
    calls = itertools.count()

    def check_and_call(*arguments: Any) -> Any:
        nonlocal calls
        if next(calls) < MOST_CALLS and not is_done():
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
            try:
                with (
                    torch.random.fork_rng(gpus),
                    torch._dynamo.config.patch(debug_backend_override=""),
                ):
                    check(arguments)
            except Exception as error:
                give_up(error)
                calls = itertools.count(MOST_CALLS)
        return graph.forward(*arguments)

    return check_and_call
