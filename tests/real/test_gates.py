"""The Action, the pre-commit hooks and the cibuildwheel recipe of docs/ci.md, and the workflows.

Compiling willrun is tested in tests/installed. Here pip installs a package that starts the program
under test.
"""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

import specimens
from support.github import Summary, actions_variables, annotations
from support.index import write_wheel
from support.program import PROGRAM, ROOT, environment
from support.projects import LINUX, SCRIPTS, gpu_files

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
EXAMPLES = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "docs/ci.md").read_text())
BACKEND = """
import glob, shutil
def build_wheel(folder, config_settings=None, metadata_directory=None):
    (wheel,) = glob.glob("*.whl")
    shutil.copy(wheel, folder)
    return wheel
"""


def example_with(words):
    return next(each for each in EXAMPLES if words in each)


def call(*command, cwd, env=None):
    return subprocess.run(
        command, cwd=cwd, env=environment(env), capture_output=True, text=True, check=False
    )


def git(folder, *arguments):
    done = call("git", "-c", "user.name=t", "-c", "user.email=t@t", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_all(folder):
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "All")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """In place of willrun's checkout."""
    folder = tmp_path_factory.mktemp("willrun")
    starter = folder / "starter"
    starter.write_text(f'#!/bin/sh\nexec {shlex.quote(str(PROGRAM.resolve()))} "$@"\n')
    starter.chmod(0o755)
    write_wheel(folder, "willrun", "0.1.0", files={"willrun-0.1.0.data/scripts/willrun": starter})
    (folder / "backend.py").write_text(BACKEND)
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", folder)
    return folder


@pytest.fixture
def app(project):
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_80 sm_90"))
    project.locked("kernels", more=example_with("[tool.willrun]"))
    return project


@pytest.fixture(scope="module")
def runner_temp(tmp_path_factory):
    return tmp_path_factory.mktemp("runner temp")


@pytest.fixture
def action(app, source, runner_temp, tmp_path):
    """Runs the steps as a runner does, and returns the last one that ran."""

    def use(inputs):
        assert set(inputs) <= set(ACTION["inputs"])
        values = {f"inputs.{k}": inputs.get(k, v["default"]) for k, v in ACTION["inputs"].items()}
        values["github.action_path"] = source
        output = tmp_path / "output"
        variables = app.env | actions_variables(app.folder, tmp_path / "summary.md")
        variables |= {"RUNNER_TEMP": runner_temp, "RUNNER_OS": "Linux", "GITHUB_OUTPUT": output}

        def evaluate(text):
            names = re.fullmatch(r"\$\{\{ (.*) \}\}", text)[1].split(" || ")
            return next(filter(None, (values[name] for name in names)), "")

        for step in ACTION["runs"]["steps"]:
            output.write_text("")
            done = call(
                *("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]),
                cwd=app.folder / evaluate(step["working-directory"]),
                env=variables | {name: evaluate(text) for name, text in step["env"].items()},
            )
            if done.returncode:
                break
            for name, value in re.findall(r"(\w+)=(.*)", output.read_text()):
                values[f"steps.{step['id']}.outputs.{name}"] = value
        return done

    return use


def inputs_of(example):
    (step,) = (each for each in yaml.safe_load(example) if "/willrun@" in each.get("uses", ""))
    return {k: str(v).lower() if isinstance(v, bool) else v for k, v in step["with"].items()}


def test_the_action_fails_on_the_locks_line(action, app, tmp_path):
    before = app.index.downloads(".whl")
    assert action({}).returncode == 3
    assert app.index.downloads(".whl") == before
    done = action(inputs_of(example_with("uses: OWNER")))
    assert done.returncode == 1, done.stderr
    (error,) = annotations(done.stderr)
    assert (error["file"], error["title"]) == ("uv.lock", "kernels 1.0: fails on t4")
    assert ["kernels 1.0", "fails", "runs"] in Summary(tmp_path / "summary.md").tables[-1]


def test_the_action_takes_its_inputs_as_data(action, app, source, tmp_path):
    (app.folder / "sub").mkdir()
    names = ["a b.whl", "$(touch made).whl", "-x.whl"]
    for name in names:
        shutil.copy(next(app.wheels.glob("*.whl")), app.folder / "sub" / name)
    inputs = {
        "install": str(next(source.glob("*.whl"))),
        "working-directory": "sub",
        "path": "\n*.whl\n",
        "machines": "RTX 4090\na100,h100\n",
        "args": "--strict\n--os rhel8",
    }
    done = action(inputs)
    assert done.returncode == 0, done.stdout + done.stderr
    ((head, *rows),) = Summary(tmp_path / "summary.md").tables
    assert (head[1:], {row[0] for row in rows}) == (["RTX 4090", "a100", "h100"], set(names))
    for wrong in ({"path": "none/*.whl"}, {"path": ""}, {"download": "yes"}):
        done = action(inputs | wrong)
        assert (done.returncode, len(annotations(done.stdout + done.stderr))) == (2, 1)
    assert action(inputs | {"machines": "$(touch made)", "args": "; touch made"}).returncode == 2
    assert not (app.folder / "sub/made").exists()


@pytest.mark.parametrize("hook", ["willrun", "willrun-installed"])
def test_pre_commit(app, source, tmp_path, hook):
    hooks = shutil.copytree(source, tmp_path / "hooks")
    config = yaml.safe_load(example_with("repos:"))
    config["repos"][0] |= {"repo": str(hooks), "rev": commit_all(hooks)}
    config["repos"][0]["hooks"][0]["id"] = hook
    (app.folder / ".pre-commit-config.yaml").write_text(yaml.dump(config))
    commit_all(app.folder)
    variables = app.env | {"PRE_COMMIT_HOME": tmp_path / "pre-commit", "HOME": tmp_path}
    if hook == "willrun-installed":
        variables["PATH"] += f":{PROGRAM.resolve().parent}"

    def pre_commit(*flags):
        return call(
            sys.executable, "-m", "pre_commit", "run", *flags, cwd=app.folder, env=variables
        )

    done = pre_commit("--all-files")
    assert (done.returncode, "has no code for sm_75" in done.stdout) == (1, True), done.stdout
    assert "no files to check" in pre_commit("--files", "pyproject.toml").stdout
    app.publish("kernels", "1.1", gpu_files("kernels", "sm_75 sm_90"))
    app.uv("lock", "--upgrade")
    app.uv("export", "--frozen", "-o", "pylock.gpu.toml")
    app.uv("export", "--frozen", "-o", "requirements-gpu.txt")
    git(app.folder, "add", ".")
    done = pre_commit("--verbose")
    assert done.returncode == 0, done.stdout
    assert all(name in done.stdout for name in ("uv.lock", "pylock.gpu", "requirements-gpu"))


AUDIT = """
import os, pathlib, sys
from cibuildwheel.audit import run_audit
from cibuildwheel.options import CommandLineArguments, Options
arguments = CommandLineArguments.defaults()
arguments.package_dir = pathlib.Path()
options = Options("linux", arguments, os.environ).build_options("cp311-manylinux_x86_64")
run_audit(tmp_dir=pathlib.Path(sys.argv[1]), build_options=options, wheel=pathlib.Path(sys.argv[2]))
"""


def test_cibuildwheel(source, tmp_path):
    """Only its audit step, since a build for Linux needs a container engine."""
    recipe = re.sub(r"@ [^\"]+", f"@ {next(source.glob('*.whl')).as_uri()}", example_with("audit-"))
    (tmp_path / "pyproject.toml").write_text(recipe)
    # With uv it needs no download to make its environment.
    variables = {"CIBW_BUILD_FRONTEND": "build[uv]", "PATH": f"{SCRIPTS}:/usr/bin:/bin"}
    variables |= {"HOME": tmp_path, "UV_OFFLINE": "1"}

    def audit(targets):
        wheel = write_wheel(tmp_path / "a b", "k", "1.0", LINUX, files=gpu_files("k", targets))
        return call(sys.executable, "-c", AUDIT, tmp_path, wheel, cwd=tmp_path, env=variables)

    done = audit("sm_75 sm_80 sm_90")
    assert done.returncode == 0, done.stdout + done.stderr
    done = audit("sm_75 sm_80 ptx:sm_80")
    assert "AuditCommandFailedError" in done.stderr
    assert "jit" in done.stdout


def test_actionlint_passes_the_workflows_and_the_examples(tmp_path):
    actionlint = specimens.from_conda("actionlint=1.7.12", "actionlint")
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    for number, example in enumerate(each for each in EXAMPLES if "uses: OWNER" in each):
        steps = yaml.safe_load(re.sub(r"OWNER/willrun@\S+", "./", example))
        jobs = {"gate": {"runs-on": "ubuntu-24.04", "steps": steps}}
        workflow = yaml.dump({"on": "pull_request", "jobs": jobs})
        (tmp_path / f".github/workflows/example{number}.yml").write_text(workflow)
    git(tmp_path, "init")
    done = call(actionlint, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("path", ["action.yml", ".github/actions/in-debian/action.yml"])
def test_shellcheck_passes_the_actions_steps(path):
    """actionlint does not look at them."""
    for step in yaml.safe_load((ROOT / path).read_text())["runs"]["steps"]:
        script = step.get("run", "")
        assert "${{" not in script
        subprocess.run(["shellcheck", "-s", "bash", "-"], input=script, text=True, check=True)


def test_the_weekly_run_has_every_batch():
    jobs = yaml.safe_load((ROOT / ".github/workflows/newest.yml").read_text())["jobs"]
    batches = re.findall(r'(?m)^batch = "(.*)"', (ROOT / "corpus/installs.toml").read_text())
    assert set(jobs["corpus"]["strategy"]["matrix"]["batch"]) == set(batches)
