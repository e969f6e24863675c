"""Registries on loopback: Debian's real one, and a stand-in that misbehaves on request.

with served(layout, tmp_path) as (name, env):
    check(name, "h100", env=env)
"""

import base64
import hashlib
import json
import os
import re
import select
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from specimens import UnavailableError

USER = "ada"
PASSWORD = 's3cret "pass\\word'
PASSWORD_BCRYPT = "$2b$04$7ByNjoeOzulRRzBGhq4GgO5edhQNGTA5t7b06MwgOcIrRehbY/qd."
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
IDENTITY_TOKEN = "s3cret+refresh/token=&"


def tool(name):
    if not (path := shutil.which(name)):
        raise UnavailableError(f"{name} is not installed")
    return path


def call(name, *arguments, **options):
    done = subprocess.run([tool(name), *arguments], capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_certificate(folder):
    """A key, and a certificate for 127.0.0.1 and registry.example that it signs itself."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    call(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
        *(
            "-subj",
            "/CN=willrun-test",
            "-addext",
            "subjectAltName=IP:127.0.0.1,DNS:registry.example",
        ),
        *("-keyout", key, "-out", certificate),
    )
    return key, certificate


def docker_config(folder, **settings):
    """Writes a config.json, and returns the variables that lead to it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(settings))
    return {"DOCKER_CONFIG": str(folder)}


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(OSError):  # the client may hang up at any time
            if self.rfile.peek(1).startswith(b"\x16"):  # it is trying TLS first
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            else:
                self.handle_one_request()

    def do_GET(self):
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.fields = parse_qs(form or urlsplit(self.path).query)
        self.authorization = self.headers.get("Authorization")
        self.server.requests.append(self)
        self.server.answer(self)

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=None):
        """A header whose value is None is left out."""
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Length": len(body), "Connection": "close"}
        for name, value in (usual | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def stall(self):
        """Sends nothing more until the client hangs up."""
        self.rfile.read(1)

    def tunnel(self, host):
        """Answers a CONNECT as a proxy does, but always leads to that port of 127.0.0.1."""
        with socket.create_connection(("127.0.0.1", int(host.split(":")[1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while True:
                for end in select.select(other, [], [])[0]:
                    if not (data := end.recv(1 << 20)):
                        return
                    other[end].sendall(data)


class Server(ThreadingHTTPServer):
    """Gives each request to `answer`, and keeps them all in `requests`."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Request)
        self.answer = answer
        self.requests = []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def asked(self, part):
        return [request for request in self.requests if part in request.path]


class Issuer(Server):
    """A token service. USER may do anything, and anyone may pull what is under public/."""

    def __init__(self, key, certificate):
        super().__init__(self.issue)
        self.key = key
        self.chain = [base64.b64encode(ssl.PEM_cert_to_DER_cert(certificate.read_text())).decode()]

    def issue(self, request):
        if request.command == "POST":
            grant = request.fields["grant_type"] + request.fields["refresh_token"]
            is_user = grant == ["refresh_token", IDENTITY_TOKEN]
        else:
            is_user = request.authorization == f"Basic {LOGIN}"
        if not is_user and (request.authorization or request.command == "POST"):
            return request.reply(401)
        access = []
        for scope in " ".join(request.fields.get("scope", [])).split():
            kind, name, actions = scope.split(":")
            if is_user or name.startswith("public/"):
                allowed = actions.split(",") if is_user else ["pull"]
                access.append({"type": kind, "name": name, "actions": allowed})
        now = int(time.time())
        claims = {"iss": "issuer", "aud": request.fields["service"][0], "access": access}
        token = self.sign(claims | {"nbf": now - 60, "exp": now + 3600})
        return request.reply(200, {"access_token" if request.command == "POST" else "token": token})

    def sign(self, claims):
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        header = {"typ": "JWT", "alg": "RS256", "x5c": self.chain}
        message = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
        signature = call("openssl", "dgst", "-sha256", "-sign", self.key, input=message)
        return (message + b"." + encode(signature)).decode()


@dataclass
class Registry:
    host: str
    env: dict  # with which willrun is logged in
    issuer: Issuer | None
    certificate: Path
    folder: Path

    def push(self, layout, name="team/app:1", *flags):
        """`layout` is an OCI folder, as FOLDER:TAG if it has several images. Returns the name."""
        target = f"docker://{self.host}/{name}"
        call(
            *("skopeo", "--insecure-policy", "copy", "--all", "--dest-tls-verify=false", *flags),
            *("--dest-authfile", self.folder / "docker/config.json", f"oci:{layout}", target),
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder)},
        )
        return target


@contextmanager
def real_registry(parent, auth="token", tls=False):
    """Debian's docker-registry. `auth` is "token", "basic" or None."""
    tool("curl")
    folder = Path(tempfile.mkdtemp(prefix="registry-", dir=parent))
    key, certificate = make_certificate(folder)
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "store")}},
        "http": {"addr": "127.0.0.1:0"},
    }
    if tls:
        settings["http"]["tls"] = {"key": str(key), "certificate": str(certificate)}
    with ExitStack() as stack:
        issuer = stack.enter_context(Issuer(key, certificate)) if auth == "token" else None
        if issuer:
            token = {"realm": f"{issuer.url}/token", "service": "the registry", "issuer": "issuer"}
            settings["auth"] = {"token": token | {"rootcertbundle": str(certificate)}}
        elif auth == "basic":
            (folder / "htpasswd").write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
        (folder / "settings.yml").write_text(json.dumps(settings))

        log = folder / "log"
        output = stack.enter_context(log.open("w"))
        command = [tool("docker-registry"), "serve", folder / "settings.yml"]
        # It would take any REGISTRY_* variable as a setting.
        process = stack.enter_context(
            subprocess.Popen(command, env={}, stdout=output, stderr=output)
        )
        stack.callback(process.kill)
        end = time.monotonic() + 120
        while not (found := re.search(r"listening on (127\.0\.0\.1:\d+)\D", log.read_text())):
            assert process.poll() is None and time.monotonic() < end, log.read_text()
            time.sleep(0.02)

        env = docker_config(folder / "docker", auths={found[1]: {"auth": LOGIN}})
        if tls:
            env["CURL_CA_BUNDLE"] = str(certificate)
        yield Registry(found[1], env, issuer, certificate, folder)


@contextmanager
def served(layout, parent, name="team/app:1"):
    """Pushes an OCI layout to a registry with token authentication, which keeps its files under
    `parent`. Gives the image's docker:// name, and the variables that log willrun in."""
    with real_registry(parent) as registry:
        yield registry.push(layout, name), registry.env


class StandIn(Server):
    """Serves a layout's first image under any name. A test sets `answer` to something that
    misbehaves, and calls `serve` for the rest."""

    def __init__(self, layout):
        tool("curl")
        super().__init__(self.serve)
        self.name = f"docker://{self.host}/team/app:1"
        self.blobs = {}
        for path in (layout / "blobs/sha256").iterdir():
            content = path.read_bytes()
            self.blobs["sha256:" + hashlib.sha256(content).hexdigest()] = content
        self.top = json.loads((layout / "index.json").read_text())["manifests"][0]["digest"]

    def content(self, request):
        name = urlsplit(request.path).path.rpartition("/")[2]
        return self.blobs[name if name.startswith("sha256:") else self.top]

    def serve(self, request, most=None, ranges=True):
        """With `most`, it sends only so many of the bytes that it promises."""
        content = self.content(request)
        asked = re.fullmatch(r"bytes=(\d+)-", request.headers.get("Range", "")) if ranges else None
        start = int(asked[1]) if asked else 0
        headers = {"Content-Length": len(content) - start}
        if asked:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        request.reply(206 if asked else 200, content[start:][:most], headers)
