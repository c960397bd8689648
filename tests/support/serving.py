"""Starts `mlpack serve` on a free port of the loopback address, and speaks to it."""

import contextlib
import http.client
import json
import re
import selectors
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tritonclient.http as triton
from harness import BUILD, MLPACK
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

RUNTIME = BUILD / "bin/mlpack-runtime"
PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def triton_inputs(arrays, binary=True):
    return [
        triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array, binary
        )
        for name, array in arrays.items()
    ]


def array_of(result, name):
    """tritonclient makes every empty binary output a float64, whatever the response says."""
    array = result.as_numpy(name)
    return array if array.size else array.astype(triton_to_np_dtype(result.get_output(name)["datatype"]))


def json_request(arrays, **fields):
    inputs = [
        {"name": name, "datatype": np_to_triton_dtype(a.dtype), "shape": a.shape, "data": a.ravel().tolist()}
        for name, a in arrays.items()
    ]
    return {"inputs": inputs, **fields}


def http_request(model, arrays, binary=True, **options):
    """The bytes of an inference request, whose body tritonclient writes."""
    body, json_length = triton.InferenceServerClient.generate_request_body(
        triton_inputs(arrays, binary), **options
    )
    body = body.encode() if isinstance(body, str) else body
    head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    if json_length:
        head += f"Inference-Header-Content-Length: {json_length}\r\n"
    return f"{head}\r\n".encode() + body


def read_response(connection):
    """A response from a plain socket, with its bytes as `body`."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.body = response.read()
    return response


def triton_result(body, json_length):
    return triton.InferResult.from_response_body(body, header_length=json_length and int(json_length))


class Server:
    """A running server. Leaving the `with` stops it by SIGTERM, after which it must exit with 0."""

    def __init__(self, *arguments, program=(MLPACK, "serve")):
        command = [str(word) for word in (*program, *arguments, "--port", 0)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.banner = self.process.stdout.readline()
        found = re.match(r"serving on http://127\.0\.0\.1:(\d+)", self.banner)
        if not found:
            self.process.kill()
        assert found, self.banner + self.process.communicate()[1]
        self.port = int(found[1])
        self.stopped = False

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure and not self.stopped:
                self.process.terminate()
                assert self.process.wait(PATIENCE) == 0, self.process.stderr.read()
        finally:
            self.process.kill()
            self.process.communicate()

    def stop(self):
        """Sends SIGTERM, and waits until the server has taken note of it."""
        self.stopped = True
        self.process.terminate()
        assert "stopping" in self.process.stderr.readline()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def client(self):
        return triton.InferenceServerClient(f"127.0.0.1:{self.port}", network_timeout=PATIENCE)

    def infer(self, model, arrays, binary=True, **options):
        """All outputs by name, through tritonclient. Without `binary`, both directions are JSON."""
        with self.client() as client:
            names = [output["name"] for output in client.get_model_metadata(model)["outputs"]]
            wanted = None if binary else [triton.InferRequestedOutput(name, False) for name in names]
            result = client.infer(model, triton_inputs(arrays, binary), outputs=wanted, **options)
        return {name: array_of(result, name) for name in names}

    def ask(self, path, body=None, headers=None, method=None):
        """The status, and the JSON or text that came with it."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as link:
            body = json.dumps(body) if isinstance(body, dict) else body
            link.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            response = link.getresponse()
            text = response.read().decode()
            is_json = text and response.getheader("Content-Type") == "application/json"
            return response.status, json.loads(text) if is_json else text

    def metric(self, name, **labels):
        """As Prometheus's own parser reads it."""
        families = text_string_to_metric_families(self.ask("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        (value,) = [sample.value for sample in samples if (sample.name, sample.labels) == (name, labels)]
        return value

    def resident_bytes(self):
        return 1024 * int(re.search(r"^Rss: +(\d+)", self._proc("smaps_rollup"), re.MULTILINE)[1])

    def _proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}").read_text()


@dataclass
class Load:
    seconds: float = 0
    latencies: list = field(default_factory=list)
    responses: set = field(default_factory=set)  # each distinct pair of a request's position and its response
    closed: int = 0  # clients that stopped early, because a response said "Connection: close"

    def results(self):
        """Pairs of a request's position and tritonclient's reading of the response, which must be a 200."""
        for position, response in self.responses:
            head, _, body = response.partition(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200 "), response
            json_length = re.search(rb"Inference-Header-Content-Length: (\d+)", head)
            yield position, triton_result(body, json_length and json_length[1])


def run_load(server, requests, clients, each, midway=None):
    """Each client keeps one connection, and sends `each` of the requests, one after the answer to the last.

    One thread and plain sockets leave the processors to the server. A connection that ends without an answer
    fails. `midway` is called when half of the answers have come.
    """
    load = Load()
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        sent, started, received = [0] * clients, [0.0] * clients, [b""] * clients

        def position(client):
            return (client * 7 + sent[client]) % len(requests)

        def send(connection, client):
            started[client], received[client] = time.perf_counter(), b""
            connection.sendall(requests[position(client)])

        begun = time.perf_counter()
        for client in range(clients):
            connection = stack.enter_context(server.connect())
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(connection, selectors.EVENT_READ, client)
            send(connection, client)
        while selector.get_map():
            events = selector.select(PATIENCE)
            assert events, "a request got no answer"
            for (connection, _, _, client), _ in events:
                piece = connection.recv(1 << 16)
                assert piece, "a connection ended without an answer"
                response = received[client] = received[client] + piece
                head, parted, body = response.partition(b"\r\n\r\n")
                if not parted or len(body) < int(re.search(rb"\nContent-Length: (\d+)", head)[1]):
                    continue
                load.latencies.append(time.perf_counter() - started[client])
                load.responses.add((position(client), response))
                if midway and len(load.latencies) == clients * each // 2:
                    midway()
                sent[client] += 1
                closed = b"Connection: close" in head
                load.closed += closed
                if closed or sent[client] == each:
                    selector.unregister(connection)
                    connection.close()
                else:
                    send(connection, client)
        load.seconds = time.perf_counter() - begun
    return load


def seeded(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)
