"""The limits of `mlpack serve`, its shutdown, and many clients at once."""

import contextlib
import gzip
import json
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import DIGITS, assert_agree, onnx_runtime, onnx_session
from served import (
    FOREVER,
    INFER,
    MODELS,
    SAMPLE,
    assert_is_the_sample,
    refusal,
)
from serving import (
    PATIENCE,
    Server,
    http_request,
    json_request,
    read_response,
    run_load,
    seeded,
    triton_inputs,
    wait_until,
)

# Limits


def test_it_listens_only_on_loopback_by_default(server):
    with open("/proc/net/tcp") as table:
        sockets = [line.split() for line in table][1:]
    listening = [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(f":{server.port:04X}")]
    assert [socket.inet_ntoa(struct.pack("<I", int(one[:8], 16))) for one in listening] == ["127.0.0.1"]


def test_both_sides_of_the_body_limit(digits):
    text = json.dumps(json_request(SAMPLE)).encode().ljust(4096)
    with Server(digits, "--max-body", "4K") as server:
        for send, headers in [
            (bytes, {}),
            (lambda body: iter([body[:4000], body[4000:]]), {}),
            (gzip.compress, {"Content-Encoding": "gzip"}),
        ]:
            assert server.ask(INFER, send(text), headers)[0] == 200
            assert "--max-body" in refusal(server, send(text + b" "), status=413, headers=headers)
        # A client that sends everything before it reads still gets the answer.
        assert "--max-body" in refusal(server, bytes(32 << 20), status=413)


def test_a_full_queue_refuses_and_health_still_answers(packages):
    with (
        Server(packages["spin"], "--workers", 1, "--max-queue", 2) as server,
        contextlib.ExitStack() as stack,
    ):
        for count in (1, 2, 3):
            stack.enter_context(server.connect()).sendall(http_request("spin", FOREVER))
            wait_until(lambda count=count: server.metric("mlpk_requests_in_flight") == count)
        wait_until(lambda: server.metric("mlpk_requests_running") == 1)
        with server.connect() as connection:
            for _ in range(2):
                connection.sendall(http_request("spin", FOREVER))
                response = read_response(connection)
                assert (response.status, response.getheader("Retry-After")) == (503, "1")
                assert b"--max-queue" in response.body
        assert server.ask("/v2/health/ready")[0] == 200
        assert server.metric("mlpk_requests_total", model="spin", code="503") == 2

        server.stop()
        server.process.terminate()
        assert server.process.wait(PATIENCE) == -signal.SIGTERM


def test_a_client_that_stalls_or_leaves_gives_up_its_place(digits):
    request = http_request("digits", SAMPLE)
    with Server(digits, "--workers", 1, "--max-queue", 0, "--timeout", 1) as server:
        with server.connect() as idle, server.connect() as stalled:
            stalled.sendall(request[:-1])
            assert (idle.recv(1), stalled.recv(1)) == (b"", b"")
        for sent in (request[:-1], request):
            with server.connect() as leaving:
                leaving.sendall(sent)
        wait_until(lambda: server.metric("mlpk_connections") == 1)
        assert server.metric("mlpk_requests_in_flight") == 0
        assert server.ask(INFER, json_request(SAMPLE))[0] == 200


def test_connections_over_the_limit_wait(digits):
    request = http_request("digits", SAMPLE)
    with (
        Server(digits, "--max-connections", 1) as server,
        server.connect() as first,
        server.connect() as second,
    ):
        second.sendall(request)
        first.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        assert b"\nmlpk_connections 1\n" in read_response(first).body
        first.close()
        assert_is_the_sample(read_response(second))


# Stopping


def is_refused(server):
    try:
        server.connect().close()
    except ConnectionError:
        return True
    return False


def test_sigterm_finishes_what_has_begun(digits):
    request = http_request("digits", SAMPLE)
    with Server(digits) as server, server.connect() as idle, server.connect() as begun:
        begun.sendall(request[:20])
        server.stop()
        wait_until(lambda: is_refused(server))
        assert idle.recv(1) == b""
        assert server.process.poll() is None
        begun.sendall(request[20:])
        response = read_response(begun)
        assert_is_the_sample(response)
        assert response.will_close
        begun.close()
        assert server.process.wait(PATIENCE) == 0


def test_a_drain_delay_serves_on_while_not_ready(digits):
    with Server(digits, "--drain-delay", 1000) as server:
        server.stop()
        with server.client() as client:
            assert client.is_server_live()
            assert not client.is_server_ready() and not client.is_model_ready("digits")
        assert_agree(server.infer("digits", SAMPLE), onnx_runtime(DIGITS / "digits.onnx", SAMPLE))


# Load


@pytest.fixture(scope="module")
def cases():
    """Requests with inputs of many sizes, and ONNX Runtime's outputs for them."""
    session = onnx_session(MODELS["dense"])
    inputs = [{"x": seeded(1 + i % 16, 8, seed=i), "bias": seeded(1 + i % 16, 3, seed=i)} for i in range(64)]
    return [(one, dict(zip(["y", "best"], session.run(None, one), strict=True))) for one in inputs]


def load_and_check(server, cases, each, **options):
    requests = [http_request("dense", one, i % 3 > 0, request_id=str(i)) for i, (one, _) in enumerate(cases)]
    load = run_load(server, requests, 64, each, **options)
    for position, result in load.results():
        assert result.get_response()["id"] == str(position)
        assert_agree({name: result.as_numpy(name) for name in ("y", "best")}, cases[position][1])
    return load


def test_64_tritonclients_at_once(server, cases):
    def work(first):
        with server.client() as client:
            for inputs, expected in (cases * 2)[first : first + 8]:
                result = client.infer("dense", triton_inputs(inputs))
                assert_agree({name: result.as_numpy(name) for name in expected}, expected)

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(work, range(64)))


@pytest.mark.unsanitized
def test_64_clients_lose_nothing_and_memory_is_flat(packages, cases):
    with Server(packages["many"], "--workers", 2) as server:
        load_and_check(server, cases, 30)
        before = server.resident_bytes()
        for _ in range(3):
            assert len(load_and_check(server, cases, 50).latencies) == 64 * 50
        # The smallest leak, one block of malloc's a request, would add 300 KB.
        assert server.resident_bytes() - before < 256 << 10
        assert server.metric("mlpk_requests_total", model="many.dense", code="200") == 64 * 180


def test_sigterm_under_load_loses_nothing(packages, cases):
    with Server(packages["many"], "--drain-delay", 3) as server:
        load = load_and_check(server, cases, 20, midway=server.stop)
        assert load.closed > 0
        assert server.process.wait(PATIENCE) == 0
