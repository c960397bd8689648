"""Docker Hub, GitLab and ModelPack's tools, as stand-ins on loopback that do what their documents say."""

import io
import json
import os
import tarfile

import pytest
from harness import execute
from mock_registry import digest
from registry import BASIC, PASSWORD, USER, client_environment

DENIED = {"errors": [{"code": "DENIED", "message": "requested access to the resource is denied"}]}


def needs_login(request):
    if request.headers.get("Authorization") == f"Basic {BASIC}":
        return False
    return request.reply(401, headers={"WWW-Authenticate": 'Basic realm="hub"'})


def through_proxy(mock, config):
    """The stand-in is the proxy, so no other host is reached."""
    mock.start(needs_login)
    mock.env = client_environment(mock.mlpack.folder / "docker", config) | {"http_proxy": mock.registry.url}


@pytest.mark.parametrize(
    ("reference", "path"),
    [("team/m:1", "team/m"), ("docker.io/team/m:1", "team/m"), ("index.docker.io/m:1", "library/m")],
)
def test_docker_hub_has_short_names_and_its_login_under_another(mock, reference, path):
    through_proxy(mock, {"auths": {"https://index.docker.io/v1/": {"auth": BASIC}}})
    mock.reference = reference
    assert f"docker.io/{path}@sha256:" in mock.pull()
    assert mock.registry.requests[0][1] == f"http://registry-1.docker.io/v2/{path}/manifests/1"


def test_a_helper_is_asked_by_the_name_that_docker_stores(mock):
    helper = mock.mlpack.folder / "docker-credential-test"
    answer = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\n[ \"$(cat)\" = https://index.docker.io/v1/ ] && echo '{answer}'\n")
    helper.chmod(0o755)
    through_proxy(mock, {"credsStore": "test"})
    mock.env["PATH"] = f"{helper.parent}:{os.environ['PATH']}"
    mock.reference = "team/m:1"
    mock.pull()


@pytest.mark.parametrize("detail", ["the quota is spent", {"reason": ["the quota is spent", PASSWORD]}])
def test_an_errors_detail_is_shown(mock, detail):
    errors = {"errors": [{"code": "DENIED", "message": "denied", "detail": detail}]}
    mock.start(lambda request: needs_login(request) is not False or request.reply(403, errors))
    assert "denied: the quota is spent" in mock.push(status=1)


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("may_push", [True, False])
def test_a_denied_repository_is_missing_only_for_who_may_push_there(mock, status, may_push):
    mock.start(lambda request: (request.command == "GET" or not may_push) and request.reply(status, DENIED))
    message = mock.run("pull", mock.reference, "-o", mock.output, "--missing-ok", status=0 if may_push else 1)
    assert ("does not exist" if may_push else "is denied") in message and not mock.output.exists()
    assert (mock.registry.requests[-2][0] == "DELETE") == may_push
    assert "is denied" in mock.pull(status=1)


def test_a_registry_with_a_list_of_types_gets_plain_ones(mock):
    stored = []

    def picky(request):
        if "/manifests/" not in request.path:
            return False
        if request.command == "GET":
            return request.reply(200, stored[-1])
        manifest = json.loads(request.body)
        types = [
            manifest.get("artifactType"),
            *(part["mediaType"] for part in [manifest["config"], *manifest["layers"]]),
        ]
        if unknown := [name for name in types if name and not name.startswith("application/vnd.oci.image.")]:
            error = {
                "code": "MANIFEST_INVALID",
                "message": "manifest invalid",
                "detail": f"unknown media type: {unknown[0]}",
            }
            return request.reply(400, {"errors": [error]})
        stored.append(request.body)
        return request.reply(201)

    mock.start(picky)
    assert "plain OCI types" in mock.push()
    assert digest(stored[0]) in mock.pull()


def hold_tar(mock, files, ending):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz" if ending == "+gzip" else "w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    layer = buffer.getvalue()
    if ending == "+zstd":
        (mock.mlpack.folder / "layer").write_bytes(layer)
        execute("zstd", "layer", cwd=mock.mlpack.folder)
        layer = (mock.mlpack.folder / "layer.zst").read_bytes()
    kind = f"application/vnd.cncf.model.weight.v1.tar{ending}"
    mock.layer = {"mediaType": kind, "digest": digest(layer), "size": len(layer)}
    mock.blobs[digest(layer)] = layer
    mock.start()


@pytest.mark.parametrize("ending", ["", "+gzip", "+zstd"])
def test_a_tar_layer_is_unpacked(mock, ending):
    hold_tar(mock, {"README": b"text", "other.mlpk": b"no", "../../pulled.mlpk": mock.content}, ending)
    mock.pull()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"model.gguf": b"x"}, "no .mlpk file"),
        ({"a.mlpk": b"", "b.mlpk": b""}, "2 packages"),
        ({"a.mlpk": bytes(50 << 20)}, "1000 times"),
    ],
    ids=["none", "two", "huge"],
)
def test_a_tar_layer_without_one_fit_package_is_refused(mock, files, words):
    hold_tar(mock, files, "+zstd")
    assert words in mock.pull(status=1)
