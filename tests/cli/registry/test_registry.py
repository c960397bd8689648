"""`push` and `pull` against a real registry, with oras as the other client."""

import base64
import hashlib
import json
import os
import re
import resource
import shutil

import pytest
from archives import members_of, rebuilt, write_members
from harness import BUILD, HOST_TARGET, MLPACK, execute
from registry import BASIC, PASSWORD, REFRESH_TOKEN, USER, Registry, client_environment
from signing import make_keys, signed_copy
from tools import conda_program


def started(**options):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        with Registry(tmp_path_factory.mktemp("registry"), **options) as registry:
            yield registry

    return fixture


open_registry = started()
basic_registry = started(auth="basic")
token_registry = started(auth="token", tls=True)


class Client:
    """mlpack and oras in one folder, on a repository of the test's own. No output may hold a secret."""

    def __init__(self, mlpack, registry, config=None):
        self.mlpack, self.registry = mlpack, registry
        self.repository = "models/t" + hashlib.sha256(bytes(mlpack.folder)).hexdigest()[:12]
        self.name = f"{registry.host}/{self.repository}"
        self.configure(config)

    def configure(self, config):
        self.env = client_environment(self.mlpack.folder / "docker", config)
        self.env["PATH"] = f"{self.mlpack.folder}{os.pathsep}{self.env['PATH']}"

    def __call__(self, *arguments, flags=None, **options):
        done = self.mlpack(
            *arguments, *(self.registry.flags if flags is None else flags), env=self.env, **options
        )
        for secret in (PASSWORD, BASIC, REFRESH_TOKEN, *self.registry.tokens):
            assert secret not in done.stdout + done.stderr
        return done

    def oras(self, *arguments):
        oras = conda_program("oras")
        return execute(oras, *arguments, *self.registry.flags, cwd=self.mlpack.folder, env=self.env).stdout

    def pulled(self, reference, *flags):
        self("pull", reference, "-o", "pulled.mlpk", *flags)
        return (self.mlpack.folder / "pulled.mlpk").read_bytes()

    def round_trip(self, package):
        self("push", package, f"{self.name}:1")
        assert self.pulled(f"{self.name}:1") == package.read_bytes()

    def refusal(self, reference, *flags):
        """The message of a pull that fails, and that leaves the folder as it was."""
        (self.mlpack.folder / "kept.mlpk").write_text("old")
        before = sorted(self.mlpack.folder.iterdir())
        message = self("pull", reference, "-o", "kept.mlpk", *flags, status=1).stderr
        assert sorted(self.mlpack.folder.iterdir()) == before
        assert (self.mlpack.folder / "kept.mlpk").read_text() == "old"
        return message

    def add_helper(self, name, script):
        path = self.mlpack.folder / f"docker-credential-{name}"
        path.write_text(
            f'#!/bin/sh\n[ "$1" = get ] && [ "$(cat)" = {self.registry.host} ] || exit 9\n{script}\n'
        )
        path.chmod(0o755)


@pytest.fixture
def client(mlpack, open_registry):
    return Client(mlpack, open_registry)


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def test_the_artifact_is_a_modelpack(client, digits):
    facts = {"version": "1.2", "description": "Reads digits", "license": "MIT"}
    package = rebuilt(
        digits, client.mlpack.folder / "any name.mlpk", lambda manifest, _: manifest.update(facts)
    )
    printed = client("push", package, f"{client.name}:1").stdout
    stored = client.registry.get(f"{client.repository}/manifests/1")
    assert printed == f"{client.name}@{digest(stored)}\n"

    manifest, content = json.loads(stored), package.read_bytes()
    assert manifest["artifactType"] == "application/vnd.cncf.model.manifest.v1+json"
    assert manifest["annotations"]["mlpack-aot.targets"] == HOST_TARGET
    assert manifest["layers"] == [
        {
            "mediaType": "application/vnd.cncf.model.weight.v1.raw",
            "digest": digest(content),
            "size": len(content),
            "annotations": dict.fromkeys(
                ["org.cncf.model.filepath", "org.opencontainers.image.title"], "digits.mlpk"
            ),
        }
    ]
    assert manifest["config"]["mediaType"] == "application/vnd.cncf.model.config.v1+json"
    assert json.loads(client.registry.get(f"{client.repository}/blobs/{manifest['config']['digest']}")) == {
        "descriptor": {
            "name": "digits",
            "version": "1.2",
            "description": "Reads digits",
            "licenses": ["MIT"],
        },
        "config": {"format": "mlpk"},
        "modelfs": {"type": "layers", "diffIds": [digest(content)]},
    }


def test_tags_and_digests(client, digits):
    second = rebuilt(
        digits, client.mlpack.folder / "second.mlpk", lambda manifest, _: manifest.update(version="2")
    )
    first = client("push", digits, client.name).stdout.strip()
    assert client.pulled(f"{client.name}:latest") == digits.read_bytes()
    client("push", second, f"oci://{client.name}")
    assert client.pulled(client.name) == second.read_bytes()
    assert client.pulled(first) == client.pulled(first.replace("@", ":latest@")) == digits.read_bytes()

    assert client("push", digits, first).stdout.strip() == first
    assert "the reference has another" in client("push", second, first, status=1).stderr
    assert first in client("pull", first).stderr
    assert (
        client.mlpack.folder / f"{client.repository.split('/')[1]}.mlpk"
    ).read_bytes() == digits.read_bytes()


def test_blobs_that_are_there_are_skipped(client, digits):
    def uploads():
        return len(re.findall(f'"(?:POST|PUT) /v2/{client.repository}/blobs/', client.registry.log()))

    first = client("push", digits, f"{client.name}:1")
    assert uploads() == 4 and "already" not in first.stderr
    second = client("push", digits, f"{client.name}:2")
    assert uploads() == 4 and "already" in second.stderr
    assert second.stdout == first.stdout


def test_what_does_not_exist(client, digits):
    assert "does not exist" in client.refusal(f"{client.name}:1")
    client("push", digits, f"{client.name}:1")
    for reference in (f"{client.name}:2", f"{client.name}@{digest(b'')}", f"{client.name}/other"):
        assert "does not exist" in client.refusal(reference)
        client("pull", reference, "-o", "none.mlpk", "--missing-ok")
        assert not (client.mlpack.folder / "none.mlpk").exists()


@pytest.mark.parametrize("which", ["open_registry", "basic_registry", "token_registry"])
def test_oras_both_ways(mlpack, digits, request, which):
    registry = request.getfixturevalue(which)
    client = Client(mlpack, registry, registry.login())
    client("push", digits, f"{client.name}:ours")
    client.oras("pull", f"{client.name}:ours")
    assert (mlpack.folder / "digits.mlpk").read_bytes() == digits.read_bytes()

    (mlpack.folder / "README.md").write_text("Digits")
    client.oras("push", f"{client.name}:theirs", "README.md", "digits.mlpk")
    assert client.pulled(f"{client.name}:theirs") == digits.read_bytes()


def test_other_artifacts(client, digits):
    folder = client.mlpack.folder
    shutil.copy(digits, folder / "a.mlpk")
    rebuilt(digits, folder / "b.mlpk", lambda manifest, _: manifest.update(version="2"))
    (folder / "text").write_text("no package")
    (folder / "config").write_text("{}")
    (folder / "tree").mkdir()
    for arguments, words in [
        (["text"], "is not a package"),
        (["text", "config"], "none of its 2 layers"),
        (["tree"], "holds no .mlpk file"),
        (["text", "--config", "config:application/vnd.oci.image.config.v1+json"], "is a container image"),
        (["a.mlpk", "b.mlpk"], "a.mlpk, b.mlpk"),
    ]:
        client.oras("push", f"{client.name}:latest", *arguments)
        assert words in client.refusal(client.name)
    client("pull", client.name, "-o", "tree/b.mlpk")
    assert (folder / "tree/b.mlpk").read_bytes() == (folder / "b.mlpk").read_bytes()


def test_damage_is_caught_at_both_ends(client, digits):
    members = dict(members_of(digits))
    members["include/digits.h"] = members["include/digits.h"].upper()
    damaged = write_members(client.mlpack.folder / "damaged.mlpk", members.items())
    assert "include/digits.h" in client("push", damaged, client.name, status=1).stderr
    assert "does not exist" in client.refusal(client.name)
    client.oras("push", f"{client.name}:latest", damaged.name)
    assert "include/digits.h" in client.refusal(client.name)


def test_a_blob_that_changed_in_the_registry(client, digits):
    package = rebuilt(digits, client.mlpack.folder / "own.mlpk", lambda m, _: m.update(version=client.name))
    client("push", package, client.name)
    content = package.read_bytes()
    stored = client.registry.blob_path(digest(content))
    # The last byte is the archive's padding, which only the layer's digest covers.
    stored.write_bytes(content[:-1] + b"x")
    assert f"but its manifest gives {digest(content)}" in client.refusal(client.name)
    stored.write_bytes(content[:-512])
    assert f"ends after {len(content) - 512} of its {len(content)} bytes" in client.refusal(client.name)
    stored.write_bytes(content + b"\0")
    assert f"more than the {len(content)} bytes" in client.refusal(client.name)


def test_keys(client, digits):
    private, public = make_keys(client.mlpack.folder)
    other = make_keys(client.mlpack.folder, "other")[1]
    signed = signed_copy(client.mlpack, digits, private)
    assert "is not signed" in client("push", digits, client.name, "--key", public, status=1).stderr
    client("push", digits, f"{client.name}:unsigned")
    client("push", signed, client.name, "--key", public)
    assert "is not signed" in client.refusal(f"{client.name}:unsigned", "--key", public)
    assert "signature does not match" in client.refusal(client.name, "--key", other)
    assert client.pulled(client.name, "--key", public) == signed.read_bytes()


@pytest.mark.parametrize("which", ["basic_registry", "token_registry"])
def test_missing_and_wrong_credentials(mlpack, digits, request, which):
    registry = request.getfixturevalue(which)
    client = Client(
        mlpack, registry, {"auths": {"127.0.0.1:1": {"auth": BASIC}, "127.0.0.1": {"auth": BASIC}}}
    )
    for message in (
        client("push", digits, client.name, status=1).stderr,
        client.refusal(client.name, "--missing-ok"),
    ):
        assert "answered 401" in message and f"docker login {registry.host}" in message

    wrong = base64.b64encode(f"{USER}:another word".encode()).decode()
    client.configure({"auths": {registry.host: {"auth": wrong}}})
    message = client("push", digits, client.name, status=1).stderr
    assert "answered 401" in message and "docker/config.json are valid" in message
    assert "another word" not in message and wrong not in message

    push = ["push", digits, client.name, "--username", USER, "--password-stdin"]
    assert "end in white space" in client(*push, input=PASSWORD + " \n", status=1).stderr
    client(*push, input=PASSWORD + "\r\n \r\n")


def test_forms_of_stored_credentials(mlpack, digits, basic_registry):
    client, host = Client(mlpack, basic_registry), basic_registry.host
    for key, login in [
        (host, {"username": USER, "password": PASSWORD}),
        (f"https://{host}/v1/", {"auth": BASIC.rstrip("="), "email": "a@example.com"}),
    ]:
        client.configure({"auths": {key: login}, "psFormat": "table"})
        client.round_trip(digits)

    (mlpack.folder / "docker/.docker").mkdir()
    (mlpack.folder / "docker/config.json").unlink()
    (mlpack.folder / "docker/.docker/config.json").write_text(json.dumps(basic_registry.login()), "utf-8-sig")
    del client.env["DOCKER_CONFIG"]  # HOME is that folder
    client.round_trip(digits)


def test_damaged_configuration_is_not_quoted(mlpack, basic_registry):
    client = Client(mlpack, basic_registry)
    (mlpack.folder / "docker/config.json").write_text(json.dumps(basic_registry.login())[:-4])
    assert "config.json is not valid JSON" in client.refusal(client.name)
    client.configure({"auths": {basic_registry.host: {"auth": PASSWORD}}})
    assert "is not USER:PASSWORD in Base64" in client.refusal(client.name)


def test_credential_helpers(mlpack, digits, basic_registry):
    client, host = Client(mlpack, basic_registry), basic_registry.host
    client.add_helper("good", f"echo '{json.dumps({'Username': USER, 'Secret': PASSWORD})}'")
    client.add_helper("empty", "echo 'credentials not found in native keychain'; exit 1")
    client.add_helper("broken", f"echo '{PASSWORD}'; echo '{PASSWORD}' >&2; exit 1")
    client.add_helper("garbled", f"""echo '{{"Secret": "{PASSWORD}'""")
    for config in [
        {"credsStore": "good", "auths": {host: {}}},
        {"credsStore": "broken", "credHelpers": {host: "good", "127.0.0.1:1": "broken"}},
        {"credsStore": "empty"} | basic_registry.login(),
    ]:
        client.configure(config)
        client.round_trip(digits)
    for helper, words in [
        ("empty", "docker-credential-empty has no credentials"),
        ("broken", "docker-credential-broken failed"),
        ("garbled", "did not print JSON"),
        ("absent", "cannot run docker-credential-absent"),
        ("../good", "without a folder"),
    ]:
        client.configure({"credsStore": helper})
        assert words in client.refusal(client.name)


def test_a_helper_is_not_asked_unless_the_registry_asks(client, digits):
    client.configure({"credsStore": "absent"})
    client.round_trip(digits)


def test_tokens(mlpack, digits, token_registry):
    client, host = Client(mlpack, token_registry, token_registry.login()), token_registry.host
    granted = len(token_registry.tokens)
    client("push", digits, client.name)
    assert len(token_registry.tokens) == granted + 1, "one token serves a whole push"
    client("push", digits, f"{host}/public/digits")

    client.add_helper("token", f"echo '{json.dumps({'Username': '<token>', 'Secret': REFRESH_TOKEN})}'")
    for config in [
        {"auths": {host: {"registrytoken": token_registry.tokens[granted]}}},
        {"auths": {host: {"identitytoken": REFRESH_TOKEN}}},
        {"credsStore": "token"},
    ]:
        client.configure(config)
        client.round_trip(digits)

    client.configure({})
    assert client.pulled(f"{host}/public/digits") == digits.read_bytes()
    assert "answered 401" in client("push", digits, f"{host}/public/digits", status=1).stderr


def test_tls(mlpack, digits, token_registry, open_registry):
    client = Client(mlpack, token_registry, token_registry.login())

    def message(reference, *flags):
        return client("push", digits, reference, flags=flags, status=1).stderr

    assert "is not trusted" in message(client.name)
    assert "is not trusted" in message(client.name, "--ca-file", token_registry.folder / "tokens.crt")
    assert "no certificate in PEM form" in message(
        client.name, "--ca-file", token_registry.folder / "server.key"
    )
    assert "leave out --plain-http" in message(client.name, "--plain-http")
    assert "give --plain-http" in message(f"{open_registry.host}/digits")
    client.env["SSL_CERT_FILE"] = str(token_registry.ca_file)
    client("push", digits, client.name, flags=[])


@pytest.mark.full
@pytest.mark.unsanitized
def test_a_package_need_not_fit_in_memory(client, digits):
    size = 64 << 20

    def enlarge(manifest, files):
        manifest["files"].append({"kind": "extra", "path": "extras/large"})
        files["extras/large"] = os.urandom(size)

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_DATA, (size * 3 // 4, size * 3 // 4))

    large = rebuilt(digits, client.mlpack.folder / "large.mlpk", enlarge)
    client("push", large, client.name, preexec_fn=lower_limit)
    client("pull", client.name, "-o", "pulled.mlpk", preexec_fn=lower_limit)
    assert (client.mlpack.folder / "pulled.mlpk").read_bytes() == large.read_bytes()


def test_pulling_into_a_pipe(client, digits):
    client("push", digits, client.name)
    script = f'"{MLPACK}" pull {client.name} --plain-http -o /dev/stdout | sha256sum'
    assert execute("sh", "-c", script, env=client.env).stdout.split()[0] == digest(digits.read_bytes())[7:]


@pytest.mark.parametrize("program", ["bin/mlpack-compiler", "bin/mlpack", "lib/libmlpk_loader.so"])
def test_libcurl_is_not_loaded_at_the_start(program):
    assert "libcurl" not in execute("ldd", BUILD / program).stdout
    assert (b"curl_easy_perform" in (BUILD / program).read_bytes()) == (program == "bin/mlpack-compiler")
