"""The manual's links, and those of its examples that need no real packages."""

import re
import shlex

import pytest

from support import formats as f
from support.manual import PAGES, Example, examples_in
from support.program import ROOT, check, run

CONTRIBUTING = (ROOT / "CONTRIBUTING.md").read_text()


def run_in_checkout(command, **options):
    """`command` starts with the program's name, and may have wildcards."""
    arguments = []
    for word in shlex.split(command)[1:]:
        arguments += [path.relative_to(ROOT) for path in ROOT.glob(word)] if "*" in word else [word]
    return run(*arguments, cwd=ROOT, **options)


def test_the_examples_print_what_they_show():
    examples = [
        example
        for page in PAGES
        for example in examples_in(page)
        if re.match(r"(\./run|willrun) (.*examples/|route )", example.command)
    ]
    assert examples
    for command, shown in examples:
        printed = run_in_checkout(command).stdout
        assert Example(command, f"{shown}\n...").shows(printed), printed


def test_only_three_dots_excuse_a_difference():
    example = Example("", "a.\n...\nd")
    assert example.shows("a.\nb\nc\nd\n")
    for printed in ("ax\nb\nd\n", "a. and more\nd\n", "z\na.\nd\n", "a.\nd\ne\n", "d\na.\n"):
        assert not example.shows(printed)


def prose_of(page):
    prose = re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())
    assert "```" not in prose, f"a block of code in {page.name} is never closed"
    return prose


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_the_links_lead_somewhere():
    def is_broken(page, file, anchor):
        target = page.parent / file if file else page
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose_of(page))
    ]
    assert [(page.name, *link) for page, *link in links if is_broken(page, *link)] == []
    in_readme = {ROOT / file for page, file, _ in links if page == ROOT / "README.md"}
    assert set(PAGES) - in_readme == {ROOT / "README.md"}


def test_the_overlay_for_contributors_does_what_they_are_told(put, venv):
    overlay = put(re.search(r"(?s)```json\n(.*?)```", CONTRIBUTING)[1], "new.json")
    commands = re.findall(r"^build/test/willrun .*", CONTRIBUTING, re.MULTILINE)
    venv.install("labkit", "1", {"labkit.so": f.cuda_library("sm_90")})
    gpu, error, package = (
        run_in_checkout(each.replace("new.json", str(overlay)).replace(".venv", str(venv.folder)))
        for each in commands
    )
    assert "Lab card  sm_90" in gpu.stdout
    assert re.search(r"means +labkit has no code for sm_75\n +cause +saxpy", error.stdout)
    assert check(venv.folder, "h100").verdict == "runs"
    if package.returncode == 0:
        pytest.skip("this machine has a cuSPARSELt of its own")
    assert "opens libcusparseLt.so.0, which is not found" in package.stdout


def test_the_commands_of_the_issue_form_give_markdown(put):
    form = (ROOT / ".github/ISSUE_TEMPLATE/bug.yml").read_text()
    commands = re.findall(r"`(willrun .*?--format markdown)`", form)
    assert "willrun --format markdown" in commands
    log = put("CUDA error: no kernel image is available for execution on the device", "log")
    for command in commands:
        done = run_in_checkout(command.replace("PATH", "examples/*.whl").replace("LOG", str(log)))
        assert re.fullmatch(r"(?s)\*\*willrun [\d.]+\*\*\n\n```text\n.+\n```\n", done.stdout)
