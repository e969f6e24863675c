"""A few real locks get the answers of the environments that uv installs from them.

corpus/run --locks compares the whole corpus.
"""

import shutil

import pytest

from corpus import cases
from corpus.lock_files import LockTrial
from corpus.session import open_oracle
from support.program import PROGRAM

CORPUS = cases.read()
SAMPLE = [
    ("pycolmap", "uv.lock", {"runs", "jit", "fails"}),
    ("mitsuba-windows", "pylock.toml", {"runs", "unknown"}),
    ("nvimgcodec-aarch64", "uv.lock", {"runs", "fails"}),
]


@pytest.fixture(scope="module")
def oracle():
    with open_oracle(CORPUS, keep=False) as opened:
        yield opened


def trial_of(name, lock_format, oracle):
    (install,) = (case for case in CORPUS.cases if case.name == name)
    return LockTrial(install, lock_format, oracle.store.installer, oracle.host)


@pytest.mark.parametrize(("name", "lock_format", "verdicts"), SAMPLE)
def test_a_lock_gets_the_answers_of_its_install(name, lock_format, verdicts, oracle):
    found = trial_of(name, lock_format, oracle).run(PROGRAM.resolve())
    assert found.differences == []
    assert verdicts <= set(found.verdicts)


def test_the_comparison_notices_an_install_that_is_not_the_lock_s(oracle):
    trial = trial_of("tinygrad", "pylock.toml", oracle)
    assert trial.run(PROGRAM.resolve()).differences == []
    for folder in trial.folder.glob(".venv/lib/*/site-packages/tinygrad*"):
        shutil.rmtree(folder)
    differences = trial.run(PROGRAM.resolve()).differences
    assert any(each.startswith("the lock has tinygrad") for each in differences)
