"""The fuzz targets without libFuzzer: on what it once found, and on seeded damage."""

import random
import subprocess

import pytest

from support.program import PROGRAM, ROOT, environment
from support.seeds import TARGETS, seeds_for

NOISES = [b"\xff" * 8, bytes(4), b"\x1b[2J", b"9" * 20, b"-1", b"\n", b"\xe2\x80\xae", b"", b'"']


def damaged(seed, chance):
    for _ in range(chance.randint(1, 3)):
        at, noise = chance.randrange(len(seed) + 1), chance.choice([*NOISES, chance.randbytes(1)])
        seed = seed[:at] + noise + seed[at + chance.choice([0, 1, len(noise), len(noise)]) :]
    return seed


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_is_a_fault(put, target):
    chance, seeds = random.Random(target), seeds_for(target)
    inputs = [*seeds, *(damaged(chance.choice(seeds), chance) for _ in range(200))]
    paths = [put(each, f"input{i}") for i, each in enumerate(inputs)]
    paths += sorted(ROOT.glob(f"fuzz/found/{target}/*"))
    done = subprocess.run(
        [PROGRAM.with_name("fuzzer"), f"--{target}", *paths],
        env=environment(),
        capture_output=True,
        check=False,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:].decode(errors="replace")
    assert done.stderr.count(b"\n") == len(paths)
