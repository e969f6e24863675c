"""What an image's name asks for, mostly without connecting."""

import re

import pytest

from support import formats as f
from support import pulls
from support.images import Image, layout_files, write_files
from support.pulls import SECRET, assert_judged, assert_refused, script
from support.registry import (
    call,
    docker_config,
    tool,
)

layout, with_tokens, pull = pulls.layout, pulls.with_tokens, pulls.pull


def test_a_digest_outranks_a_tag(with_tokens, pull):
    digest = call(
        *("skopeo", "inspect", "--tls-verify=false", "--no-creds", "--format={{.Digest}}"),
        with_tokens.public,
        text=True,
    ).strip()
    assert_judged(pull(f"{with_tokens.public}-gone@{digest}"))
    assert_refused(pull(f"{with_tokens.public}-gone"), "no image public/app:latest-gone")


def test_an_index_of_several_platforms(with_tokens, pull, tmp_path):
    images = [
        Image({"serve": f.cuda_library(target)}, command=["/serve"], cpu=cpu)
        for cpu, target in [("s390x", "sm_75"), ("amd64", "sm_80")]
    ]
    layout = write_files(tmp_path / "index", layout_files(latest=images))
    assert_judged(pull(with_tokens.push(layout, "team/index:1"), with_tokens.env))


class Offline:
    """A curl that only notes what it is asked. It is alone on PATH."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {"PATH": str(folder / "bin")}

    def answers(self, **by_scheme):
        """Each is the head of a response, or an exit status."""
        lines = [f"asked=$({tool('cat')})", f'echo "$asked" >>{self.folder}/requests']
        for scheme, answer in by_scheme.items():
            act = f"exit {answer}" if isinstance(answer, int) else f"printf '{answer}\\r\\n\\r\\n'"
            lines.append(f"case $asked in *'url = \"{scheme}:'*) {act};; esac")
        script(self.folder / "bin/curl", "\n".join(lines))
        (self.folder / "requests").write_text("")

    def urls(self):
        return re.findall(r'(?m)^url = "(.*)"$', (self.folder / "requests").read_text())


@pytest.fixture
def offline(tmp_path):
    return Offline(tmp_path)


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("ubuntu", "registry-1.docker.io/v2/library/ubuntu/manifests/latest"),
        ("docker.io/ubuntu:24.04", "registry-1.docker.io/v2/library/ubuntu/manifests/24.04"),
        ("team/serve", "registry-1.docker.io/v2/team/serve/manifests/latest"),
        ("registry.example:5000/serve", "registry.example:5000/v2/serve/manifests/latest"),
        (f"a.example/b/c:1@sha256:{'f' * 64}", f"a.example/v2/b/c/manifests/sha256:{'f' * 64}"),
    ],
)
def test_what_a_name_asks_for(offline, pull, name, url):
    offline.answers(https=6)
    assert_refused(pull(f"docker://{name}", offline.env), "cannot find the host")
    assert offline.urls() == [f"https://{url}"]


def test_a_helper_is_asked_for_docker_hub_by_its_old_name(offline, pull, tmp_path):
    offline.answers(https="HTTP/2 401\\r\\nwww-authenticate: Basic")
    script(tmp_path / "bin/docker-credential-test", f"{tool('cat')} >{tmp_path}/asked; echo {{}}")
    env = offline.env | docker_config(tmp_path, credsStore="test")
    assert_refused(pull("docker://ubuntu", env), "`docker login docker.io`")
    assert (tmp_path / "asked").read_text() == "https://index.docker.io/v1/"


@pytest.mark.parametrize(
    ("listed", "is_allowed"),
    [("", False), ("a.example:1", False), ("b.example, A.example", True), ("a.example:5000", True)],
)
def test_plain_http_is_only_for_listed_hosts(offline, pull, listed, is_allowed):
    offline.answers(https=35, http="HTTP/1.1 404 Not Found")
    done = pull("docker://a.example:5000/app", offline.env | {"WILLRUN_PLAIN_HTTP": listed})
    assert_refused(done, "no image" if is_allowed else "WILLRUN_PLAIN_HTTP=a.example:5000")
    assert [url.split(":")[0] for url in offline.urls()] == ["https", "http"][: 1 + is_allowed]


@pytest.mark.parametrize(
    "head",
    [
        "HTTP/2 307\\r\\nlocation: http://b.example/x",
        'HTTP/2 401\\r\\nwww-authenticate: Bearer realm="http://b.example/token"',
    ],
)
def test_a_registry_cannot_lead_away_from_tls(offline, pull, head):
    offline.answers(https=head)
    assert_refused(
        pull("docker://a.example/app", offline.env), "b.example would be reached without"
    )
    assert len(offline.urls()) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "name is missing"),
        ("a.example/Team/app", "lower case"),
        ("a.example/app:", "a tag is"),
        ("a.example/app@sha256:12", "a digest is"),
        ("a.example:http/app", "port"),
        ("https://a.example/app", "follows docker:// directly"),
        ("ada@a.example/app", "a login cannot be part"),
    ],
)
def test_a_bad_name(offline, pull, name, cause):
    offline.answers()
    assert_refused(pull(f"docker://{name}", offline.env), cause)
    assert not offline.urls()


def test_a_password_typed_into_a_name_is_not_repeated(offline, pull):
    assert_refused(pull(f"docker://ada:{SECRET}@a.example/app", offline.env), "a login cannot")


def test_a_bad_time_limit(offline, pull):
    offline.answers()
    done = pull("docker://a.example/app", offline.env | {"WILLRUN_NETWORK_TIMEOUT": "soon"})
    assert_refused(done, "WILLRUN_NETWORK_TIMEOUT: expected seconds")


def test_without_curl(offline, pull):
    assert_refused(pull("docker://a.example/app", offline.env), "curl, which is not on PATH")
