"""Debian's docker-registry on loopback, and an environment in which clients know of no other.

with Registry(tmp_path / "registry", auth="basic") as registry:
    env = client_environment(tmp_path / "client", registry.login())
    mlpack("push", package, f"{registry.host}/models/digits:1", "--plain-http", env=env)
"""

import base64
import http.server
import json
import os
import re
import ssl
import subprocess
import threading
import time
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

from harness import execute

USER, PASSWORD, REFRESH_TOKEN = "publisher", "s3cret:with spaces&more", "refresh+me/0123456789"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


def client_environment(folder, config=None):
    """Variables for mlpack or oras: `config` as Docker's config.json, a home of their own, and no proxy."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config or {}))
    kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return kept | {"DOCKER_CONFIG": str(folder), "HOME": str(folder)}


def make_certificate(
    folder, name, kind="ec -pkeyopt ec_paramgen_curve:P-256", issuer=None, host="IP:127.0.0.1"
):
    """The paths of a certificate and its key. Without an issuer, it is an authority."""
    certificate, key = Path(folder) / f"{name}.crt", Path(folder) / f"{name}.key"
    options = [
        "-newkey",
        *kind.split(),
        "-nodes",
        "-subj",
        f"/CN={name}",
        "-out",
        certificate,
        "-keyout",
        key,
    ]
    if issuer:
        options += ["-CA", issuer[0], "-CAkey", issuer[1], "-addext", "basicConstraints=CA:FALSE"]
        options += ["-addext", f"subjectAltName={host}"]
    execute("openssl", "req", "-x509", *options)
    return certificate, key


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        self.url = urllib.parse.urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers))
        self.server.answer(self)

    do_CONNECT = do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def reply(self, status, body=b"", headers=None):
        """What is not bytes is sent as JSON. A body shorter than its Content-Length ends the connection."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Length": len(body)} | (headers or {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
            self.close_connection = int(headers["Content-Length"]) != len(body)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Calls `answer` with a Handler for each request, and keeps (method, path, headers) in `requests`."""

    def __init__(self, answer, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Registry:
    """`auth` is None, "basic" or "token". With `tls`, the authority's certificate is at `ca_file`.

    The token server lets anybody pull from the repositories under public/, and USER do anything.
    """

    def __init__(self, folder, auth=None, tls=False):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.token_server = self.ca_file = self.certificate = None
        self.tokens = []
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "store")}},
            "http": {"addr": "127.0.0.1:0"},
        }
        if tls:
            authority = make_certificate(self.folder, "authority")
            self.ca_file = authority[0]
            self.certificate = make_certificate(self.folder, "server", issuer=authority)
            config["http"]["tls"] = {"certificate": str(self.certificate[0]), "key": str(self.certificate[1])}
        if auth:
            config["auth"] = {"basic": self._basic_auth, "token": self._token_auth}[auth]()
        (self.folder / "config.yml").write_text(json.dumps(config))
        self._log = self.folder / "log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                ["docker-registry", "serve", self.folder / "config.yml"],
                stdout=log,
                stderr=log,
                env={"PATH": os.environ["PATH"]},
            )
        self.host = self._wait_for_address()
        self.flags = ["--ca-file", self.ca_file] if tls else ["--plain-http"]  # for mlpack and for oras

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        if self.token_server:
            self.token_server.__exit__()

    def login(self):
        """Docker's config.json after `docker login`."""
        return {"auths": {self.host: {"auth": BASIC}}}

    def get(self, path):
        """The bytes at /v2/PATH of a registry without TLS or tokens."""
        headers = {"Accept": MANIFEST_TYPE, "Authorization": f"Basic {BASIC}"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(f"http://{self.host}/v2/{path}", headers=headers)) as answer:
            return answer.read()

    def log(self):
        """What it has written so far, with a line for each request."""
        return self._log.read_text()

    def blob_path(self, digest):
        """Where the registry keeps a blob."""
        digits = digest.removeprefix("sha256:")
        return self.folder / "store/docker/registry/v2/blobs/sha256" / digits[:2] / digits / "data"

    def _wait_for_address(self):
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            if found := re.search(r'listening on (127\.0\.0\.1:\d+)[",]', self.log()):
                return found[1]
            time.sleep(0.02)
        self.__exit__()
        raise AssertionError(f"the registry did not start\n{self.log()}")

    def _basic_auth(self):
        execute("htpasswd", "-Bbc", "-C", 4, self.folder / "htpasswd", USER, PASSWORD)
        return {"htpasswd": {"realm": "test", "path": str(self.folder / "htpasswd")}}

    def _token_auth(self):
        self._signer = make_certificate(self.folder, "tokens", "rsa:2048")
        self.token_server = Server(self._grant, self.certificate)
        realm = f"{self.token_server.url}/token"
        bundle = str(self._signer[0])
        return {"token": {"realm": realm, "service": "models", "issuer": "tests", "rootcertbundle": bundle}}

    def _grant(self, request):
        fields = urllib.parse.parse_qs(request.body.decode() or request.url.query)
        given = request.headers["Authorization"] or fields.get("refresh_token")
        known = given in (f"Basic {BASIC}", [REFRESH_TOKEN])
        if given and not known:
            return request.reply(401, {"errors": [{"code": "UNAUTHORIZED", "message": "wrong password"}]})
        access = []
        for scope in " ".join(fields.get("scope", [])).split():
            kind, name, actions = scope.split(":")
            allowed = [a for a in actions.split(",") if known or (a == "pull" and name.startswith("public/"))]
            access.append({"type": kind, "name": name, "actions": allowed})
        now = int(time.time())
        claims = {"iss": "tests", "sub": USER, "aud": fields["service"][0], "jti": str(uuid.uuid4())}
        self.tokens.append(self._jwt(claims | {"nbf": now - 60, "exp": now + 900, "access": access}))
        return request.reply(200, {"access_token" if request.body else "token": self.tokens[-1]})

    def _jwt(self, claims):
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        certificate, key = self._signer
        header = {"typ": "JWT", "alg": "RS256", "x5c": ["".join(certificate.read_text().splitlines()[1:-1])]}
        signed = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
        command = ["openssl", "dgst", "-sha256", "-sign", key]
        signature = subprocess.run(command, input=signed, capture_output=True, check=True).stdout
        return (signed + b"." + encode(signature)).decode()
