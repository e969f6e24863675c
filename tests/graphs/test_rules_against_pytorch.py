"""Generated rules, read by `willrun route` and by the installed PyTorch."""

import json
import logging
import random
import re
import sys
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import torch
from torch._dynamo.graph_id_filter import GraphBackendRouter, GraphConfigRouter

from support.program import run

BACKENDS = ["eager", "aot_eager", "inductor"]
SPACES = [""] * 12 + [" ", "  ", "\t", "\n", "\u00a0", "\u2003", "\x1f"]
ODD_IDS = """-1 +3 007 1_000 1__0 _1 -0 -1-3 >-1 >+1 1_0-1_2 0x10 1e3 1.0 * 0/1 =3 ==3 => >> 3- - <0
\u00b2 \u0663 \uff15 \u0661-\u0664 >\u0662 "3" fn !3"""
ODD_FILTERS = [*ODD_IDS.split(), "1 2", "", "9" * 5000]
WORDS = """1 0 2 -1 +1 1.0 0.0 -0.0 True TRUE false none None 1e-3 1.0e-3 1_000 1_0.5 1_.5 .5 5. .
inf nan 0x10 "a" a A 1.2.3 x:y [1,2] x;y a=b 007 1.e2 1.0e 1.0e+1_0 1.0e999 1.0e-999 4.9e-324
a|b a&b \u0661 \u0661.\u0665 "x;y" 9007199254740993 9007199254740993.0 1.0e22 1.0e23"""
VALUES = [*WORDS.split(), "", "1 2", "9" * 40, "1" + "0" * 22, "1" + "0" * 23]


def some(rng, make, separator, most):
    parts = (make(rng) for _ in range(rng.randint(1, most)))
    return separator.join(rng.choice(SPACES) + part + rng.choice(SPACES) for part in parts)


def term(rng):
    low, high = rng.randrange(30), rng.randrange(30)
    gap = rng.choice([""] * 15 + [" "])
    comparison = rng.choice(["<", "<=", ">", ">="])
    forms = [
        f"{low}",
        f"{low}{gap}-{gap}{low + high // 6}",
        f"{low}-{high}",
        f"{comparison}{gap}{low}",
    ]
    return rng.choices([*forms, rng.choice(ODD_FILTERS)], [6, 4, 2, 3, 2])[0]


def setting(rng):
    key, value = rng.choice(["a", "b", "c.d", "a ", ""]), rng.choice(SPACES) + rng.choice(VALUES)
    return f"{key}={value}" if rng.random() < 0.95 else key


def rules(rng, kind):
    def rule(rng):
        value = rng.choice(BACKENDS) if kind == "backends" else some(rng, setting, ",", 3)
        ids = some(rng, term, ",", 3)
        return rng.choices(
            [f"{ids}:{value}", f"{ids} : {value}", ids, f"{ids}:", ""], [30, 4, 1, 1, 1]
        )[0]

    return some(rng, rule, ";", 4)


def without_inner_spaces(text):
    """The one leniency that these rules use: what people mean by `> 5` and `1 - 3`."""
    return re.sub(r"(?<=[<>=]) (?=\d)|(?<=\d) (?=- \d)|(?<=\d -) (?=\d)", "", text)


def pytorchs_answer(kind, text):
    try:
        router = (GraphBackendRouter if kind == "backends" else GraphConfigRouter)(text)
    except ValueError as conflict:
        return re.search(r"for graph \d+", str(conflict)).group()
    names = {torch._dynamo.lookup_backend(name): name for name in BACKENDS}
    values = [router.get_value_for_graph(each) for each in (*range(40), 1000, 1001)]
    return [repr(names.get(value) if kind == "backends" else value) for value in values]


def willruns_answer(kind, text):
    done = run("route", f"--{kind}", text, "--json", env={"PATH": ""})
    if done.returncode == 2:
        return re.search(r"for graph \d+", done.stderr).group()
    ranges = json.loads(done.stdout)["ranges"]
    rows = (
        [row for row in ranges if row["first"] <= each][-1] for each in (*range(40), 1000, 1001)
    )
    return [repr(row["backend" if kind == "backends" else kind]) for row in rows]


def test_ten_thousand_rule_strings(caplog):
    caplog.set_level(logging.ERROR, "torch._dynamo.graph_id_filter")
    rng = random.Random(1)
    kinds = rng.choices(["backends", "inductor", "dynamo"], k=10_000)
    texts = [rules(rng, kind) for kind in kinds]
    seen = Counter()
    with ThreadPoolExecutor(2) as pool:
        for kind, text, ours in zip(
            kinds, texts, pool.map(willruns_answer, kinds, texts), strict=True
        ):
            assert ours == pytorchs_answer(kind, without_inner_spaces(text)), (kind, text)
            seen["conflict" if isinstance(ours, str) else min(len(set(ours)), 3)] += 1
    assert min(seen[outcome] for outcome in ("conflict", 1, 2, 3)) > 500


def test_every_digit_and_space_that_python_knows():
    characters = [chr(code) for code in range(1, sys.maxunicode + 1)]
    digits = [each for each in characters if unicodedata.category(each) in ("Nd", "No")]
    spaces = [each for each in characters if each.isspace()] + ["\u200b", "\ufeff"]
    values = [*digits, *(f"{space}1{space}" for space in spaces)]
    text = "0:" + ",".join(f"k{index}={value}" for index, value in enumerate(values))
    assert willruns_answer("inductor", text) == pytorchs_answer("inductor", text)
