"""Images from a registry whose network or answers are at fault."""

import socket
import subprocess
import threading

import pytest

from support import pulls
from support.program import PROGRAM, environment, run
from support.pulls import IMPATIENT, SECRET, assert_judged, assert_refused
from support.registry import (
    Server,
    real_registry,
)

layout, server, pull = pulls.layout, pulls.server, pulls.pull


def misbehave(server, part, *acts):
    """The requests whose path has `part` get these answers in turn, and then the last one."""

    def answer(request):
        if part not in request.path:
            return server.serve(request)
        return acts[min(len(server.asked(part)), len(acts)) - 1](request)

    server.answer = answer


def ranges_asked(server):
    return [request.headers["Range"] for request in server.asked(server.layer)]


def test_a_second_check_fetches_no_layer(server, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    for _ in range(2):
        assert_judged(run("check", server.name, "--on", "sm_80,sm_75", "--json", env=env))
    assert len(server.asked(server.layer)) == 1


def test_a_registry_behind_a_proxy(layout, pull, tmp_path):
    with real_registry(tmp_path, auth=None, tls=True) as registry, Server(None) as proxy:
        name = registry.push(layout).replace(registry.host, "registry.example")
        env = registry.env | {"https_proxy": f"http://ada:{SECRET}@{proxy.host}"}
        proxy.answer = lambda request: request.tunnel(registry.host)
        assert_judged(pull(name, env))
        assert {request.path for request in proxy.requests} == {"registry.example:443"}
        proxy.answer = lambda request: request.reply(407)
        assert_refused(pull(name, env), "the proxy refuses to connect to registry.example")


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
