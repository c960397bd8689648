"""What Triton's documents add to the protocol, and listening on both kinds of address."""

import http.client
import json
import re
import socket
import subprocess

import numpy as np
import pytest
from harness import DIGITS, MLPACK, make_model, onnx_runtime
from served import QUICK, SAMPLE
from serving import Server


def raw(server, model, body):
    """The status, the JSON, and the bytes after it."""
    link = http.client.HTTPConnection("127.0.0.1", server.port)
    link.request("POST", f"/v2/models/{model}/infer", body, {"Inference-Header-Content-Length": 0})
    response = link.getresponse()
    content = response.read()
    link.close()
    length = int(response.getheader("Inference-Header-Content-Length", len(content)))
    return response.status, json.loads(content[:length]), content[length:]


def test_a_raw_body_is_the_only_input(server):
    status, head, rest = raw(server, "digits", SAMPLE["image"].tobytes())
    assert status == 200 and head["outputs"][0]["shape"] == [1, 10]
    np.testing.assert_allclose(
        np.frombuffer(rest, "f"), onnx_runtime(DIGITS / "digits.onnx", SAMPLE)["scores"][0], atol=1e-6
    )
    assert raw(server, "digits", b"1234")[0] == 400


def test_a_raw_body_decides_one_free_size_or_is_one_string(mlpack):
    texts = {
        "rows": "g (float[batch,n,2] x) => (y) { y = Neg(x) }",
        "text": "g (string[1] x) => (y) { y = StringConcat(x, x) }",
        "pair": "g (float[1] a, float[1] b) => (y) { y = Add(a, b) }",
    }
    models = [mlpack.save(make_model(text, opset=20), name) for name, text in texts.items()]
    mlpack("build", *models, "--name", "m", "--dim", "n=1..5", "--dim", "batch=1..4", *QUICK)
    x = np.arange(6, dtype=np.float32)
    with Server(mlpack.folder / "m.mlpk") as server:
        _, head, rest = raw(server, "rows", x.tobytes())
        assert (head["outputs"][0]["shape"], rest) == ([1, 3, 2], (-x).tobytes())
        assert raw(server, "rows", x[:5].tobytes())[0] == 400
        assert raw(server, "text", b"ab")[2] == b"\4\0\0\0abab"
        assert "the model has 2" in raw(server, "pair", x[:2].tobytes())[1]["error"]


def test_the_configuration(server):
    with server.client() as client:
        digits, total = client.get_model_config("digits"), client.get_model_config("total")
    assert digits["max_batch_size"] == 0 and "sequence_batching" in total.keys() - digits.keys()
    assert [(port["name"], port["data_type"], port["dims"]) for port in digits["input"]] == [
        ("image", "TYPE_FP32", [1, 64])
    ]


def test_every_unsigned_sequence_id_is_its_own(server):
    [port] = server.ask("/v2/models/total")[1]["inputs"]
    ids = [2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]

    def step(number, value, **marks):
        [total] = server.infer(
            "total", {port["name"]: np.full(port["shape"], value, np.float32)}, sequence_id=number, **marks
        ).values()
        return -total.flat[0]

    for value, number in enumerate(ids):
        step(number, value, sequence_start=True)
    assert [step(number, 10, sequence_end=True) for number in ids] == [10, 11, 12, 13]


def test_two_colons_are_both_kinds_of_address(digits):
    command = [MLPACK, "serve", digits, "--host", "::", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            port = int(re.search(r":(\d+) with", process.stdout.readline())[1])
            socket.create_connection(("127.0.0.1", port)).close()
            try:
                socket.create_server(("::1", 0), family=socket.AF_INET6).close()
            except OSError:
                pytest.skip("this machine has no IPv6")
            socket.create_connection(("::1", port)).close()
        finally:
            process.terminate()
