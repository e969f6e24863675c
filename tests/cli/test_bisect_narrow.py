"""`willrun bisect --narrow` on a stand-in program. tests/graphs runs it on real PyTorch."""

import json
import subprocess

import pytest

from support.program import MOCK_TRAINING, environment, run

# Graph 3 has 20 post-grad passes, and `last` is the last of them that runs.
PASSES = """
last = int('19')  # a quote for the script to keep
if os.environ.get("TORCH_BISECT_SUBSYSTEM") == "post_grad_passes":
    assert compiled == {3}
    if limit := os.environ.get("TORCH_BISECT_MAX"):
        last = int(limit)
    else:
        stem = os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/bisect/inductor/post_grad_passes_"
        state, bounds = Path(stem + "run_state.txt").read_text(), Path(stem + "bisect_range.txt")
        if state == "test_disable":
            last = -1
        elif state == "find_max_bounds":
            bounds.write_text("low=0\\nhigh=19\\n")
        else:
            last = int(bounds.read_text().split("=")[-1])
            print(f"{last}=pass_{last}", file=open(stem + "call_counter_debug_info.txt", "a"))
"""


@pytest.fixture
def narrow(tmp_path):
    def search(fails, *flags):
        command = (*MOCK_TRAINING, "2", f"{PASSES}sys.exit({fails})")
        done = run("bisect", "--narrow", "--logs", "my logs", *flags, "--", *command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr + done.stdout
        return json.loads(done.stdout) if "--json" in flags else done.stdout

    return search


@pytest.mark.parametrize("step", [0, 13, 19])
def test_the_pass_is_found_and_the_script_shows_the_fault(narrow, tmp_path, step):
    (culprit,) = narrow(f"3 in compiled and last >= {step}", "--json")["culprits"]
    script = tmp_path / culprit["narrowed"].pop("script")
    assert "was not captured" in culprit["narrowed"].pop("standalone_obstacle")
    assert culprit["narrowed"].pop("standalone_script") is None
    assert culprit["narrowed"] == {"part": "post_grad_passes", "step": step, "name": f"pass_{step}"}
    done = subprocess.run(
        ["/bin/sh", script], env=environment(), capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (1, "backends {1: 'eager', 3: 'inductor'}\n")
    assert not done.stderr


def test_a_fault_that_no_part_removes_blames_none(narrow):
    text = narrow("3 in compiled")
    assert "found no pass or operator at fault" in text
    assert "willrun-reproduce-3.sh" in text
    assert "there is no standalone script: the graph was not captured" in text


def test_only_inductors_faults_in_one_graph_are_narrowed(narrow):
    early = narrow("3 in aot", "--json")
    assert (early["narrowing_runs"], early["culprits"][0]["narrowed"]["part"]) == (0, None)
    pair = narrow("compiled == {1, 3}", "--json")
    assert ["narrowed" in each for each in pair["culprits"]] == [False, False]


# Stands in for the backend that writes the graph out.
CAPTURES = """
if script := os.environ.get("WILLRUN_CAPTURE_SCRIPT"):
    assert (backends[3], os.environ["WILLRUN_CAPTURE_BACKEND"]) == ("willrun_capture", "inductor")
    Path(script).write_text({source!r})
    notes = Path(os.environ["PYTHONPATH"].split(":")[0], "notes.txt")
    notes.write_text(f"python={{sys.executable}}\\n" + {notes!r})
sys.exit(3 in compiled)
"""
STARTS = "import os; print('compiling with inductor', flush=True); "


@pytest.mark.parametrize(
    ("notes", "source", "obstacle"),
    [
        ("state=differs", STARTS + "exit(1)", None),
        ("state=compiling", STARTS + "os.kill(os.getpid(), 9)", None),
        ("state=differs", STARTS, "only within the program's process"),
        ("state=differs", "import the_programs_own", "needs something of the program's"),
        ("state=differs", "print('cannot tell: no such op'); exit(125)", "(no such op)"),
        ("state=agrees", STARTS + "exit(1)", "gave eager's results"),
        ("obstacle=it calls mine", "", "it calls mine"),
    ],
)
def test_a_standalone_script_is_kept_only_if_it_shows_a_fault(tmp_path, notes, source, obstacle):
    code = CAPTURES.format(source=source, notes=notes)
    done = run("bisect", "--narrow", "--json", "--", *MOCK_TRAINING, "2", code, cwd=tmp_path)
    narrowed = json.loads(done.stdout)["culprits"][0]["narrowed"]
    scripts = list(tmp_path.rglob("willrun-reproduce-3.py"))
    if obstacle:
        assert (scripts, narrowed["standalone_script"]) == ([], None)
        assert obstacle in narrowed["standalone_obstacle"]
    else:
        assert scripts == [tmp_path / narrowed["standalone_script"]]
        assert narrowed["standalone_obstacle"] is None


def test_a_search_resumes_within_a_graph(narrow, tmp_path):
    fails = "3 in compiled and last >= 13"
    whole = narrow(fails, "--json")
    file = tmp_path / "my logs/willrun-search.json"
    state = json.loads(file.read_text())
    file.write_text(json.dumps(state | {"finished": False, "runs": state["runs"][:-3]}))
    assert narrow(fails, "--json") == whole | {"resumed_runs": len(state["runs"]) - 3}
