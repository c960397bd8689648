"""The models that the server's tests share."""

import numpy as np
from harness import DIGITS, assert_agree, make_model, onnx_runtime
from serving import (
    seeded,
    triton_result,
)

QUICK = ("--scalar", "--no-vectors")
SAMPLE = {"image": np.load(DIGITS / "sample.npy")}
INFER = "/v2/models/digits/infer"
ODD = 'a "b"\\ /é'
TYPES = {
    "bool": np.bool_,
    "uint8": np.uint8,
    "int8": np.int8,
    "uint16": np.uint16,
    "int16": np.int16,
    "uint32": np.uint32,
    "int32": np.int32,
    "uint64": np.uint64,
    "int64": np.int64,
    "float16": np.float16,
    "float": np.float32,
    "double": np.float64,
}

MODELS = {
    "dense": make_model(
        "g (float[n,8] x, float[n,3] bias) => (float[n,3] y, int64[n] best)"
        "{ m = MatMul(x, w) y = Add(m, bias) best = ArgMax<axis=1, keepdims=0>(y) }",
        {"w": seeded(8, 3)},
    ),
    "where": make_model("g (float[n] v) => (int64[1,k] at) { at = NonZero(v) }"),
    "pick": make_model("g (int64 i) => (float y) { y = Gather(w, i) }", {"w": seeded(5)}),
    "same": make_model(
        "g ({}) => ({}) {{ {} }}".format(
            ", ".join(f"{name}[6] in_{name}" for name in TYPES),
            ", ".join(f"{name}[6] out_{name}" for name in TYPES),
            " ".join(f"out_{name} = Identity(in_{name})" for name in TYPES),
        )
    ),
    "narrow": make_model(
        "g (bfloat16[2] b, float8e4m3fn[2] e, int4[2] i) => (float[2] fb, float[2] fe, float[2] fi)"
        "{ fb = Cast<to=1>(b) fe = Cast<to=1>(e) fi = Cast<to=1>(i) }",
        opset=21,
    ),
}
MODELS["where"].graph.input[0].name = MODELS["where"].graph.node[0].input[0] = ODD
TOTAL = make_model(
    "g (float[2] x, float[2] old) => (float[2] y, float[2] new) { new = Add(x, old) y = Neg(new) }"
)
# It runs for as long as it is told to, which keeps a worker busy.
SPIN = make_model(
    "g (int64 n) => (float y) { y = Loop(n, go, zero)"
    "<body = b (int64 i, bool c, float s) => (bool d, float t) { d = Identity(c) t = Cos(s) }> }",
    {"go": np.array(True), "zero": np.float32(0)},
)
FOREVER = {"n": np.array(1 << 60)}


def refusal(server, body, path=INFER, status=400, headers=None):
    got, answer = server.ask(path, body, headers)
    assert got == status, answer
    return answer["error"]


def assert_is_the_sample(response):
    assert response.status == 200, response.body
    result = triton_result(response.body, response.getheader("Inference-Header-Content-Length"))
    assert_agree({"scores": result.as_numpy("scores")}, onnx_runtime(DIGITS / "digits.onnx", SAMPLE))
