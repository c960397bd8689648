"""Requests a second and latency of `mlpack serve` under many clients, beside a Python server in the same run.

The model has float32 inputs of fixed shapes. Every answer is held against ONNX Runtime's.
"""

import argparse
import json
import socket
import sys
import tempfile
from pathlib import Path

import numpy as np
from aiohttp import web
from harness import DIGITS, Mlpack, assert_agree, onnx_session
from serving import RUNTIME, Server, http_request, run_load, seeded
from tritonclient.http import InferRequestedOutput
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

JSON_LENGTH = "Inference-Header-Content-Length"
CASES = 64


def serve_peer(model):
    """Only what the benchmark sends, with no checks: the least that a server over ONNX Runtime does."""
    session = onnx_session(model)
    names = [output.name for output in session.get_outputs()]

    async def infer(request):
        body = await request.read()
        at = int(request.headers.get(JSON_LENGTH, len(body)))
        inputs = {}
        for one in json.loads(body[:at])["inputs"]:
            dtype = triton_to_np_dtype(one["datatype"])
            if "data" in one:
                array = np.array(one["data"], dtype)
            else:
                start, at = at, at + one["parameters"]["binary_data_size"]
                array = np.frombuffer(body[start:at], dtype)
            inputs[one["name"]] = array.reshape(one["shape"])
        arrays = session.run(names, inputs)
        outputs = [
            {"name": name, "datatype": np_to_triton_dtype(array.dtype), "shape": array.shape}
            for name, array in zip(names, arrays, strict=True)
        ]
        binary = JSON_LENGTH in request.headers
        for output, array in zip(outputs, arrays, strict=True):
            output |= (
                {"parameters": {"binary_data_size": array.nbytes}} if binary else {"data": array.tolist()}
            )
        text = json.dumps({"outputs": outputs}).encode()
        if not binary:
            return web.Response(body=text)
        return web.Response(
            body=text + b"".join(map(np.ndarray.tobytes, arrays)), headers={JSON_LENGTH: str(len(text))}
        )

    application = web.Application(client_max_size=64 << 20)
    application.router.add_post("/v2/models/model/infer", infer)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"serving on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(application, sock=listener, print=None, access_log=None)


def measure(server, requests, expected, arguments):
    run_load(server, requests, arguments.clients, max(arguments.each // 10, 1))
    before = server.resident_bytes()
    load = run_load(server, requests, arguments.clients, arguments.each)
    growth = server.resident_bytes() - before
    assert len(load.latencies) == arguments.clients * arguments.each
    for position, result in load.results():
        assert_agree({name: result.as_numpy(name) for name in expected[position]}, expected[position])
    median, p99 = np.percentile(load.latencies, [50, 99]) * 1000
    return len(load.latencies) / load.seconds, median, p99, before, growth


def main():
    parser = argparse.ArgumentParser("scripts/bench serve_load", description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, default=DIGITS / "digits.onnx")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--each", type=int, default=1500, help="requests from each client")
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--port", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    model = arguments.model.resolve()
    if arguments.peer:
        serve_peer(model)
        return

    session = onnx_session(model)
    names = [output.name for output in session.get_outputs()]
    cases = [{one.name: seeded(*one.shape, seed=i) for one in session.get_inputs()} for i in range(CASES)]
    expected = [dict(zip(names, session.run(names, inputs), strict=True)) for inputs in cases]
    print(
        f"{model.name}: {arguments.clients} clients, {arguments.clients * arguments.each:,} requests a row\n"
    )
    print("| server | tensors | requests/s | over peer | median ms | p99 ms | memory MB | growth KB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        package = Mlpack(folder).build(model, name="model")
        programs = {
            "mlpack": (RUNTIME, "serve", package),
            "peer": (sys.executable, __file__, model, "--peer"),
        }
        for tensors in ("binary", "JSON"):
            binary = tensors == "binary"
            wanted = [InferRequestedOutput(name, binary) for name in names]
            requests = [http_request("model", inputs, binary, outputs=wanted) for inputs in cases]
            rows = {}
            for name, program in programs.items():
                with Server(program=program) as server:
                    rows[name] = measure(server, requests, expected, arguments)
            for name, (rate, median, p99, memory, growth) in rows.items():
                print(
                    f"| {name} | {tensors} | {rate:,.0f} | {rate / rows['peer'][0]:.2f} | {median:.2f} "
                    f"| {p99:.2f} | {memory / 1e6:.1f} | {growth / 1e3:.0f} |"
                )


if __name__ == "__main__":
    main()
