"""Logging in to Debian's real registry, and to one that misbehaves."""

import base64
import json
import re
import shlex

import pytest

from support import pulls
from support.pulls import SECRET, assert_judged, assert_refused, script
from support.registry import (
    IDENTITY_TOKEN,
    LOGIN,
    PASSWORD,
    USER,
    Server,
    call,
    docker_config,
    real_registry,
    tool,
)

layout, with_tokens, server, pull = pulls.layout, pulls.with_tokens, pulls.server, pulls.pull


def helper(tmp_path, answer, status=0):
    """docker-credential-test, which notes in the file `asked` what it is asked."""
    text = answer if isinstance(answer, str) else json.dumps(answer)
    body = f'echo "$1 $(cat)" >>{tmp_path}/asked; printf %s {shlex.quote(text)}; exit {status}'
    return script(tmp_path / "bin/docker-credential-test", body)


def test_a_private_image_is_asked_for_anonymously_first(with_tokens, pull):
    with_tokens.issuer.requests.clear()
    assert_judged(pull(with_tokens.private, with_tokens.env))
    asked = with_tokens.issuer.requests
    assert [request.authorization for request in asked] == [None, f"Basic {LOGIN}"]
    assert asked[1].fields == {"service": ["the registry"], "scope": ["repository:team/app:pull"]}


def test_a_public_image_needs_no_helper_and_no_tag(with_tokens, pull, tmp_path):
    env = helper(tmp_path, "", 1) | docker_config(tmp_path, credsStore="test")
    assert_judged(pull(with_tokens.public.removesuffix(":latest"), env))
    assert not (tmp_path / "asked").exists()


def test_basic_authentication_over_tls(layout, pull, tmp_path):
    with real_registry(tmp_path, auth="basic", tls=True) as registry:
        name = registry.push(layout)
        assert_judged(pull(name, registry.env))
        trust = {"CURL_CA_BUNDLE": str(registry.certificate)}
        assert_refused(pull(name, trust), "no login was found")
        login = {"DOCKER_CONFIG": registry.env["DOCKER_CONFIG"]}
        assert_refused(pull(name, login), "cannot verify the certificate", "CURL_CA_BUNDLE")


@pytest.mark.parametrize(
    ("variable", "value", "file"),
    [
        ("HOME", "", ".docker/config.json"),
        ("HOME", "", ".config/containers/auth.json"),
        ("XDG_RUNTIME_DIR", "", "containers/auth.json"),
        ("XDG_CONFIG_HOME", "", "containers/auth.json"),
        ("REGISTRY_AUTH_FILE", "mine.json", "mine.json"),
    ],
)
def test_the_file_that_a_real_login_writes(with_tokens, pull, tmp_path, variable, value, file):
    call(
        *("skopeo", "login", "--tls-verify=false", "--authfile", tmp_path / file, "-u", USER),
        *("--password-stdin", f"{with_tokens.host}/team"),
        input=PASSWORD.encode(),
    )
    assert_judged(pull(with_tokens.private, {variable: str(tmp_path / value)}))


@pytest.mark.parametrize(
    "entry",
    [
        {"username": USER, "password": PASSWORD},
        {"auth": base64.b64encode(b"0000:").decode(), "identitytoken": IDENTITY_TOKEN},
    ],
)
def test_other_entries_as_powershell_saves_them(with_tokens, pull, tmp_path, entry):
    text = json.dumps({"auths": {f"https://{with_tokens.host}/v1/": entry}}, indent=2)
    (tmp_path / "config.json").write_text(text, encoding="utf-16", newline="\r\n")
    assert_judged(pull(with_tokens.private, {"DOCKER_CONFIG": str(tmp_path)}))


@pytest.mark.parametrize(("user", "secret"), [(USER, PASSWORD), ("<token>", IDENTITY_TOKEN)])
def test_a_credential_helper(with_tokens, pull, tmp_path, user, secret):
    env = helper(tmp_path, {"Username": user, "Secret": secret})
    env |= docker_config(tmp_path, credsStore="other", credHelpers={with_tokens.host: "test"})
    assert_judged(pull(with_tokens.private, env))
    assert (tmp_path / "asked").read_text() == f"get {with_tokens.host}\n"


@pytest.mark.parametrize(
    ("answer", "status", "cause"),
    [
        ("credentials not found in native keychain\n", 1, "makes one\n"),
        (f"cannot decrypt {SECRET}", 3, "docker-credential-test: it ended with status 3"),
        (f'{{"Secret": "{SECRET}', 0, "docker-credential-test: it is not valid JSON"),
        ({"Username": USER, "Secret": SECRET}, 0, "login from docker-credential-test is refused"),
    ],
)
def test_a_helper_without_the_login(with_tokens, pull, tmp_path, answer, status, cause):
    env = helper(tmp_path, answer, status) | docker_config(tmp_path, credsStore="test")
    assert_refused(pull(with_tokens.private, env), "team/app is private", cause)


def test_broken_settings_are_named_and_hide_no_login(with_tokens, pull, put, tmp_path):
    broken = put(f'{{"auths": {{"x": {{"auth": "{SECRET}', "broken.json")
    env = {"REGISTRY_AUTH_FILE": str(broken), **docker_config(tmp_path, credsStore="gone")}
    causes = [f"{broken}: it is not valid JSON", "docker-credential-gone: it is not on PATH"]
    assert_refused(pull(with_tokens.private, env), *causes)
    put(json.dumps({"auths": {with_tokens.host: {"auth": LOGIN}}}), "containers/auth.json")
    assert_judged(pull(with_tokens.private, env | {"XDG_RUNTIME_DIR": str(tmp_path)}))


def test_curl_gets_nothing_on_its_command_line(with_tokens, pull, put, tmp_path):
    body = f'echo "$*" >>{tmp_path}/words; env >>{tmp_path}/variables; exec {tool("curl")} "$@"'
    put(f"output = {tmp_path}/elsewhere\n", ".curlrc")
    env = script(tmp_path / "bin/curl", body) | with_tokens.env | {"HOME": str(tmp_path)}
    assert_judged(pull(with_tokens.private, env))
    assert set((tmp_path / "words").read_text().splitlines()) == {"-q --config -"}
    assert LOGIN not in (tmp_path / "variables").read_text()


def demand_tokens(server, is_enough, answer=None):
    """The nth token is SECRET-n. `is_enough` takes n and the request."""

    def guard(request):
        if request.path.startswith("/token"):
            return request.reply(200, {"token": f"{SECRET}-{len(server.asked('/token'))}"})
        token = re.fullmatch(rf"Bearer {SECRET}-(\d+)", request.authorization or "")
        if token and is_enough(int(token[1]), request):
            return (answer or server.serve)(request)
        challenge = f'Bearer realm="{server.url}/token?tenant=1"'
        return request.reply(401, headers={"WWW-Authenticate": challenge})

    server.answer = guard


def test_a_token_that_expires_in_a_download_is_renewed(server, pull):
    def answer(request):
        server.serve(request, most=None if request.headers["Range"] else 1_000_000)

    demand_tokens(
        server, lambda number, request: number > 1 or not request.headers["Range"], answer
    )
    assert_judged(pull(server.name))
    asked = [request.fields for request in server.asked("/token")]
    assert asked == [{"tenant": ["1"], "scope": ["repository:team/app:pull"]}] * 2


def test_tokens_that_are_never_enough(server, pull, tmp_path):
    demand_tokens(server, lambda number, request: False)
    env = docker_config(tmp_path, auths={server.host: {"auth": LOGIN}})
    assert_refused(pull(server.name, env), "config.json is refused")
    assert len(server.asked("/token")) == 2


def test_a_token_from_the_settings(server, pull, tmp_path):
    demand_tokens(server, lambda number, request: number == 99)
    env = docker_config(tmp_path, auths={server.host: {"registrytoken": f"{SECRET}-99"}})
    assert_judged(pull(server.name, env))


@pytest.mark.parametrize("status", [403, 404, 429])
def test_a_login_helps_where_anonymous_users_are_turned_away(server, pull, tmp_path, status):
    def answer(request):
        if request.authorization.endswith("-1"):
            return request.reply(status, headers={"Retry-After": 3600})
        return server.serve(request)

    demand_tokens(server, lambda number, request: True, answer)
    assert_judged(pull(server.name, docker_config(tmp_path, auths={server.host: {"auth": LOGIN}})))
    assert server.asked("/token")[1].authorization == f"Basic {LOGIN}"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"token": f'{SECRET}"\nheader = "X: y'}, "holds a control character"),
        ({"token": [SECRET]}, "sent no token"),
        (f"<html>{SECRET}".encode(), "sent no token"),
        ({"token": SECRET * 20_000}, "passes the limit of 64 KiB"),
    ],
    ids=["line-break", "list", "page", "long"],
)
def test_a_bad_token(server, pull, body, cause):
    with Server(lambda request: request.reply(200, body)) as issuer:
        challenge = {"WWW-Authenticate": f'Bearer realm="{issuer.url}"'}
        server.answer = lambda request: request.reply(401, headers=challenge)
        assert_refused(pull(server.name), cause)


@pytest.mark.parametrize("serves", [True, False])
def test_a_redirect_to_storage_drops_the_credentials(server, pull, tmp_path, serves):
    def store(request):
        if serves:
            return server.serve(request)
        said = {"errors": [{"code": request.path, "message": request.path}]}
        return request.reply(401, said, {"WWW-Authenticate": f'Bearer realm="{storage.url}/t"'})

    def redirect(request):
        if "/manifests/" in request.path:
            return server.serve(request)
        if request.path.startswith("/v2/"):  # a step that still needs the token
            return request.reply(302, b"Found", {"Location": f"/moved{request.path}"})
        location = f"{storage.url}{request.path}?signature={SECRET}&a=[1-2]"
        return request.reply(307, headers={"Location": location})

    with Server(store) as storage:
        demand_tokens(server, lambda number, request: True, redirect)
        done = pull(server.name, docker_config(tmp_path, auths={server.host: {"auth": LOGIN}}))
    if serves:
        assert_judged(done)
    else:
        assert_refused(done, f"({storage.host} answered 401)")
    assert {request.authorization for request in storage.requests} == {None}
    assert {request.fields["a"][0] for request in storage.requests} == {"[1-2]"}


def test_an_identity_token_follows_no_redirect_to_another_server(server, pull, tmp_path):
    def answer(request):
        if request.command == "POST":
            return request.reply(307, headers={"Location": other.url})
        return request.reply(401, headers={"WWW-Authenticate": f'Bearer realm="{server.url}/t"'})

    server.answer = answer
    with Server(server.serve) as other:
        env = docker_config(tmp_path, auths={server.host: {"identitytoken": IDENTITY_TOKEN}})
        assert_refused(pull(server.name, env), f"redirects a login to {other.host}")
    assert not other.requests
