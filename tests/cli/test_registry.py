"""Images from Debian's real registry, from one that misbehaves, and without connecting."""

import base64
import json
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import threading

import pytest

from support import formats as f
from support.images import Image, layout_files, write_files
from support.program import PROGRAM, environment, run
from support.registry import (
    IDENTITY_TOKEN,
    LOGIN,
    PASSWORD,
    USER,
    Server,
    StandIn,
    call,
    docker_config,
    real_registry,
    tool,
)

SECRET = "s3cret"  # part of every password, token and signature here
IMPATIENT = {"WILLRUN_NETWORK_TIMEOUT": "1"}


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    """Its top layer is 3 MB that do not compress, with the program at their end."""
    weights = random.Random(1).randbytes(3_100_000)
    top = {"app/weights": weights, "app/serve": f.cuda_library("sm_80")}
    image = Image({"app/serve": f.cuda_library("sm_75")}, top, command=["/app/serve"])
    return image.layout(tmp_path_factory.mktemp("layout"))


@pytest.fixture(scope="module")
def with_tokens(layout, tmp_path_factory):
    with real_registry(tmp_path_factory.mktemp("tokens")) as registry:
        registry.private = registry.push(layout, "team/app:1")
        registry.public = registry.push(layout, "public/app:latest", "--format=v2s2")
        yield registry


@pytest.fixture
def server(layout):
    with StandIn(layout) as stand_in:
        stand_in.layer = max(stand_in.blobs, key=lambda digest: len(stand_in.blobs[digest]))
        yield stand_in


@pytest.fixture
def pull(tmp_path):
    """Checks an image with an empty cache, and sees that no secret gets out."""

    def check(name, env=None):
        cache = tmp_path / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        env = {"XDG_CACHE_HOME": str(cache), **(env or {})}
        done = run("check", name, "--on", "sm_80,sm_75", "--json", env=env)
        kept = [path.read_bytes().decode("latin-1") for path in cache.rglob("*") if path.is_file()]
        for text in [done.stdout, done.stderr, *kept]:
            assert SECRET not in text and LOGIN not in text
        return done

    return check


def assert_judged(done):
    assert done.returncode == 1, done.stderr
    assert [result["verdict"] for result in json.loads(done.stdout)["results"]] == ["runs", "fails"]


def assert_refused(done, *causes):
    assert done.returncode == 2, done.stdout
    for cause in causes:
        assert cause in done.stderr


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{os.environ['PATH']}"}


def helper(tmp_path, answer, status=0):
    """docker-credential-test, which notes in the file `asked` what it is asked."""
    text = answer if isinstance(answer, str) else json.dumps(answer)
    body = f'echo "$1 $(cat)" >>{tmp_path}/asked; printf %s {shlex.quote(text)}; exit {status}'
    return script(tmp_path / "bin/docker-credential-test", body)


def misbehave(server, part, *acts):
    """The requests whose path has `part` get these answers in turn, and then the last one."""

    def answer(request):
        if part not in request.path:
            return server.serve(request)
        return acts[min(len(server.asked(part)), len(acts)) - 1](request)

    server.answer = answer


def ranges_asked(server):
    return [request.headers["Range"] for request in server.asked(server.layer)]


# The real registry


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


def test_a_second_check_fetches_no_layer(server, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    for _ in range(2):
        assert_judged(run("check", server.name, "--on", "sm_80,sm_75", "--json", env=env))
    assert len(server.asked(server.layer)) == 1


def test_basic_authentication_over_tls(layout, pull, tmp_path):
    with real_registry(tmp_path, auth="basic", tls=True) as registry:
        name = registry.push(layout)
        assert_judged(pull(name, registry.env))
        trust = {"CURL_CA_BUNDLE": str(registry.certificate)}
        assert_refused(pull(name, trust), "no login was found")
        login = {"DOCKER_CONFIG": registry.env["DOCKER_CONFIG"]}
        assert_refused(pull(name, login), "cannot verify the certificate", "CURL_CA_BUNDLE")


def test_a_registry_behind_a_proxy(layout, pull, tmp_path):
    with real_registry(tmp_path, auth=None, tls=True) as registry, Server(None) as proxy:
        name = registry.push(layout).replace(registry.host, "registry.example")
        env = registry.env | {"https_proxy": f"http://ada:{SECRET}@{proxy.host}"}
        proxy.answer = lambda request: request.tunnel(registry.host)
        assert_judged(pull(name, env))
        assert {request.path for request in proxy.requests} == {"registry.example:443"}
        proxy.answer = lambda request: request.reply(407)
        assert_refused(pull(name, env), "the proxy refuses to connect to registry.example")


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


# A registry that misbehaves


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


def test_redirects_that_lead_nowhere(server, pull, put):
    for location, cause in [
        (f"/again?{SECRET}", "redirects more than the limit of 10 times"),
        (put(server.blobs[server.top], SECRET).as_uri(), "neither https:// nor http://"),
        (f"http://a:{SECRET}@{server.host}/", "holds a user's name"),
    ]:
        server.answer = lambda request, to=location: request.reply(302, headers={"Location": to})
        assert_refused(pull(server.name), cause)


def test_passing_trouble_is_waited_out(server, pull):
    misbehave(
        server,
        "/manifests/",
        lambda request: request.reply(503, b"<html>"),
        lambda request: None,
        lambda request: server.serve(request, most=10),
        server.serve,
    )
    assert_judged(pull(server.name))


def test_retry_after_is_honoured(server, pull):
    is_open = threading.Event()

    def turn_away(request):
        threading.Timer(0.9, is_open.set).start()
        request.reply(429, headers={"Retry-After": 2})

    def serve_once_open(request):
        return server.serve(request) if is_open.is_set() else request.reply(400)

    misbehave(server, server.layer, turn_away, serve_once_open)
    assert_judged(pull(server.name))


@pytest.mark.parametrize(
    ("status", "wait", "requests", "cause"),
    [
        (500, None, 5, "answered 500"),
        (501, None, 1, "answered 501"),
        (429, 3600, 1, "answered 429 and asks for a wait of 3600 s"),
    ],
)
def test_lasting_trouble(server, pull, status, wait, requests, cause):
    server.answer = lambda request: request.reply(status, headers={"Retry-After": wait})
    assert_refused(pull(server.name), cause)
    assert len(server.requests) == requests


def test_a_download_is_resumed_as_often_as_it_gets_further(server, pull):
    misbehave(server, server.layer, lambda request: server.serve(request, most=500_000))
    assert_judged(pull(server.name))
    assert ranges_asked(server) == [None, *(f"bytes={n * 500_000}-" for n in range(1, 7))]


def test_a_download_is_resumed_where_ranges_are_ignored(server, pull):
    def without_length(request):
        request.reply(200, server.content(request)[:1_500_001], {"Content-Length": None})

    misbehave(
        server, server.layer, without_length, lambda request: server.serve(request, ranges=False)
    )
    assert_judged(pull(server.name))
    assert ranges_asked(server) == [None, "bytes=1500001-"]


def test_a_download_that_gets_nowhere(server, pull):
    misbehave(server, server.layer, lambda request: server.serve(request, most=10))
    assert_refused(pull(server.name), "after 50 of", "was dropped")


def test_a_download_that_stalls_is_resumed_once(server, pull):
    def stall(request):
        server.serve(request, most=0 if request.headers["Range"] else 100_000)
        request.stall()

    misbehave(server, server.layer, stall)
    assert_refused(pull(server.name, IMPATIENT), "after 100000 of", "stalled for 1 s")
    assert ranges_asked(server) == [None, "bytes=100000-"]


@pytest.mark.parametrize("drips", [False, True])
def test_a_server_that_stalls(server, pull, drips):
    def drip(request):
        request.reply(200, headers={"Content-Length": 1_000_000})
        while not threading.Event().wait(0.05):
            request.wfile.write(b" ")

    server.answer = drip if drips else lambda request: request.stall()
    assert_refused(pull(server.name, IMPATIENT), "stalled", "WILLRUN_NETWORK_TIMEOUT")
    assert len(server.requests) <= 1


def test_content_that_is_not_what_was_asked_for(server, pull):
    content = server.blobs[server.layer]
    elsewhere = {"Content-Range": f"bytes 5-{len(content) - 1}/{len(content)}"}
    for act, cause in [
        (lambda request: request.reply(200, content + b"x"), f"where {len(content)} are expected"),
        (lambda request: request.reply(206, content[5:], elsewhere), "another range"),
        (lambda request: request.reply(200, content[:4] + b"time" + content[8:]), "digest"),
        (lambda request: request.reply(404), f"no blob team/app@{server.layer}"),
    ]:
        misbehave(server, server.layer, act)
        assert_refused(pull(server.name), cause)
    misbehave(server, "/manifests/", lambda request: request.reply(200, server.blobs[server.top]))
    assert_refused(pull(f"{server.name}@sha256:{'0' * 64}"), "digest")


def test_answers_without_end(server, pull):
    def body(request):
        request.reply(200, headers={"Content-Length": None})
        while True:
            request.wfile.write(b" " * 65536)

    def headers(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n")
        while True:
            request.wfile.write(b"X: " + b"y" * 1000 + b"\r\n")

    for server.answer, cause in [(body, "limit of 16 MiB"), (headers, "limit of 256 KiB")]:
        assert_refused(pull(server.name), cause)


def test_a_port_that_nothing_listens_on(pull):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert_refused(pull(f"docker://{host}/app"), f"cannot connect to {host}")


def test_loopback_is_not_reached_through_a_proxy(server, pull):
    with Server(lambda request: request.reply(502)) as proxy:
        assert_judged(pull(server.name, {"ALL_PROXY": proxy.url}))


def test_curl_ends_by_itself_when_willrun_is_killed(server, tmp_path):
    asked, hung_up = threading.Event(), threading.Event()

    def stall(request):
        asked.set()
        request.stall()
        hung_up.set()

    server.answer = stall
    env = environment({"XDG_CACHE_HOME": str(tmp_path), **IMPATIENT})
    with subprocess.Popen([PROGRAM, "check", server.name, "--on", "h100"], env=env) as process:
        assert asked.wait(60)
        process.kill()
    assert hung_up.wait(60)


# Without connecting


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
