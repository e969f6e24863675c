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


def test_only_inductors_faults_in_one_graph_are_narrowed(narrow):
    early = narrow("3 in aot", "--json")
    assert (early["narrowing_runs"], early["culprits"][0]["narrowed"]["part"]) == (0, None)
    pair = narrow("compiled == {1, 3}", "--json")
    assert ["narrowed" in each for each in pair["culprits"]] == [False, False]


def test_a_search_resumes_within_a_graph(narrow, tmp_path):
    fails = "3 in compiled and last >= 13"
    whole = narrow(fails, "--json")
    file = tmp_path / "my logs/willrun-search.json"
    state = json.loads(file.read_text())
    file.write_text(json.dumps(state | {"finished": False, "runs": state["runs"][:-2]}))
    assert narrow(fails, "--json") == whole | {"resumed_runs": len(state["runs"]) - 2}
