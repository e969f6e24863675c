"""`willrun ops` on the installed operator table, against torchgen."""

import functools
import logging
import sys

from torchgen import context, gen
from torchgen.model import DispatchKey, NativeFunctionsGroup, NativeFunctionsViewGroup
from torchgen.static_runtime import generator

from support.program import run_json
from willrun.torch._wrappers import operator_table


@functools.cache
def parsed():
    table = operator_table()
    return gen.parse_native_yaml(str(table), str(table.with_name("tags.yaml")))


def groups():
    functions = parsed().native_functions
    outs = gen.get_grouped_native_functions(functions)
    views = gen.get_grouped_by_view_native_functions(functions)
    return (
        [each for each in outs if isinstance(each, NativeFunctionsGroup)],
        [each for each in views if isinstance(each, NativeFunctionsViewGroup)],
    )


def is_supported(group):
    with context.native_function_manager(group):
        return generator.is_supported(group)


def verdicts(*flags):
    rows = run_json("ops", *flags, env={"VIRTUAL_ENV": sys.prefix})["operators"]
    return {(row["kind"], row["name"]): row for row in rows}


def test_the_torchgen_policy_agrees_on_every_group(caplog):
    caplog.set_level(logging.ERROR)
    outs, views = groups()
    expected = {("out", str(each.out.func.name)): is_supported(each) for each in outs}
    expected |= {("view", str(each.view.func.name)): is_supported(each) for each in views}
    found = verdicts("--policy", "torchgen")
    assert {key: found[key]["supported"] for key in expected} == expected
    assert {key for key, row in found.items() if row["supported"]} <= expected.keys()
    assert sum(expected.values()) > 250


def test_groups_and_schemas_are_torchgens():
    outs, views = groups()
    found = verdicts()
    for group in outs:
        row = found["out", str(group.out.func.name)]
        assert row["functional"] == str(group.functional.func.name)
        assert row["inplace"] == (group.inplace and str(group.inplace.func.name))
        assert row["schema"] == str(group.out.func)
    for group in views:
        assert found["view", str(group.view.func.name)]["schema"] == str(group.view.func)


def test_our_policy_covers_most_cpu_kernels_and_all_of_torchgens():
    cpu = parsed().backend_indices[DispatchKey.CPU]
    with_kernel = {
        ("out", str(each.out.func.name)) for each in groups()[0] if cpu.has_kernel(each.out)
    }
    ours = {key for key, row in verdicts().items() if row["supported"]}
    assert len(with_kernel & ours) >= 350
    theirs = {key for key, row in verdicts("--policy", "torchgen").items() if row["supported"]}
    assert theirs <= ours
