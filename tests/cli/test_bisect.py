"""`willrun bisect` on a stand-in program. tests/graphs runs it on real PyTorch."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.program import MOCK_TRAINING, PROGRAM, environment, run

LEAVES_A_WORKER = """
import subprocess, time
worker = subprocess.Popen(["sleep", "600"], start_new_session=True)
Path("worker.draft").write_text(f"{os.getpid()} {worker.pid}")
Path("worker.draft").rename("worker")
"""


@pytest.fixture
def bisect(tmp_path):
    def search(code, *flags, graphs=30, status=0, **options):
        done = run(
            "bisect",
            "--json",
            *flags,
            "--",
            *MOCK_TRAINING,
            str(graphs),
            code,
            cwd=tmp_path,
            **options,
        )
        assert done.returncode == status, done.stderr + done.stdout
        return json.loads(done.stdout)

    return search


def ids(rows):
    return [row["id"] for row in rows]


def are_gone(pids):
    return not any(Path("/proc", pid).exists() for pid in pids.split())


@pytest.mark.parametrize("culprit", [1, 17, 59])
def test_one_culprit(bisect, tmp_path, culprit):
    found = bisect(f"sys.exit({culprit} in compiled)")
    assert found["culprits"] == [
        {
            "id": culprit,
            "name": f"step_{culprit}",
            "function": f"step_{culprit}",
            "file": "/src/model.py",
            "line": 100 + culprit,
            "stage": "inductor",
            "group": 0,
        }
    ]
    assert (found["rule"], found["rule_verified"]) == (f"{culprit}:eager", True)
    assert found["stable_rule"] == f"fn=step_{culprit}:eager"
    assert found["runs"] <= 5 + 4
    logs = list((tmp_path / found["logs"]).glob("*.log"))
    assert len(logs) == found["runs"] + found["stage_runs"] == found["runs"] + 1
    assert all(log.read_text().startswith("backends") for log in logs)


def test_two_that_fail_only_together_each_get_their_stage(bisect):
    found = bisect("sys.exit(7 in aot and 41 in compiled)")
    assert [(each["id"], each["stage"], each["group"]) for each in found["culprits"]] == [
        (7, "aot_eager", 0),
        (41, "inductor", 0),
    ]


def test_the_rule_covers_faults_that_are_independent(bisect):
    found = bisect("sys.exit(7 in compiled or 41 in compiled)")
    assert [(each["id"], each["group"]) for each in found["culprits"]] == [(7, 0), (41, 1)]
    assert (found["rule"], found["rule_verified"]) == ("7,41:eager", True)


def test_a_graph_that_the_first_run_never_reached_gets_its_stage(bisect):
    code = """
if "TORCH_TRACE" in os.environ and 1 in compiled:
    write_trace(Path(os.environ["TORCH_TRACE"]), {1: "inductor"})
sys.exit(bool(compiled))"""
    assert [each["stage"] for each in bisect(code, graphs=2)["culprits"]] == ["inductor"] * 2


def test_the_text_gives_the_place_the_stage_and_a_command(tmp_path):
    done = run("bisect", "--", *MOCK_TRAINING, "4", "sys.exit(5 in compiled)", cwd=tmp_path)
    assert "graph 5: step_5 at /src/model.py:105" in done.stdout
    assert "only in Inductor" in done.stdout
    assert "export TORCH_COMPILE_OVERRIDE_BACKENDS=5:eager" in done.stdout
    assert "run 2: every graph eager\n  passes in" in done.stderr


def test_the_users_own_rules_are_kept_for_the_other_graphs(bisect):
    code = "assert 'inductor' not in backends.values(); sys.exit(backends[9] == 'mine')"
    found = bisect(code, env={"TORCH_COMPILE_OVERRIDE_BACKENDS": ">=0:mine"})
    assert [(each["id"], each["stage"]) for each in found["culprits"]] == [(9, "backend")]


@pytest.mark.parametrize(
    ("code", "graphs", "outcome", "runs"),
    [
        ("sys.exit(1)", 3, "always-fails", 2),
        ("pass", 3, "never-fails", 1),
        ("pass", 0, "nothing-compiled", 1),
        ("sys.exit(1)", 0, "nothing-compiled", 2),
    ],
)
def test_a_command_with_nothing_to_find_is_told_so(bisect, code, graphs, outcome, runs):
    found = bisect(code, graphs=graphs, status=1)
    assert (found["outcome"], found["runs"], found["rule"]) == (outcome, runs, None)
    assert found["message"]


def test_a_crash_is_a_failure(bisect):
    assert ids(bisect("3 in compiled and os.kill(os.getpid(), 9)", graphs=4)["culprits"]) == [3]


def test_skipped_runs_are_worked_around(bisect):
    found = bisect("sys.exit(125 if 3 in compiled and 59 not in compiled else 41 in compiled)")
    assert ids(found["culprits"]) == [41]


def test_skips_that_hide_the_culprit_leave_suspects(bisect):
    code = "sys.exit(125 if (5 in compiled) != (7 in compiled) else 5 in compiled)"
    found = bisect(code, graphs=8, status=3)
    assert (found["culprits"], ids(found["suspects"])) == ([], [5, 7])
    assert (found["rule"], found["rule_verified"]) == ("5,7:eager", True)


def test_a_hang_fails_and_leaves_no_process(bisect, tmp_path):
    code = f"if 1 in compiled:\n exec({LEAVES_A_WORKER!r}); time.sleep(600)"
    assert ids(bisect(code, "--timeout", "2", graphs=1)["culprits"]) == [1]
    assert are_gone((tmp_path / "worker").read_text())
    skipped = bisect(code, "--timeout", "0.2", "--skip-timeouts", graphs=1, status=3)
    assert "no end within 0.2 s" in skipped["message"]


EVERY_THIRD = "f = open('count', 'a'); f.write('x'); f.flush(); third = f.tell() % 3 == 0\n"


def test_repeats_catch_a_flaky_failure_and_are_counted_apart(bisect):
    found = bisect(EVERY_THIRD + "sys.exit(third and 21 in compiled)", "--repeat", "3")
    assert ids(found["culprits"]) == [21]
    assert found["runs"] <= 9 < found["runs"] + found["repeat_runs"]


def test_a_failure_that_never_returns_blames_no_graph(bisect):
    found = bisect("first = not os.path.exists('ran'); open('ran', 'w'); sys.exit(first)", status=3)
    assert found["culprits"] == []
    assert "--repeat" in found["message"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_children_and_the_search_resumes(bisect, tmp_path, stop):
    code = (
        "f = open('count', 'a'); f.write('x'); f.flush()\n"
        f"if f.tell() == 4:\n exec({LEAVES_A_WORKER!r}); time.sleep(600)\n"
        "sys.exit(17 in compiled)"
    )
    command = [PROGRAM, "bisect", "--", *MOCK_TRAINING, "30", code]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment(), stderr=subprocess.PIPE
    ) as first:
        while first.poll() is None and not (tmp_path / "worker").exists():
            time.sleep(0.01)
        first.send_signal(stop)
        assert b"stopped after 3 runs" in first.communicate()[1]
    assert first.returncode == 130
    assert are_gone((tmp_path / "worker").read_text())

    found = bisect(code)
    assert (ids(found["culprits"]), found["resumed_runs"]) == ([17], 3)
    assert len((tmp_path / "count").read_text()) == found["runs"] + found["stage_runs"] + 1
    assert bisect(code)["resumed_runs"] == 0


@pytest.mark.parametrize("damage", [{"code": 1e99}, {"ending": 1e99}, {"ending": 256}])
def test_a_damaged_search_is_not_resumed(tmp_path, damage):
    arguments = ("bisect", "--logs", "logs", "--", *MOCK_TRAINING, "1", "pass")
    run(*arguments, cwd=tmp_path)
    file = tmp_path / "logs/willrun-search.json"
    state = json.loads(file.read_text())
    file.write_text(json.dumps(state | {"finished": False, "runs": [state["runs"][0] | damage]}))
    done = run(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert "willrun-search.json" in done.stderr
    assert "--fresh" in done.stderr


def test_damaged_trace_records_are_passed_over(bisect):
    code = """
if "TORCH_TRACE" in os.environ:
    records = [
        '{"dynamo_output_graph": {}, "frame_id": 1e99}',
        '{"dynamo_output_graph": {}, "frame_id": 2.5}',
        '{"deep": ' + "[" * 400_000 + "]" * 400_000 + ', "a": 1, "b": 2}',
    ]
    lines = "".join(f"V1 x.py:1] {record}\\n" for record in records)
    Path(os.environ["TORCH_TRACE"], "damaged.log").write_text(lines)
sys.exit(3 in compiled)
"""
    found = bisect(code, graphs=3)
    assert (ids(found["culprits"]), found["graph_count"]) == ([3], 3)


def test_the_command_gets_its_words_as_typed(tmp_path):
    words = ["[a,b]", "--json", "", "--", "two words", "$HOME"]
    code = f"assert sys.argv[3:] == {words!r}"
    done = run("bisect", "--logs", "my logs", "--", *MOCK_TRAINING, "1", code, *words, cwd=tmp_path)
    assert "never fails" in done.stdout
    assert (tmp_path / "my logs/willrun-run-01.log").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "needs a command"),
        (("python", "train.py"), "bisect --help"),
        (("--", "no-such-program"), "cannot start no-such-program"),
        (("--repeat", "0", "--", "true"), "from 1 up"),
        (("--logs", "/dev/null/x", "--", "true"), "--logs"),
    ],
)
def test_bad_input(tmp_path, arguments, cause):
    done = run("bisect", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr
