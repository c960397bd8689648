"""`push` and `pull` against registries that fail, redirect and lie. Each is a server of the test's own."""

import contextlib
import os
import pty
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.parse

import pytest
from archives import members_of, write_members
from harness import MLPACK
from mock_registry import TOKEN, digest
from registry import BASIC, PASSWORD, REFRESH_TOKEN, client_environment


def is_download(request):
    return request.command == "GET" and "/blobs/" in request.path


def hang_up(request):
    request.close_connection = True


def at_first(faults, when=lambda request: True):
    """Gives each of the faults to one of the requests that `when` selects, and then lets them pass."""
    faults = list(faults)
    return lambda request: faults.pop(0)(request) if faults and when(request) else False


def with_password(fault=lambda request: False):
    def answer(request):
        if request.headers["Authorization"] == f"Basic {BASIC}":
            return fault(request)
        return request.reply(401, headers={"WWW-Authenticate": 'Basic realm="mock"'})

    return answer


def with_token(realm):
    def answer(request):
        if request.headers["Authorization"] == f"Bearer {TOKEN}":
            return False
        return request.reply(401, headers={"WWW-Authenticate": f'Bearer realm="{realm}",service="mock"'})

    return answer


def authorizations(server):
    assert server.requests
    return {headers["Authorization"] for _, _, headers in server.requests}


def test_retries_back_off_and_end(mock):
    mock.start(lambda request: request.reply(503, {"errors": [{"message": "busy\x1b[2J"}]}))
    message = mock.pull("--retries", 3, status=1)
    waits = [float(seconds) for seconds in re.findall(r"trying again in ([\d.]+) s", message)]
    assert len(waits) == 3 and waits[0] < waits[1] < waits[2]
    assert len(mock.registry.requests) == 4 and "gave up after 4 tries" in message
    assert "answered 503 (busy" in message and "\x1b" not in message


def test_retry_after_is_obeyed(mock):
    mock.start(at_first([lambda request: request.reply(429, headers={"Retry-After": 1})]))
    assert "trying again in 1.0 s" in mock.pull()


@pytest.mark.parametrize("status", [400, 403, 404, 405, 501])
def test_a_refusal_is_final(mock, status):
    mock.start(lambda request: request.reply(status, b"<html>"))
    assert f"answered {status}" in mock.pull("--missing-ok", status=1)
    assert [request[0] for request in mock.registry.requests] == ["GET", "POST"][: 1 + (status == 403)]


@pytest.mark.parametrize(("command", "steps"), [("push", 7), ("pull", 2)])
@pytest.mark.parametrize(
    "fault",
    [pytest.param(hang_up, marks=pytest.mark.full), lambda request: request.reply(502)],
    ids=["hang-up", "502"],
)
def test_any_one_request_may_fail(mock, command, steps, fault):
    for step in range(steps):
        mock.start(at_first([*[lambda request: False] * step, fault]))
        getattr(mock, command)()
        assert len(mock.registry.requests) > steps


def test_an_upload_whose_answer_is_lost_is_not_repeated(mock):
    def store_and_fail(request):
        mock.blobs[digest(request.body)] = request.body
        request.reply(504)

    mock.start(at_first([store_and_fail], lambda request: request.command == "PUT"))
    mock.push()
    assert (
        sum(mock.layer["digest"][7:] in path for method, path, _ in mock.registry.requests if method == "PUT")
        == 1
    )


def test_nobody_listens(mlpack, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        reference = f"127.0.0.1:{reserved.getsockname()[1]}/m"
        done = mlpack(
            "pull", reference, "--retries", 1, "--missing-ok", status=1, env=client_environment(tmp_path)
        )
    assert "no complete answer from https://127.0.0.1" in done.stderr and "after 2 tries" in done.stderr


def test_a_silent_registry(mock):
    over = threading.Event()
    mock.start(lambda request: over.wait(60) and None)
    assert "was silent for 1 s" in mock.pull("--timeout", 1, "--retries", 0, status=1)
    over.set()


@pytest.mark.parametrize("start", [1000, 600, None], ids=["range", "earlier-range", "range-ignored"])
def test_a_broken_download_goes_on(mock, start):
    size = len(mock.content)
    faults = [lambda request: request.reply(200, mock.content[:1000], {"Content-Length": size})]
    if start:
        span = {"Content-Range": f"bytes {start}-{size - 1}/{size}"}
        faults.append(lambda request: request.reply(206, mock.content[start:], span))
    mock.start(at_first(faults, is_download))
    mock.pull()
    assert [headers["Range"] for _, _, headers in mock.registry.requests] == [None, None, "bytes=1000-"]


def test_a_download_that_stays_broken(mock):
    head = {"Content-Length": len(mock.content)}
    mock.start(lambda request: is_download(request) and request.reply(200, mock.content[:1000], head))
    assert "gave up after 2 tries" in mock.pull("--retries", 1, status=1)

    later = {"Content-Range": "bytes 5-9/10"}
    mock.start(lambda request: is_download(request) and request.reply(206, b"12345", later))
    assert "another part of a blob" in mock.pull(status=1)


def test_an_altered_manifest(mock):
    wrong = digest(b"another")
    mock.start(lambda request: request.reply(200, mock.manifest(), {"Docker-Content-Digest": wrong}))
    assert f"the registry says {wrong}" in mock.pull(status=1)
    mock.start()
    mock.reference += f"@{wrong}"
    assert f"has the digest {digest(mock.manifest())}" in mock.pull(status=1)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"<html>", "is not valid JSON"),
        ({"schemaVersion": 2, "manifests": []}, "is an index"),
        ({"schemaVersion": 1, "fsLayers": []}, "config"),
        (b" " * (4 << 20) + b"1", "over 4194304 bytes"),
    ],
    ids=["html", "index", "schema-1", "too-large"],
)
def test_what_is_no_manifest(mock, body, words):
    mock.start(lambda request: request.reply(200, body))
    assert words in mock.pull(status=1)


def test_the_largest_manifest(mock):
    mock.start(at_first([lambda request: request.reply(200, mock.manifest().ljust(4 << 20))]))
    mock.pull()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"digest": "sha256:../../../other"}, "a SHA-256 one is expected"),
        ({"size": -1}, "the size -1"),
        ({"size": 0}, "has the digest"),
        ({"size": 1 << 60}, "ends after"),
    ],
)
def test_a_wrong_descriptor(mock, change, words):
    mock.layer |= change
    mock.start()
    assert words in mock.pull(status=1)


@pytest.mark.parametrize("name", ["../escaped", "/escaped"])
def test_a_layer_with_a_member_outside_its_folder(mock, name):
    content = write_members(mock.mlpack.folder / "bad", [*members_of(mock.package), (name, b"")]).read_bytes()
    mock.layer |= {"digest": digest(content), "size": len(content)}
    mock.blobs[digest(content)] = content
    mock.start()
    assert "outside its folder" in mock.pull(status=1)


def test_a_layers_name_is_never_a_path(mock):
    mock.layer["annotations"] = {"org.opencontainers.image.title": "../escaped.mlpk"}
    mock.start()
    subprocess.run(
        [MLPACK, "pull", mock.reference, *mock.flags], cwd=mock.output.parent, env=mock.env, check=True
    )
    assert [
        path.relative_to(mock.mlpack.folder).as_posix() for path in mock.mlpack.folder.rglob("*.mlpk")
    ] == ["out/m.mlpk"]


def redirecting(to, when, status=307):
    return lambda request: when(request) and request.reply(status, headers={"Location": to(request)})


@pytest.mark.parametrize("status", [302, 307])
def test_credentials_stay_behind_when_a_download_is_redirected(mock, status):
    storage = mock.server()
    mock.start(with_password(redirecting(lambda request: storage.url + request.path, is_download, status)))
    mock.pull()
    assert authorizations(storage) == {None}


def test_credentials_follow_within_the_registry(mock):
    moved = redirecting(
        lambda request: f"/moved{request.path}", lambda request: request.path.startswith("/v2")
    )
    mock.start(with_password(moved))
    mock.pull()
    mock.push()


def test_another_host_gets_no_credentials_by_asking(mock):
    tokens = mock.server(lambda request: request.reply(200, {"token": TOKEN}))
    for ask in (with_password(), with_token(tokens.url)):
        storage = mock.server(ask)
        mock.start(
            with_password(redirecting(lambda r, s=storage: f"{s.url}{r.path}?grant=signed", is_download))
        )
        message = mock.pull(status=1)
        assert f"{storage.url} answered 401" in message and "signed" not in message
        assert authorizations(storage) == {None} and not tokens.requests


@pytest.mark.parametrize("how", ["location", "redirect"])
def test_credentials_stay_behind_when_an_upload_goes_elsewhere(mock, how):
    storage = mock.server()
    fault = {
        "location": redirecting(
            lambda _: f"{storage.url}/uploads/1?state=a%2Bb", lambda r: r.command == "POST", 202
        ),
        "redirect": redirecting(
            lambda r: storage.url + r.path, lambda r: r.command == "PUT" and "blobs" in r.path
        ),
    }
    mock.start(with_password(fault[how]))
    mock.push()
    assert authorizations(storage) == {None}


def test_credentials_stay_behind_when_the_token_server_redirects(mock):
    elsewhere = mock.server(lambda request: request.reply(200, {"token": TOKEN}))
    tokens = mock.server(redirecting(lambda _: elsewhere.url, lambda _: True))
    mock.start(with_token(tokens.url), login={"identitytoken": REFRESH_TOKEN})
    assert "credentials do not follow" in mock.pull(status=1)
    assert not elsewhere.requests

    mock.start(with_token(tokens.url))
    mock.pull()
    assert f"Basic {BASIC}" in authorizations(tokens) and authorizations(elsewhere) == {None}


def test_tls_is_never_left(mock):
    plain, certificate = mock.server(), mock.certificate()
    for fault in (redirecting(lambda request: plain.url + request.path, is_download), with_token(plain.url)):
        mock.start(fault, certificate)
        assert "which has no TLS" in mock.pull(status=1)
    assert not plain.requests


def test_a_certificate_for_another_host(mock):
    mock.start(certificate=mock.certificate("DNS:registry.example"))
    assert "is not trusted" in mock.pull(status=1)
    assert not mock.registry.requests


def test_bad_redirects(mock):
    for location, words in [
        ("again", "more than 10 times"),
        (mock.package.as_uri(), "not an HTTP or HTTPS URL"),
        ("", "not a valid URL"),
    ]:
        mock.start(redirecting(lambda _, location=location: location, lambda _: True))
        assert words in mock.pull(status=1)


def test_challenges(mock):
    tokens = mock.server(lambda request: request.reply(200, {"token": "", "access_token": TOKEN}))
    header = (
        f'Basic realm="a, \\"b\\"", BEARER Service = "x y", realm="{tokens.url}/t?tenant=1",'
        'scope="repository:m:pull repository:base:pull,push"'
    )
    mock.start(at_first([lambda request: request.reply(401, headers={"WWW-Authenticate": header})]))
    mock.pull()
    assert urllib.parse.parse_qs(urllib.parse.urlsplit(tokens.requests[0][1]).query) == {
        "tenant": ["1"],
        "service": ["x y"],
        "scope": ["repository:m:pull", "repository:base:pull,push"],
    }
    assert authorizations(mock.registry) == {None, f"Bearer {TOKEN}"}


def test_a_token_that_expires_is_renewed(mock):
    tokens = mock.server(lambda request: request.reply(200, {"token": f"{TOKEN}{len(tokens.requests)}"}))
    used = {None}

    def once_each(request):
        if request.headers["Authorization"] in used:
            return request.reply(401, headers={"WWW-Authenticate": f"Bearer realm={tokens.url}"})
        used.add(request.headers["Authorization"])
        return False

    mock.start(once_each)
    mock.push()
    assert len(tokens.requests) == 7


@pytest.mark.parametrize("body", [f'{{"token": "{TOKEN}'.encode(), {"token": f"{TOKEN}\r\nMore: header"}, {}])
def test_a_bad_token_is_neither_sent_nor_shown(mock, body):
    mock.start(with_token(mock.server(lambda request: request.reply(200, body)).url))
    assert "the token server" in mock.pull(status=1)
    assert authorizations(mock.registry) == {None}


def test_secrets_that_a_registry_repeats_are_not_shown(mock):
    def repeat(request):
        request.reply(
            403, {"errors": [{"message": f"denied for {request.headers['Authorization']} = {PASSWORD}."}]}
        )

    mock.start(with_password(repeat))
    assert re.search(r"denied for Basic \*+ = \*+\.", mock.pull(status=1))


def test_loopback_is_reached_without_a_proxy(mock):
    proxy = mock.server()
    mock.start()
    mock.env["http_proxy"] = proxy.url
    mock.pull()
    assert not proxy.requests


def test_a_proxy_cannot_speak_for_the_registry(mock):
    certificate = mock.certificate()
    tokens = mock.server(lambda request: request.reply(200, {"token": TOKEN}), certificate)
    proxy = mock.server(with_token(tokens.url))
    mock.start(certificate=certificate)
    # libcurl takes this name for loopback too, but uses the proxy for it.
    mock.reference = mock.reference.replace("127.0.0.1", "registry.localhost")
    mock.env["https_proxy"] = proxy.url
    mock.pull("--retries", 0, status=1)
    assert [method for method, _, _ in proxy.requests] == ["CONNECT"] and not tokens.requests


def start_slow_pull(mock, over, **options):
    """A pull whose layer trickles in until `over` is set."""
    began = threading.Event()

    def trickle(request):
        request.send_response(200)
        request.send_header("Content-Length", len(mock.content))
        request.end_headers()
        sent = 0
        with contextlib.suppress(ConnectionError):
            while not over.wait(0.05) and sent < 2000:
                sent += request.wfile.write(mock.content[sent : sent + 1])
                began.set()
            request.wfile.write(mock.content[sent:])

    mock.start(at_first([trickle], is_download))
    process = subprocess.Popen(
        [MLPACK, "pull", mock.reference, "-o", mock.output, *mock.flags], env=mock.env, **options
    )
    assert began.wait(120)
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_pull_keeps_the_old_file(mock, number):
    mock.output.write_text("old")
    over = threading.Event()
    process = start_slow_pull(mock, over)
    process.send_signal(number)
    assert process.wait() == -number
    over.set()
    assert [path.read_text() for path in mock.output.parent.iterdir()] == ["old"]


def test_progress_on_a_terminal(mock):
    over, (ours, theirs) = threading.Event(), pty.openpty()
    process = start_slow_pull(mock, over, stderr=theirs)
    os.close(theirs)
    time.sleep(0.5)  # a short command shows nothing
    over.set()
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)
    assert process.wait() == 0
    assert re.search(rb"received [\d.]+ \w+ of [\d.]+ KiB", shown)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("digits:1", "names no registry"),
        ("https://HOST/digits", "leave out https://"),
        (f"user:{PASSWORD}@HOST/digits", "cannot hold a user or a password"),
        ("HOST/Digits", "is not a repository's name"),
        ("HOST/a/../b", "is not a repository's name"),
        ("HOST/a?b", "is not a repository's name"),
        ("HOST/", "is not a repository's name"),
        ("HOST/digits:", "is not a tag"),
        ("HOST/digits:1+2", "is not a tag"),
        ("HOST/digits:" + "t" * 129, "is not a tag"),
        ("HOST/digits@sha256:12", "a digest is sha256:"),
        ("HOST/" + "a" * 255, "may have 255 characters"),
        ("HOSTx/digits", "is not a host"),
    ],
)
def test_wrong_references(mock, reference, words):
    mock.start()
    assert words in mock.run("pull", reference.replace("HOST", mock.registry.host), status=2)
    assert not mock.registry.requests


def test_the_widest_references(mock):
    mock.start()
    for reference in ("a__b/c--d.e_f:_V1.0-rc", "a:" + "t" * 128, "a" * (254 - len(mock.registry.host))):
        mock.reference = f"{mock.registry.host}/{reference}"
        mock.pull()
