"""Wheels from an index that demands a password. `Project.check` sees that none gets out."""

import base64
import os
import sys
from pathlib import Path

import pytest

from support import downloads
from support.downloads import SECRET
from support.index import Index
from support.pulls import script
from support.registry import tool

project = downloads.project

JUDGED = "runs fails"
LOGIN = ("ada@lab", f"{SECRET}/:@ #%é")


def netrc(project, text, name=".netrc"):
    (project.folder / name).write_text(text)
    return {"HOME": str(project.folder)}


@pytest.mark.parametrize("login", [LOGIN, (f"{SECRET}-token", "")])
def test_a_login_in_the_url(project, login):
    index = project.index
    index.login = login
    project.lock(lambda wheel: index.with_login(index.url_of(wheel)), hashes=False)
    assert project.verdicts("--download") == JUDGED
    # The same wheels, whoever asks for them.
    project.lock(hashes=False)
    assert project.verdicts() == JUDGED


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("UV_INDEX", "./folder own={}"),
        ("UV_DEFAULT_INDEX", "{}"),
        ("UV_INDEX_URL", "{}"),
        ("UV_EXTRA_INDEX_URL", "{}"),
        ("PIP_INDEX_URL", "{}"),
        ("PIP_EXTRA_INDEX_URL", "http://a:b@127.0.0.1:1/simple\n{}"),
    ],
)
def test_the_login_of_the_index(project, variable, value):
    project.index.login = LOGIN
    env = {variable: value.format(project.index.with_login(project.index.simple))}
    assert project.verdicts("--download", env=env) == JUDGED


def test_the_login_in_a_requirements_file(project, put):
    index = project.index
    index.login = LOGIN
    project.path = put(f"--index-url {index.with_login(index.simple)}\nfront\n", "requirements.txt")
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "UV_NO_CACHE": "1"}
    assert project.verdicts("--download", env=env) == JUDGED


def test_the_variables_of_an_index_with_a_name(project):
    project.index.login = LOGIN
    env = {"UV_INDEX": f"our-lab={project.index.simple}"}
    env |= {"UV_INDEX_OUR_LAB_USERNAME": LOGIN[0], "UV_INDEX_OUR_LAB_PASSWORD": LOGIN[1]}
    assert project.verdicts("--download", env=env) == JUDGED


def test_the_index_with_the_nearest_path_gives_the_login(project):
    index = project.index
    index.login = LOGIN
    indexes = [f"http://other:{SECRET}@{index.host}/other", index.with_login(f"{index.url}/files")]
    assert project.verdicts("--download", env={"UV_INDEX": " ".join(indexes)}) == JUDGED


@pytest.mark.parametrize("name", [".netrc", "_netrc", "named"])
def test_netrc(project, name):
    project.index.login = ("ada", SECRET)
    lines = ["machine other login a password b", "machine 127.0.0.1", " login ada"]
    env = netrc(project, "\r\n".join([*lines, f" password {SECRET}", ""]), name)
    if name == "named":
        env = {"NETRC": str(project.folder / name)}
    assert project.verdicts("--download", env=env) == JUDGED


def test_a_refusal_says_how_to_log_in(project):
    index = project.index
    index.login = LOGIN
    other_origins = f"http://a:{SECRET}@127.0.0.1:1/simple https://a:{SECRET}@{index.host}/simple"
    said = project.refusal("--download", env={"UV_INDEX": other_origins})
    assert f"{index.host} answered 401; give a login for 127.0.0.1 in ~/.netrc" in said
    assert {request.authorization for request in index.requests} == {None}

    project.lock(lambda wheel: index.url_of(wheel).replace("//", f"//a:{SECRET}@") + f"?s={SECRET}")
    assert "answered 401; it refuses the login" in project.refusal("--download")


@pytest.mark.parametrize("way", ["index", "netrc"])
def test_a_redirect_to_storage_drops_the_login(project, way):
    index = project.index
    index.login = ("ada", SECRET)
    env = {"UV_INDEX": index.with_login(index.simple)}
    if way == "netrc":
        env = netrc(project, f"default login ada password {SECRET}\n")
    with Index(project.kernels.parent, login=index.login) as storage:
        index.redirect = storage.url
        assert f"({storage.host} answered 401)" in project.refusal("--download", env=env)
        storage.login = None
        assert project.verdicts("--download", env=env) == JUDGED
    assert {request.authorization for request in storage.requests} == {None}
    assert storage.bytes_sent("kernels") == project.kernels.stat().st_size


def test_curl_gets_no_login_on_its_command_line(project, tmp_path):
    index = project.index
    index.login = LOGIN
    project.lock(lambda wheel: index.with_login(index.url_of(wheel)))
    body = f'echo "$*" >>{tmp_path}/words; env >>{tmp_path}/variables; exec {tool("curl")} "$@"'
    assert project.verdicts("--download", env=script(tmp_path / "bin/curl", body)) == JUDGED
    assert set((tmp_path / "words").read_text().splitlines()) == {"-q --config -"}
    variables = (tmp_path / "variables").read_text()
    assert SECRET not in variables
    assert base64.b64encode(":".join(LOGIN).encode()).decode() not in variables
