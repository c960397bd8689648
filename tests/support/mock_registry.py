"""A registry in memory, whose answers a test can replace."""

import hashlib
import json
import urllib.parse

from registry import BASIC, PASSWORD, REFRESH_TOKEN, Server, client_environment, make_certificate

TOKEN = "granted.token.0123456789"


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Mock:
    """A registry in memory that holds the package as m:1, and the commands to run on it."""

    def __init__(self, mlpack, package, servers):
        self.mlpack, self.package, self.servers = mlpack, package, servers
        self.content = package.read_bytes()
        self.layer = {
            "mediaType": "application/octet-stream",
            "digest": digest(self.content),
            "size": len(self.content),
        }
        self.blobs = {self.layer["digest"]: self.content}
        self.output = mlpack.folder / "out/pulled.mlpk"
        self.output.parent.mkdir()

    def manifest(self):
        return json.dumps({"schemaVersion": 2, "config": self.layer, "layers": [self.layer]}).encode()

    def behave(self, request):
        kind, name = request.url.path.split("/")[-2:]
        if request.command == "POST":
            request.reply(202, headers={"Location": "here?state=a%2Bb"})
        elif request.command == "PUT" and kind == "uploads":
            fields = urllib.parse.parse_qs(request.url.query)
            self.blobs[digest(request.body)] = request.body
            request.reply(201 if fields == {"state": ["a+b"], "digest": [digest(request.body)]} else 400)
        elif kind == "manifests":
            request.reply(*((201,) if request.command == "PUT" else (200, self.manifest())))
        else:
            request.reply(*((200, self.blobs[name]) if name in self.blobs else (404,)))

    def server(self, fault=lambda request: False, certificate=None):
        """Starts a server. A request for which `fault` gives False gets the right answer."""

        def answer(request):
            if fault(request) is False:
                self.behave(request)

        return self.servers.enter_context(Server(answer, certificate))

    def start(self, fault=lambda request: False, certificate=None, login=None):
        self.registry = self.server(fault, certificate)
        config = {"auths": {self.registry.host: login or {"auth": BASIC}}}
        self.env = client_environment(self.mlpack.folder / "docker", config)
        self.flags = ["--ca-file", self.mlpack.folder / "authority.crt"] if certificate else ["--plain-http"]
        self.reference = f"{self.registry.host}/m:1"

    def certificate(self, host="IP:127.0.0.1"):
        authority = make_certificate(self.mlpack.folder, "authority")
        return make_certificate(self.mlpack.folder, "server", issuer=authority, host=host)

    def run(self, *arguments, **options):
        message = self.mlpack(*arguments, *self.flags, env=self.env, **options).stderr
        assert not any(secret in message for secret in (PASSWORD, BASIC, REFRESH_TOKEN, TOKEN)), message
        return message

    def pull(self, *flags, status=0):
        message = self.run("pull", self.reference, "-o", self.output, *flags, status=status)
        assert [path.read_bytes() for path in self.output.parent.iterdir()] == [self.content] * (status == 0)
        return message

    def push(self, *flags, status=0):
        self.blobs.clear()
        message = self.run("push", self.package, self.reference, *flags, status=status)
        assert status != 0 or self.content in self.blobs.values()
        return message
