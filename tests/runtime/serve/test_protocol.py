"""`mlpack serve`, with tritonclient as its client and ONNX Runtime or NumPy as the oracle."""

import gzip
import json
import select
import socket

import importing
import ml_dtypes
import numpy as np
import onnx.compose
import pytest
import tritonclient.http as triton
from harness import DIGITS, assert_agree, execute, onnx_runtime
from pages import Page
from served import (
    FOREVER,
    INFER,
    MODELS,
    ODD,
    QUICK,
    SAMPLE,
    SPIN,
    TOTAL,
    TYPES,
    assert_is_the_sample,
    refusal,
)
from serving import (
    PATIENCE,
    RUNTIME,
    Server,
    http_request,
    json_request,
    read_response,
    seeded,
    triton_inputs,
    wait_until,
)
from tritonclient.utils import InferenceServerException

# The protocol


def test_health_and_metadata(server):
    with server.client() as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("digits") and client.is_model_ready("digits", "1")
        assert not client.is_model_ready("digits", "2") and not client.is_model_ready("other")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        names = [model["name"] for model in client.get_model_repository_index()]
        assert sorted(names) == sorted(["digits", "total", *(f"many.{name}" for name in MODELS)])
        dense = client.get_model_metadata("many.dense")
        assert dense["inputs"][0] == {"name": "x", "datatype": "FP32", "shape": [-1, 8], "max_shape": [16, 8]}
        assert [(port["datatype"], port["shape"]) for port in dense["outputs"]] == [
            ("FP32", [-1, 3]),
            ("INT64", [-1]),
        ]
        assert client.get_model_metadata("total")["properties"]["stateful"] == "true"
    assert server.ask("/v2/health/ready/?probe=1", method="HEAD") == (200, "")


@pytest.mark.parametrize("binary", [True, False])
def test_results_agree_with_onnx_runtime(server, binary):
    assert_agree(server.infer("digits", SAMPLE, binary), onnx_runtime(DIGITS / "digits.onnx", SAMPLE))
    calls = [("dense", {"bias": seeded(n, 3), "x": seeded(n, 8)}) for n in (16, 1, 5)]
    calls += [("where", {ODD: np.float32(v)}) for v in ([0, 2, 0, 3], [0, 0], [1] * 16)]
    calls += [("pick", {"i": np.array(3)})]
    for name, inputs in calls:
        assert_agree(server.infer(f"many.{name}", inputs, binary), onnx_runtime(MODELS[name], inputs))


def extremes(dtype):
    if dtype == np.bool_:
        return np.array([1, 0, 0, 1, 1, 0], dtype)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.min + 1, 0, 1, limits.max - 1, limits.max], dtype)
    limits = np.finfo(dtype)
    return np.array([limits.max, limits.smallest_subnormal, -0.0, 1 / 3, np.nan, -np.inf], dtype)


def test_every_datatype_comes_back_exactly(server):
    inputs = {f"in_{name}": extremes(dtype) for name, dtype in TYPES.items()}
    status, answer = server.ask("/v2/models/same/infer", json_request(inputs))
    assert status == 200, answer
    json.dumps(answer, allow_nan=False)
    from_text = {
        output["name"]: np.array(output["data"], dtype)
        for output, dtype in zip(answer["outputs"], TYPES.values(), strict=True)
    }
    for outputs in (from_text, server.infer("same", inputs)):
        for name in TYPES:
            assert outputs[f"out_{name}"].tobytes() == inputs[f"in_{name}"].tobytes(), name


def test_types_that_the_protocol_lacks_travel_in_bytes(server):
    eight = np.array([1.5, -20], ml_dtypes.float8_e4m3fn)
    request = json_request({"e": eight.view(np.uint8), "i": np.int8([-8, 7])})
    request["inputs"].append({"name": "b", "datatype": "BF16", "shape": [2], "data": [0.5, -3]})
    outputs = server.ask("/v2/models/narrow/infer", request)[1]["outputs"]
    assert [output["data"] for output in outputs] == [[0.5, -3], [1.5, -20], [-8, 7]]
    request["inputs"][1]["data"] = [0, 8]
    assert "from -8 to 7, but is 8" in refusal(server, request, "/v2/models/narrow/infer")


def test_binary_and_json_mix_and_outputs_are_chosen(server):
    inputs = {"x": seeded(2, 8), "bias": seeded(2, 3)}
    given = triton_inputs({"x": inputs["x"]}, binary=False) + triton_inputs({"bias": inputs["bias"]})
    wanted = [triton.InferRequestedOutput("best", False), triton.InferRequestedOutput("y", True)]
    with server.client() as client:
        result = client.infer("dense", given, "1", outputs=wanted, request_id='r"1')
        only = client.infer("dense", given, outputs=wanted[:1]).get_response()
    response = result.get_response()
    assert (response["model_name"], response["id"]) == ("many.dense", 'r"1')
    assert [(one["name"], "data" in one) for one in response["outputs"]] == [("best", True), ("y", False)]
    assert_agree(
        {name: result.as_numpy(name) for name in ("y", "best")}, onnx_runtime(MODELS["dense"], inputs)
    )
    assert [one["name"] for one in only["outputs"]] == ["best"]


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compressed_requests(server, algorithm):
    options = {"request_compression_algorithm": algorithm, "response_compression_algorithm": algorithm}
    assert_agree(server.infer("digits", SAMPLE, **options), onnx_runtime(DIGITS / "digits.onnx", SAMPLE))


def test_chunks_pipelining_and_continue(server):
    text = json.dumps(json_request(SAMPLE)).encode()
    assert server.ask(INFER, iter([text[:50], text[50:]])) == server.ask(INFER, text)

    request = http_request("digits", SAMPLE)
    head, _, body = request.partition(b"\r\n\r\n")
    with server.connect() as connection:
        connection.sendall(head + b"\r\nExpect: 100-continue\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert_is_the_sample(read_response(connection))
        connection.sendall(request + request.replace(b"digits", b"digitz") + b"GET /v2 HTTP/1.0\r\n\r\n")
        answers = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert [answer[:3] for answer in answers] == [b"200", b"404", b"200"]


def test_metrics_count_what_happened(packages):
    with Server(f"{ODD.replace('/', '')}={packages['digits']}", program=(RUNTIME, "serve")) as server:
        model = ODD.replace("/", "")
        assert server.metric("mlpk_requests_total", model=model, code="200") == 0
        for _ in range(3):
            server.infer(model, SAMPLE)
        refusal(server, "{", "/v2/models/predict/infer")
        refusal(server, "{}", "/v2/models/stranger/infer", 404)
        assert server.metric("mlpk_requests_total", model=model, code="200") == 3
        assert server.metric("mlpk_requests_total", model=model, code="400") == 1
        assert server.metric("mlpk_request_duration_seconds_bucket", model=model, le="+Inf") == 3
        assert server.metric("mlpk_call_duration_seconds_count", model=model) == 3
        sums = [
            server.metric(f"mlpk_{kind}_duration_seconds_sum", model=model) for kind in ("call", "request")
        ]
        assert 0 < sums[0] < sums[1]
        assert server.metric("mlpk_requests_in_flight") == 0
        assert server.metric("process_resident_memory_bytes") == pytest.approx(
            server.resident_bytes(), rel=0.3
        )
        assert "stranger" not in server.ask("/metrics")[1]


# Names


def test_a_model_has_short_names_where_they_are_not_ambiguous(server):
    for name, meant in [("digits.predict", "digits"), ("dense", "many.dense")]:
        assert server.ask(f"/v2/models/{name}")[1]["name"] == meant
    assert "total" in refusal(server, None, "/v2/models/predict", 404)
    assert "many.dense" in refusal(server, None, "/v2/models/many", 404)


def test_two_packages_of_one_name_need_a_second(mlpack, digits):
    assert f"other={digits}" in mlpack("serve", digits, digits, status=1).stderr
    with Server(digits, f"next={digits}", "--threads", 2) as server:
        assert_agree(server.infer("next", SAMPLE), server.infer("digits", SAMPLE), tolerance=0)


def test_a_linked_package_keeps_its_members_names(mlpack, packages):
    mlpack("link", packages["many"], packages["total"], "-o", "all.mlpk")
    with Server(mlpack.folder / "all.mlpk") as server:
        inputs = {"i": np.array(3)}
        for name in ("all.many.pick", "many.pick"):
            assert_agree(server.infer(name, inputs), onnx_runtime(MODELS["pick"], inputs))
        assert server.ask("/v2/models/total.predict")[1]["properties"]["stateful"] == "true"


def test_imports_are_linked_first_and_bring_their_state(mlpack):
    importing.build(mlpack.folder, "counter", {"f": importing.COUNTER}, states={"after": "before"})
    importing.build(mlpack.folder, "mid", {"f": ["counter.f"]})
    layer = importing.layer(1)
    importing.build(mlpack.folder, "app", {"alone": layer, "count": ["mid.f"]})
    assert "mlpack link app.mlpk mid.mlpk" in mlpack("serve", "app.mlpk", status=1).stderr
    assert "mlpack link" in mlpack("image", "app.mlpk", "-t", "app", "-o", "app.tar", status=1).stderr

    mlpack("link", "app.mlpk", "mid.mlpk", "counter.mlpk", "-o", "all.mlpk")
    inputs = {"x": importing.X}
    with Server(mlpack.folder / "all.mlpk") as server:
        assert_agree(server.infer("app.alone", inputs), onnx_runtime(layer, inputs))
        assert "sequence_id" in refusal(server, json_request(inputs), "/v2/models/app.count/infer")
        for sequence, start, calls in [(1, True, 1), (2, True, 1), (1, False, 2), (1, True, 1)]:
            got = server.infer("app.count", inputs, sequence_id=sequence, sequence_start=start)
            assert_agree(got, {"y": calls * importing.X}, tolerance=0)


# Errors


def changed(**fields):
    request = json_request(SAMPLE)
    request["inputs"][0].update(fields)
    return request


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (changed(name="imgae"), 'did you mean "image"?'),
        (changed(datatype="FP64"), 'must have the datatype "FP32", but has "FP64"'),
        (changed(shape=[64]), "must be f32[1,64], but is f32[64]"),
        (changed(shape=[2, 32]), "must be f32[1,64], but is f32[2,32]"),
        (changed(shape=[1, 1 << 40]), "but its data has 64"),
        (changed(shape=[1 << 40, 1 << 40]), "too many elements"),
        (changed(data=[1, "two"] * 32), 'value 1 of input "image" must be a number'),
        (changed(parameters={"shared_memory_region": "r"}), "shared memory"),
        (json_request(SAMPLE, outputs=[{"name": "score"}]), 'did you mean "scores"?'),
        (json_request(SAMPLE, outputs=[{"name": "scores", "parameters": {"classification": 3}}]), "classif"),
        ({"inputs": []}, 'input "image" is missing'),
        ({"input": []}, 'is "input" a misspelling'),
        ("", "not valid JSON"),
    ],
)
def test_a_wrong_request_is_explained(server, body, expected):
    assert expected in refusal(server, body)


def test_what_the_call_refuses_is_explained(server):
    def message(model, **inputs):
        return refusal(server, json_request(inputs), f"/v2/models/{model}/infer")

    assert "outside the range 1..16" in message("dense", x=seeded(17, 8), bias=seeded(17, 3))
    assert 'but 2 in input "x"' in message("dense", x=seeded(2, 8), bias=seeded(3, 3))
    assert "index" in message("pick", i=np.array(5))
    with pytest.raises(InferenceServerException, match='did you mean "digits"'):
        server.infer("digist", SAMPLE)


def test_a_failing_c_function_is_answered_and_logged(mlpack):
    (mlpack.folder / "check.c").write_text("int check(const float* x, float* y) { *y = *x; return *x < 0; }")
    function = {"c": {"sources": ["check.c"], "symbol": "check"}, "signature": "(x: f32[1]) -> (y: f32[1])"}
    package = importing.build(mlpack.folder, "own_c", {"check": function}, version="2.1")
    with Server(package) as server:
        path = "/v2/models/own_c/versions/2.1/infer"
        assert "check failed" in refusal(server, json_request({"x": np.float32([-1])}), path, 500)
        assert "check failed" in server.process.stderr.readline()
        answer = server.ask(path, json_request({"x": np.float32([3])}))[1]
        assert (answer["model_version"], answer["outputs"][0]["data"]) == ("2.1", [3])


def test_a_wrong_path_method_or_protocol_is_explained(server):
    assert 'did you mean "/v2/models/MODEL/infer"' in refusal(server, "{}", "/v2/models/digits/infre", 404)
    assert 'its version is "1"' in refusal(server, None, "/v2/models/digits/versions/7", 404)
    assert "takes POST" in refusal(server, None, INFER, 405)
    assert "gzip" in refusal(server, "{}", status=415, headers={"Content-Encoding": "br"})
    assert "decompressed" in refusal(server, gzip.compress(b"{}")[:-4], headers={"Content-Encoding": "gzip"})
    post = b"POST " + INFER.encode() + b" HTTP/1.1\r\n"
    for request, status in [
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (post + b"Content-Length: -1\r\n\r\n", 400),
        (post + b"Transfer-Encoding: gzip\r\n\r\n", 400),
        (post + b"Content-Length: 18446744073709551615\r\n\r\n", 413),
        (post + b"Padding: " + b"x" * 20_000 + b"\r\n\r\n", 431),
        (post + b"Padding: x\r\n" * 20_000 + b"\r\n", 431),
    ]:
        with server.connect() as connection:
            connection.sendall(request)
            response = read_response(connection)
            assert (response.status, response.will_close) == (status, True), request[:80]
            assert json.loads(response.body)["error"]


def test_what_cannot_be_served_fails_at_the_start(mlpack, digits, server):
    assert "PACKAGE is missing" in mlpack("serve", status=2).stderr
    assert "--port" in mlpack("serve", digits, "--port", 65536, status=2).stderr
    assert "--host" in mlpack("serve", digits, "--host", "", status=2).stderr
    assert "in use" in mlpack("serve", digits, "--port", server.port, status=1).stderr
    assert "absent.mlpk" in mlpack("serve", digits, "absent.mlpk", status=1).stderr
    foreign = mlpack.build(MODELS["pick"], "--target", "wasm32", *QUICK)
    assert "no code for this machine" in execute(RUNTIME, "serve", foreign, status=1).stderr


def test_a_key_admits_only_what_it_signed(mlpack, digits):
    for name in ("ours", "theirs"):
        execute("openssl", "genpkey", "-algorithm", "ed25519", "-out", mlpack.folder / name)
        execute("openssl", "pkey", "-in", name, "-pubout", "-out", f"{name}.pub", cwd=mlpack.folder)
    signed = mlpack.folder / "signed.mlpk"
    mlpack("sign", digits, "--key", "ours", "-o", signed)
    assert "sign" in mlpack("serve", signed, "--key", "theirs.pub", status=1).stderr
    assert "sign" in mlpack("serve", signed, f"b={digits}", "--key", "ours.pub", status=1).stderr
    with Server(signed, "--key", mlpack.folder / "ours.pub") as server:
        assert_agree(server.infer("digits", SAMPLE), onnx_runtime(DIGITS / "digits.onnx", SAMPLE))


# State


def step(server, x, sequence, **flags):
    options = {f"sequence_{name}": value for name, value in flags.items()}
    return server.infer("total", {"x": np.float32(x)}, sequence_id=sequence, **options)["y"]


def test_each_sequence_has_its_own_state(server):
    sequences = [7, "7", 8]
    values = seeded(len(sequences), 4, 2)
    for time in range(4):
        for sequence, row in zip(sequences, values, strict=True):
            got = step(server, row[time], sequence, start=time == 0, end=time == 3)
            np.testing.assert_array_equal(got, -np.cumsum(row, axis=0)[time])
    assert server.metric("mlpk_sequences") == 0
    # Starting again clears the state, also in a sequence that has not ended.
    assert list(step(server, [1, 2], 7, start=True)) == [-1, -2]
    assert list(step(server, [3, 4], 7, start=True, end=True)) == [-3, -4]


def test_a_sequence_takes_one_call_at_a_time(mlpack):
    model = onnx.compose.merge_models(SPIN, onnx.compose.add_prefix(TOTAL, "t_"), io_map=[])
    inputs = FOREVER | {"t_x": seeded(2)}
    with (
        Server(mlpack.build(model, "--state", "t_new=t_old", *QUICK), "--workers", 2) as server,
        server.connect() as first,
        server.connect() as second,
    ):
        for connection in (first, second):
            connection.sendall(http_request("model", inputs, sequence_id=1, sequence_start=True))
        (answered,) = select.select([first, second], [], [], PATIENCE)[0]
        assert read_response(answered).status == 409
        server.stop()


def test_state_is_never_guessed(server):
    with pytest.raises(InferenceServerException, match="sequence_id"):
        step(server, [1, 2], 0)
    with pytest.raises(InferenceServerException, match="has no sequence 9"):
        step(server, [1, 2], 9)
    step(server, [1, 2], 9, start=True)
    with pytest.raises(InferenceServerException, match=r"must be f32\[2\]"):
        step(server, [1, 2, 3], 9)
    with pytest.raises(InferenceServerException, match="has no sequence 9"):
        step(server, [1, 2], 9)


def test_sequences_are_limited_and_expire(packages):
    with Server(packages["total"], "--max-sequences", 2) as server:
        for sequence in (1, 2):
            step(server, [1, 2], sequence, start=True)
        with pytest.raises(InferenceServerException, match=r"503.*--max-sequences"):
            step(server, [1, 2], 3, start=True)
        step(server, [1, 2], 1, end=True)
        assert list(step(server, [5, 6], 3, start=True)) == [-5, -6]
    with Server(packages["total"], "--sequence-timeout", 1) as server:
        step(server, [1, 2], 1, start=True)
        wait_until(lambda: server.metric("mlpk_sequences") == 0)
        with pytest.raises(InferenceServerException, match="idle for 1 s"):
            step(server, [1, 2], 1)


def test_the_page(tmp_path, packages):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    replace = {"8000": port, "mlpack serve digits.mlpk &": f"mlpack serve digits.mlpk --port {port} &"}
    with Page("docs/serving.md", tmp_path, replace=replace) as page:
        page.run("A first request")
