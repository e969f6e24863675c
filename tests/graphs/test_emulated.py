"""The tests of test_kernels.py, on instruction sets that this machine lacks.

The planner and the kernels run in a program of their own. This machine's PyTorch records each call,
and its eager result is the oracle.
"""

import itertools
import json
import mmap
import os
import re
import shlex
import struct
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from graphs import test_kernels
from specimens import UnavailableError
from support import runtimes
from support.compilers import tool
from support.program import ROOT
from willrun import _core
from willrun._core import Ref

pytestmark = [pytest.mark.slow, test_kernels.pytestmark]

globals().update(
    (name, test)
    for name, test in vars(test_kernels).items()
    if name.startswith("test_") and "wider_set" not in name
)

BUILD = ROOT / "build/test"
SOURCES = ROOT / "tests/graphs/emulated"
LIBRARIES = "-Wl,--gc-sections,--no-as-needed", "-lgomp"


def compile_like(target, compiler, output, *extra, source=None):
    """With the command of the build for this machine, so with its options and its warnings."""
    rows = json.loads((BUILD / "compile_commands.json").read_text())
    row = next(each for each in rows if f"/willrun_{target}.dir/" in each["command"])
    words = shlex.split(row["command"])
    options = [*words[1 : words.index("-o")], *extra, "-c", source or row["file"], "-o", output]
    subprocess.run([tool("ccache"), tool(compiler), *options], cwd=row["directory"], check=True)
    return output


def build_neon(folder):
    # A Cortex-A53 has nothing beyond the first Armv8.
    qemu = [tool("qemu-aarch64"), "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"]
    compiler, quick = "aarch64-linux-gnu-g++", ("-O0", "-ffunction-sections")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(compile_like, "kernels_baseline", compiler, folder / "kernels.o")]
        for i, source in enumerate([None, ROOT / "src/base/text.cpp", SOURCES / "replay.cpp"]):
            arguments = "runtime", compiler, folder / f"{i}.o", *quick
            jobs.append(pool.submit(compile_like, *arguments, source=source))
    objects = [each.result() for each in jobs]
    subprocess.run([compiler, *objects, *LIBRARIES, "-o", folder / "replay"], check=True)
    return [*qemu, folder / "replay"]


def build_avx512(folder):
    """qemu has no AVX-512, but LLVM can make AVX2 of what clang makes of that table's source."""
    if not os.environ.get("WILLRUN_TEST_AVX512") or "avx2" not in _core.instruction_sets():
        raise UnavailableError("emulating AVX-512 needs WILLRUN_TEST_AVX512=1, and a CPU with AVX2")
    ir, kernels = folder / "kernels.ll", folder / "kernels.o"
    as_the_baseline = "-UWILLRUN_KERNELS", "-DWILLRUN_KERNELS=baseline_kernels"
    as_default = "-UWILLRUN_SET_NAME", '-DWILLRUN_SET_NAME="default"'
    options = "-w", "-S", "-emit-llvm", *as_the_baseline, *as_default
    text = compile_like("kernels_avx512", "clang++-19", ir, *options).read_text()
    for old, new in (
        (r",\+(avx512\w+|evex512)", ""),
        (r"declare .*@llvm\.x86\.avx512.*", ""),
        (r"@llvm\.x86\.avx512", "@portable"),
        (r'(tail )?call .* asm "", "=v[^"]*"\((.*)\).*', r"freeze \2"),
    ):
        text = re.sub(old, new, text)
    ir.write_text(text + (SOURCES / "avx512.ll").read_text())
    subprocess.run(["clang++-19", "-O2", "-mavx2", "-mfma", "-c", ir, "-o", kernels], check=True)
    main = compile_like("runtime", "g++", folder / "main.o", "-O0", source=SOURCES / "replay.cpp")
    layers = [BUILD / f"src/libwillrun_{name}.a" for name in ("runtime", "base")]
    subprocess.run(["g++", main, kernels, *layers, *LIBRARIES, "-o", folder / "replay"], check=True)
    return [folder / "replay"]


def words_of(item):
    if isinstance(item, (list, tuple)):
        return " ".join([str(len(item)), *map(words_of, item)])
    return item if isinstance(item, str) else str(int(item))


def record(*fields):
    return " ".join(map(words_of, fields))


def argument(given):
    match given:
        case None:
            return "none"
        case Ref():
            return record("tensor", given.value)
        case int():
            return record("int", given)
        case float():
            return record("float", *struct.unpack("q", struct.pack("d", given)))
        case str() if given.isidentifier():
            return record("str", given)
        case [*items] if all(isinstance(each, int) for each in items):
            return record("dims", items)
        case [*items] if all(isinstance(each, Ref) for each in items):
            return record("tensors", [each.value for each in items])
    return "unreadable"


def describe(trace):
    def buffer(it):
        return record(it.origin, it.dtype_name, it.dtype.itemsize, it.whole, it.is_exposed)

    def node(it):
        arguments, has_out_call = [*map(argument, it.arguments)], it.out_call is not None
        return record(it.name, arguments, it.reads, it.writes, it.results, has_out_call, it.is_pure)

    return record(
        [*map(buffer, trace.buffers)],
        [record(*each) for each in trace.values],
        [*map(node, trace.nodes)],
        [each.value for each in trace.outputs],
    )


class Emulator:
    """The other side of emulated/replay.cpp."""

    def __init__(self, process, memory):
        self.process, self.memory = process, memory
        self.limit = "default"
        self.strategies = set()

    def tell(self, *fields):
        print(record(*fields), file=self.process.stdin, flush=True)

    def hear(self):
        words = self.process.stdout.readline().split()
        assert words, f"the emulated program ended with {self.process.wait()}"
        return words

    def run(self, trace, inputs):
        """Gives the outputs, and how often each operator ran in each way."""
        self.tell(self.limit, torch.get_num_threads(), describe(trace))
        starts = [*map(int, self.hear())]

        def tensor(index):
            value, dtype = trace.values[index], trace.buffer_of(index).dtype
            whole = torch.frombuffer(self.memory, dtype=dtype, offset=starts[value.buffer])
            return whole.as_strided(value.sizes, value.strides, value.offset)

        for buffer, given in itertools.zip_longest(trace.buffers, inputs):
            if (source := buffer.tensor if given is None else given) is not None:
                tensor(buffer.whole).copy_(source)
        self.tell("go")
        ways = {}
        for way, number in iter(self.hear, ["done"]):
            if way == "strategy":
                self.strategies.add(number)
                continue
            node, ways[int(number)] = trace.nodes[int(number)], way
            if way != "kernel":
                function, args, kwargs = tree_map_only(Ref, lambda it: tensor(it.value), node.call)
                results = tree_leaves(function(*args, **kwargs))
                for place, result in zip(tree_leaves(node.expected), results, strict=True):
                    if isinstance(place, Ref) and place.value in node.results:
                        tensor(place.value).copy_(result)
                self.tell("go")
        operators = defaultdict(Counter)
        for index, way in ways.items():
            operators[trace.nodes[index].name][way] += 1
        return [tensor(each.value) for each in trace.outputs], operators


@pytest.fixture(scope="module", params=[build_neon, build_avx512], ids=["neon", "avx512"])
def command(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("emulated"))


@pytest.fixture(autouse=True)
def emulator(command, monkeypatch, tmp_path):
    """Makes always_on_kernels return what the emulated program computes."""

    class Emulated(runtimes._AlwaysOnKernels):
        def _compile(self, trace):
            self.trace = trace
            return super()._compile(trace)

        def __call__(self, *arguments):
            layouts = super().__call__(*arguments)
            inputs = [each for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
            with torch.no_grad():
                outputs, self._operators = emulator.run(self.trace, inputs)
            return tree_map(lambda _: copy_with_strides(outputs.pop(0)), layouts)

    monkeypatch.setattr(runtimes, "_AlwaysOnKernels", Emulated)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (tmp_path / "memory").open("w+b") as file:
        file.truncate(1 << 26)
        with subprocess.Popen([*command, file.name], cwd=tmp_path, **pipes) as process:
            emulator = Emulator(process, mmap.mmap(file.fileno(), 0))
            yield emulator
    (tmp_path / "memory").unlink()


def copy_with_strides(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).copy_(tensor)


def test_every_strategy_at_the_edges_of_its_tiles(emulator):
    """Small integers make every sum exact."""
    draw = test_kernels.Draw(0)
    for rows, columns in itertools.product(range(1, 28), (1, 6, 11, 29, 55)):
        for is_transposed, freeze in ((False, False), (True, False), (False, True)):
            depth = draw.randint(1, 70)
            shapes = (rows, depth), (depth, columns), (columns,)
            left, right, bias = (torch.randint(-9, 10, each).float() for each in shapes)
            right = right.t().contiguous().t() if is_transposed else right
            found, expected, is_ours = test_kernels.run(
                lambda x: torch.addmm(bias, x, right),  # noqa: B023
                left,
                freeze=freeze,
            )
            assert is_ours
            assert torch.equal(found, expected), (rows, depth, columns, is_transposed, freeze)
    assert len(emulator.strategies) == 5


@pytest.mark.parametrize("limit", ["default", "sve128", "sve256", "avx2"])
def test_any_capability_gives_fused_multiplications(emulator, limit):
    """On Arm, PyTorch's default is NEON too."""
    emulator.limit = limit
    x = 1 + 2**-12
    left, right = torch.tensor([[1, x]]), torch.tensor([[-1] * 7, [x] * 7])
    found, _, is_ours = test_kernels.run(torch.mm, left, right)
    assert is_ours
    assert found.tolist() == [[x * x - 1] * 7]
