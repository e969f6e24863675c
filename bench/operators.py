"""`willrun ops --policy torchgen` beside torchgen's own parse and verdicts."""

import sys

from measure import WILLRUN, Contender, median_seconds, print_header, print_row

import with_torch

TORCHGEN = """
import logging, sys
from torchgen import context, gen
from torchgen.model import NativeFunction
from torchgen.static_runtime import generator
logging.disable()
functions = gen.parse_native_yaml(sys.argv[1], sys.argv[2]).native_functions
for grouped in (gen.get_grouped_native_functions, gen.get_grouped_by_view_native_functions):
    for group in grouped(functions):
        if not isinstance(group, NativeFunction):
            with context.native_function_manager(group):
                generator.is_supported(group)
"""

if __name__ == "__main__":
    python = with_torch.torch_environment()
    (table,) = python.parent.parent.glob("lib/*/site-packages/torchgen/**/native_functions.yaml")
    ours, theirs = median_seconds(
        [
            Contender([WILLRUN, "ops", "--policy", "torchgen", "--yaml", table], runs_per_round=5),
            Contender([python, "-c", TORCHGEN, table, table.with_name("tags.yaml")]),
        ],
        rounds=7,
    )
    print_header("torchgen", "willrun", "Times faster")
    print_row(f"{theirs:.2f} s", f"{ours * 1000:.0f} ms", f"{theirs / ours:.0f}")
    sys.exit(theirs / ours < 20)
