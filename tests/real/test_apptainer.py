"""A SIF that Apptainer builds from an image gets that image's verdict."""

import os
import subprocess

import pytest

import specimens
from support.images import Image
from support.packaged import TWO_PROGRAMS
from support.program import check


@pytest.mark.parametrize(
    ("program", "libraries", "verdict"),
    [("new", "/opt/own libs", "runs"), ("old", "/opt/own libs", "fails"), ("new", "/opt", "fails")],
)
def test_a_converted_image(tmp_path, program, libraries, verdict):
    tools = specimens.conda_environment("apptainer") / "bin"
    image = Image(
        TWO_PROGRAMS,
        env={"NOTE": 'it\'s "quoted"', "LD_LIBRARY_PATH": libraries},
        command=[f"/opt/{program}", "it's"],
    )
    layout = image.layout(tmp_path / "layout")
    subprocess.run(
        [tools / "apptainer", "build", "--disable-cache", tmp_path / "app.sif", f"oci:{layout}"],
        env={"PATH": f"{tools}:{os.environ['PATH']}", "HOME": str(tmp_path)},
        check=True,
    )
    answer = check(tmp_path / "app.sif", "sm_90")
    as_image = check(layout, "sm_90", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert answer.verdict == as_image.verdict == verdict
    causes = [
        [(each["code"], each["file"]) for each in one.findings if each["severity"] == "error"]
        for one in (answer, as_image)
    ]
    assert causes[0] == causes[1]
