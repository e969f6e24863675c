"""In GitHub Actions, a check writes the step's summary and annotates the lock."""

import json
import subprocess
import sys

import pytest

from support import formats as f
from support.fleets import node_with_eight_gpus, write_copies
from support.github import Summary, actions_variables, annotations
from support.program import run
from support.projects import gpu_files


@pytest.fixture
def summary(tmp_path):
    return tmp_path / "summary.md"


@pytest.fixture
def check(tmp_path, summary):
    def in_actions(*arguments, **variables):
        variables = actions_variables(tmp_path, summary) | variables
        return run("check", *arguments, env=variables, cwd=tmp_path)

    return in_actions


@pytest.fixture
def app(project, tmp_path, summary):
    """In a folder of the checkout. Its kernels came along with a package, and dropped sm_70."""
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_70 sm_90", 124))
    project.publish("kernels", "2.0", gpu_files("kernels", "sm_75 sm_90", 130))
    project.publish("sampler", "0.4", gpu_files("sampler", "sm_70 sm_90"))
    project.publish("model", "1.0", requires=["kernels"])
    project.locked("model", "sampler", "kernels==1.0").rename(project.folder / "old")
    project.locked("model", "sampler")
    project.env |= actions_variables(tmp_path, summary)
    return project


def annotated_line(annotation, workspace):
    return (workspace / annotation["file"]).read_text().splitlines()[int(annotation["line"]) - 1]


@pytest.mark.parametrize("form", [[], ["--json"], ["--format", "markdown"]])
def test_a_lock(app, summary, tmp_path, form):
    arguments = ("check", "uv.lock", "--on", "v100,t4,h100", "--download", *form)
    done = app.run(*arguments)
    assert (done.returncode, done.stdout) == (1, app.run(*arguments, "--no-github").stdout)
    page = Summary(summary)
    ((head, *rows),) = page.tables
    assert head == ["", "v100", "t4", "h100"]
    assert sorted(rows) == [
        ["kernels 2.0", "fails", "runs", "runs"],
        ["sampler 0.4", "runs", "runs", "runs"],
        ["uv.lock", "fails", "runs", "runs"],
    ]
    assert page.root.find("h3").text == "willrun check: failed"
    (error,) = annotations(done.stderr)
    assert (error["kind"], error["title"]) == ("error", "kernels 2.0: fails on v100")
    assert (error["file"], annotated_line(error, tmp_path)) == ("app/uv.lock", 'name = "kernels"')
    for text in (page.text, error["text"]):
        assert "has no code for sm_70" in text
        assert "app -> model -> kernels" in text
        assert "kernels<2.0" in text


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("pylock.toml", 'name = "kernels"'),
        ("requirements.txt", "model"),
        ("report.json", '"name": "kernels",'),
    ],
)
def test_the_line_in_each_kind_of_lock(app, tmp_path, name, line):
    app.uv("export", "--frozen", "-o", "pylock.toml")
    (app.folder / "requirements.txt").write_text("# ours\nsampler\nmodel\n")
    if name == "report.json":
        pip = [sys.executable, "-m", "pip", "install", "-q", "--dry-run", "--no-cache-dir"]
        pip += ["--isolated", "-i", app.index.simple, "--report", name, "model"]
        subprocess.run(pip, cwd=app.folder, env=app.env, check=True)
    (error,) = annotations(app.run("check", name, "--on", "v100", "--download").stderr)
    assert (error["file"], annotated_line(error, tmp_path).strip()) == (f"app/{name}", line)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_only_what_got_worse(app, summary, tmp_path, form):
    arguments = ("check", "uv.lock", "--since", "old", "--download", *form)
    error, warning = annotations(app.run(*arguments, "--on", "v100,h100,mi300x").stderr)
    assert error["title"] == "kernels 2.0: fails on v100"
    assert (warning["kind"], "580.65.06" in warning["text"]) == ("warning", True)
    assert annotated_line(warning, tmp_path) == 'name = "kernels"'
    page = Summary(summary)
    assert [table[0] for table in page.tables] == [["", "v100"]]
    assert "no longer runs on v100" in page.text

    summary.unlink()
    done = app.run(*arguments, "--on", "mi300x")
    assert (done.returncode, done.stderr) == (0, "")
    assert "nothing is worse" in Summary(summary).text


@pytest.mark.parametrize("flags", [[], ["--since", "old", "--json"]])
def test_wheels_that_are_not_at_hand_leave_it_open(app, summary, flags):
    (warning,) = annotations(app.run("check", "uv.lock", "--on", "h100", *flags).stderr)
    assert (warning["kind"], warning["file"]) == ("warning", "app/uv.lock")
    assert "--download" in warning["text"]
    assert "willrun check: undecided" in Summary(summary).text
    assert "nothing is worse" not in Summary(summary).text


def test_a_lock_outside_the_checkout_is_not_named_as_a_file_of_it(app, tmp_path):
    app.env["GITHUB_WORKSPACE"] = str(tmp_path / "wheels")
    (error,) = annotations(app.run("check", "uv.lock", "--on", "v100", "--download").stderr)
    assert "file" not in error


def test_builds_share_a_table_after_what_was_there(check, put, summary):
    put(f.cuda_library("sm_75"), "turing.so")
    put(f.cuda_library("ptx:sm_75"), "ptx.so")
    put(f.elf(), "cpu.so")
    summary.write_text("| earlier |\n|---|\n| row |")
    done = check("turing.so", "ptx.so", "cpu.so", "gone.so", "--on", "t4,h100")
    assert Summary(summary).tables == [
        [["earlier"], ["row"]],
        [
            ["", "t4", "h100"],
            ["turing.so", "runs", "fails"],
            ["ptx.so", "jit", "jit"],
            ["cpu.so", "cpu-only", "cpu-only"],
        ],
    ]
    assert "gone.so" in Summary(summary).text
    assert [(each["kind"], each["title"]) for each in annotations(done.stderr)] == [
        ("error", "turing.so: fails on h100"),
        ("error", "cpu.so: cpu-only on t4 and h100"),
        ("error", "gone.so cannot be checked"),
    ]
    assert all(each["text"] for each in annotations(done.stderr))
    (error,) = annotations(check("ptx.so", "--on", "t4", "--strict").stderr)
    assert (error["kind"], "PTX" in error["text"]) == ("error", True)


@pytest.mark.parametrize(
    "name",
    [
        "a|b\\|c",
        "`a``b```",
        "<b>&amp; *a* _b_ [c](d) www.example.org @me #1",
        "100%0A, line=7::x",
        " a\n::warning title=b::c\r",
    ],
)
def test_a_name_stays_text(check, put, summary, name):
    put(f.cuda_library("sm_75"), name)
    done = check(name, "--on", "h100", "--json")
    shown = name.replace("\n", "\\x0a").replace("\r", "\\x0d")
    page = Summary(summary)
    assert page.tables == [[["", "h100"], [shown, "fails"]]]
    assert page.root.find("h4/code").text == shown
    assert [each.tag for each in page.root] == ["h3", "table", "h4", "pre"]
    assert not list(page.root.iter("a"))
    (error,) = annotations(done.stderr)
    assert error["title"] == f"{shown}: fails on h100"
    assert shown.strip() in error["text"]
    assert set(error) == {"kind", "title", "text"}


def test_a_fleet_goes_by_its_groups(check, put, summary, tmp_path):
    snapshot = run("snapshot", "--on", node_with_eight_gpus(tmp_path / "root")).stdout
    write_copies(tmp_path / "alike", snapshot, 30, distinct=False)
    write_copies(tmp_path / "distinct", snapshot, 25, distinct=True)
    library = put(f.cuda_library("sm_75")).name
    (error,) = annotations(check(library, "--on", "alike").stderr)
    assert error["title"] == "libk.so: fails on node[00000-00029]"
    assert Summary(summary).tables == [[["", "node[00000-00029]"], [library, "fails"]]]
    summary.unlink()
    check(library, "--on", "distinct")
    columns = [name for table in Summary(summary).tables for name in table[0][1:]]
    assert sorted(columns) == [f"node{number:05}" for number in range(25)]


def test_a_survey_says_that_it_is_no_gate(check, put, summary, no_real_gpu):
    done = check(put(f.cuda_library("sm_75")))
    assert done.returncode == 0
    assert [each["kind"] for each in annotations(done.stderr)] == ["warning"]
    assert "this is a survey" in Summary(summary).text


def test_githubs_limits(check, put, summary):
    summary.write_text("x" * 998_000)
    libraries = [put(f.cuda_library("sm_75"), f"lib{n}.so").name for n in range(13)]
    *errors, notice = annotations(check(*libraries, "--on", "h100").stderr)
    assert (len(errors), notice["text"]) == (10, "The log has 3 more problems")
    assert summary.stat().st_size <= 1_000_000
    page = Summary(summary)
    assert len(page.tables[0]) == 14
    assert "did not fit" in page.root[-1].text


@pytest.mark.parametrize(
    ("flags", "variables"),
    [(["--no-github"], {}), ([], {"WILLRUN_NO_GITHUB": "1"}), ([], {"GITHUB_ACTIONS": ""})],
)
def test_it_can_be_turned_off(check, put, summary, flags, variables):
    done = check(put(f.cuda_library("sm_75")), "--on", "h100", *flags, **variables)
    assert (done.returncode, done.stderr, summary.exists()) == (1, "", False)


def test_a_summary_that_cannot_be_written_does_not_change_the_answer(check, put):
    done = check(put(f.cuda_library("sm_75")), "--on", "t4", "--json", GITHUB_STEP_SUMMARY="no/x")
    assert (done.returncode, json.loads(done.stdout)["errors"]) == (0, [])
    assert "GITHUB_STEP_SUMMARY names no/x, and it cannot be written" in done.stderr
