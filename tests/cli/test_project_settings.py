"""[tool.willrun] in pyproject.toml gives `check` what its flags would."""

import json
import os

import pytest

from support import formats as f
from support.program import run, run_json
from support.projects import gpu_files


@pytest.fixture
def configured(put, tmp_path):
    """Writes the table, and returns what runs a check of a library for sm_80 beside it."""
    library = put(f.cuda_library("sm_80"))

    def configure(table, name="pyproject.toml"):
        put(f'[project]\nname = "app"\n\n[tool.willrun]\n{table}\n', name)
        return lambda *flags, cwd=tmp_path: run("check", library, *flags, cwd=cwd)

    return configure


def verdicts(done):
    return {each["machine"]: each["verdict"] for each in json.loads(done.stdout)["results"]}


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        ('on = ["t4", "a100@535.104.05"]', "--on t4 --on a100@535.104.05"),
        ('on = "t4,a100"', "--on t4,a100"),
        ('on = "a100"\nos = "windows"', "--on a100 --os windows"),
        ('on = "a100"\ncpu = "aarch64"\npython = "3.10"', "--on a100 --cpu aarch64 --python 3.10"),
        ('on = "mi300x,a100"\nstrict = true', "--on mi300x,a100 --strict"),
        ('on = "a100"\nstrict = false\nignore = []', "--on a100"),
    ],
)
def test_the_keys_do_what_the_flags_do(configured, table, flags):
    check = configured(table)
    by_table, by_flags = check("--json"), check("--json", "--no-config", *flags.split())
    report = json.loads(by_table.stdout)
    assert report["config"]["file"] == "pyproject.toml"
    assert report | {"config": None} == json.loads(by_flags.stdout)
    assert by_table.returncode == by_flags.returncode


def test_the_report_says_what_the_file_added(configured):
    check = configured('on = ["t4", "a100"]\nos = "rhel8"\nstrict = true')
    said = "config  pyproject.toml adds --on t4,a100 --strict; --no-config leaves it out\n"
    assert check("--os", "linux").stdout.startswith(said)
    assert json.loads(check("--json", "--os", "linux").stdout)["config"]["keys"] == ["on", "strict"]
    assert "config" not in check("--on", "t4", "--os", "linux", "--strict").stdout


def test_a_flag_replaces_only_its_key(configured):
    check = configured('on = ["t4"]\nos = "windows"')
    assert verdicts(check("--json", "--on", "a100")) == {"a100": "fails"}
    assert verdicts(check("--json", "--on", "a100", "--os", "linux")) == {"a100": "runs"}


def test_the_host_of_other_machines_is_not_assumed_here(configured):
    check = configured('on = ["t4"]\nos = "windows"\ncpu = "aarch64"')
    assert check("--on", "here").stdout == check("--on", "here", "--no-config").stdout


def test_strict_can_be_taken_back(configured, put, tmp_path):
    configured('on = "h100"\nstrict = true')
    compiled = put(f.cuda_library("ptx:sm_80"), "ptx.so")
    assert run("check", compiled, cwd=tmp_path).returncode == 1
    assert run("check", compiled, "--no-strict", cwd=tmp_path).returncode == 0


def test_ignored_packages(project):
    project.publish("old_kernels", "1.0", gpu_files("old_kernels", "sm_70"))
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90"))
    table = '[tool.willrun]\non = ["h100"]\nignore = ["Old.Kernels"]'
    project.locked("old_kernels", "kernels", more=table)
    assert project.run("check", "uv.lock", "--download").returncode == 0
    assert project.run("check", "uv.lock", "--ignore", "kernels").returncode == 1
    assert project.run("check", "uv.lock", "--package", "old-kernels").returncode == 1


def test_with_toolkit(project):
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90", needed=["libcublas.so.12"]))
    project.locked("kernels", more='[tool.willrun]\non = ["h100"]\nwith-toolkit = true')
    assert project.run("check", "uv.lock", "--download").returncode == 0
    assert project.run("check", "uv.lock", "--on", "h100", "--no-config").returncode == 1


def test_the_nearest_file_with_the_table_counts(configured, put, tmp_path):
    configured('on = "t4"\nos = "windows"')
    check = configured('on = "a100"', "team/pyproject.toml")
    inner = put('[project]\ndependencies = ["willrun"]', "team/app/pyproject.toml").parent
    done = check("--json", cwd=inner)
    assert verdicts(done) == {"a100": "runs"}
    assert json.loads(done.stdout)["config"]["file"] == "../pyproject.toml"
    assert verdicts(check("--json", "--config", "../../pyproject.toml", cwd=inner)) == {
        "t4": "fails"
    }


def test_snapshots_lie_beside_the_file(configured, tmp_path):
    for gpu, name in (("t4", "ci/fleet/"), ("a100", "ci/node.json"), ("a100", "ci/t4")):
        (tmp_path / "ci").mkdir(exist_ok=True)
        assert run("snapshot", "--on", gpu, "-o", name, cwd=tmp_path).returncode == 0
    check = configured('on = ["fleet", "node.json,t4"]', "ci/pyproject.toml")
    assert verdicts(check("--json", "--config", "ci/pyproject.toml")) == {
        "ci/fleet/t4.json": "fails",
        "ci/node.json": "runs",
        "t4": "fails",
    }
    assert "../node.json" in verdicts(check("--json", cwd=tmp_path / "ci/fleet"))


def test_no_other_command_reads_it(configured, tmp_path):
    configured('on = "t4"\nmistake = 1')
    elsewhere = tmp_path.parent
    for command in ([], ["pick", tmp_path / "libk.so"], ["why", "no kernel image is available"]):
        there, away = (run(*command, cwd=folder) for folder in (tmp_path, elsewhere))
        assert (there.returncode, there.stdout) == (away.returncode, away.stdout)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('\nignored = ["a"]', 'line 6: [tool.willrun] has no key "ignored"; did you mean ignore?'),
        ('machines = ["t4"]', "The keys are on, os, cpu"),
        ("download = true", "line 5: a file cannot let willrun use the network"),
        ("python = 3.10", 'line 5: a value of "python" should be a string in quotes'),
        ('on = [\n"t4",\n8.6]', 'line 7: a value of "on" should be a string in quotes'),
        ("on = []", 'line 5: "on" names no machine'),
        ('on = [" "]', 'line 5: a value of "on" is empty'),
        ('on = ["h1000"]', "line 5: "),
        ('on = ["gone.json"]', "line 5: gone.json: "),
        ('os = "beos"', 'line 5: unknown --os "beos"'),
        ('strict = "yes"', 'line 5: "strict" should be true or false'),
        ("strict = 0", 'line 5: "strict" should be true or false'),
        ('ignore = ["torch>=2"]', 'line 5: "torch>=2" is not the name of a package'),
        ("on = [t4]", "line 5: not valid TOML"),
        ("on = [\u201ct4\u201d]", "line 5: it has typographic quotes"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(configured, table, cause):
    check = configured(table)
    done = check()
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("willrun: pyproject.toml: ")
    assert cause in done.stderr
    assert check("--no-config", "--on", "a100").returncode == 0


@pytest.mark.parametrize(
    "table",
    [
        '[tool.willrun]\non = "t4"',
        '[ tool . "willrun" ] # ours\r\non = "t4"',
        '[tool]\nwillrun = { on = "t4" }',
        'tool.willrun.on = "t4"',
    ],
)
def test_each_spelling_is_read_and_is_never_passed_over(put, tmp_path, table):
    library = put(f.cuda_library("sm_80"))
    put("\ufeff" + table, "pyproject.toml")
    assert verdicts(run("check", library, "--json", cwd=tmp_path)) == {"t4": "fails"}
    put(table + "\n[other", "pyproject.toml")
    assert "not valid TOML" in run("check", library, cwd=tmp_path).stderr


@pytest.mark.parametrize("name", ["will-run", "will_run", "WillRun"])
def test_a_misspelt_table_does_not_turn_the_gate_off(put, tmp_path, name):
    put(f'[project]\n[tool.{name}]\non = "t4"', "pyproject.toml")
    done = run("check", put(f.cuda_library("sm_80")), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"line 2: [tool.{name}] should be spelt [tool.willrun]" in done.stderr


@pytest.mark.parametrize(
    "content",
    [
        b"[project\n",
        b'[project]\ndependencies = ["willrun"\n# [tool.willrun]\n[tool.willrun-plugin]',
        b"tool = 1 # willrun",
        b"\xff\x00willrun",
        None,
    ],
)
def test_what_is_wrong_with_anothers_file_does_not_matter(configured, put, tmp_path, content):
    check = configured('on = "a100"')
    other = put(content or b"", "app/pyproject.toml")
    if content is None:
        other.unlink()
        os.mkfifo(other)
    assert verdicts(check("--json", cwd=other.parent)) == {"a100": "runs"}


def test_a_named_file_must_have_the_table(configured, put):
    check = configured("")
    assert run_json("check", put(b"", "x"), "--no-config")["config"] is None
    for name, cause in ((put("[tool]", "other.toml"), "no table [tool.willrun]"), ("gone", "gone")):
        done = check("--config", name)
        assert (done.returncode, cause in done.stderr) == (2, True)
