"""Each command that the README shows prints what it shows there, on real packages."""

import shutil
import subprocess

import pytest

from corpus import cases
from corpus.lock_files import LockTrial, point_at
from corpus.session import open_oracle
from support.index import Index
from support.manual import README, examples_in
from support.program import PROGRAM, ROOT
from support.real_images import Built

CORPUS = cases.read()
CASES = {case.name: case for case in CORPUS.cases}
EXAMPLES = examples_in(README)


class Reader:
    """Someone who types the examples in `folder`, which the README calls /app."""

    def __init__(self, oracle, folder):
        self.oracle, self.folder = oracle, folder
        (folder / "bin").mkdir()
        (folder / "bin/willrun").symlink_to(PROGRAM.resolve())

    def shell(self, command):
        settings = 'PATH="$1/bin:$1/.venv/bin:/usr/bin:/bin" XDG_CACHE_HOME="$1/cache"'
        script = f'cd "$1"; export {settings} PYTHONDONTWRITEBYTECODE=1; exec 2>&1; {command}'
        return ["bash", "-c", script, "bash", self.folder]

    def plainly(self, command):
        done = subprocess.run(self.shell(command), env={}, stdout=subprocess.PIPE, check=False)
        return done.stdout.decode().replace(str(self.folder), "/app")

    def in_checkout(self, command):
        (self.folder / "run").symlink_to(PROGRAM.resolve())
        (self.folder / "examples").symlink_to(ROOT / "examples")
        return self.plainly(command)

    def in_environment(self, command, name):
        """With this machine's CUDA toolkit hidden, which could supply what the example lacks."""
        environment = self.oracle.store.provide(CASES[name])
        (self.folder / ".venv").symlink_to(environment)
        printed = self.oracle.host.run("hidden", environment, self.shell(command)).stdout
        return printed.replace(str(environment), "/app/.venv").replace(str(self.folder), "/app")

    def with_image(self, command, name):
        image = Built(self.folder)
        image.add_server(self.oracle.store.provide(CASES[name]), with_cuda=False)
        subprocess.run(["tar", "-cf", "../serve.tar", "."], cwd=image.layout, check=True)
        return self.plainly(command)

    def with_lock(self, command, name):
        trial = LockTrial(CASES[name], "uv.lock", self.oracle.store.installer, self.oracle.host)
        written = trial.fetch()
        with Index(trial.folder / "wheels") as index:
            (self.folder / "uv.lock").write_text(point_at(index, written))
            return self.plainly(command)


# What each command needs, and the case of the corpus that it comes from.
SCENES = {
    "willrun check .venv --on h100": (Reader.in_environment, "faster-whisper"),
    "willrun check .venv --on v100,t4,h100": (Reader.in_environment, "vllm"),
    "willrun check serve.tar --on a100": (Reader.with_image, "conda-llama-cpp"),
    "willrun check uv.lock --download --on h100": (Reader.with_lock, "faster-whisper"),
    'willrun run --on h100 -- python -c "import torchvision"': (
        Reader.in_environment,
        "torchvision-for-torch-2-11",
    ),
    './run check examples/*.whl --on "RTX 2080"': (Reader.in_checkout,),
}


@pytest.fixture(scope="module")
def oracle():
    with open_oracle(CORPUS, keep=True) as opened:
        yield opened


def test_each_example_has_a_scene():
    assert sorted(each.command for each in EXAMPLES) == sorted(SCENES)
    assert README.read_text().count("$ ") == len(EXAMPLES), "a prompt must start its line"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda each: each.command)
def test_an_example_prints_what_it_shows(example, oracle, tmp_path):
    scene, *case = SCENES[example.command]
    printed = scene(Reader(oracle, tmp_path), example.command, *case)
    shutil.rmtree(tmp_path)
    assert example.shown.strip(". \n")
    assert example.shows(printed), f"it printed:\n{printed}"
