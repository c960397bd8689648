"""A call that would never end can be stopped, and slow clients hold up nobody else."""

import contextlib

import numpy as np
import pytest
from harness import Mlpack, make_model
from python_models import QUICK, python
from serving import PATIENCE, Server, http_request, json_request, read_response, wait_until

SPIN = make_model("""g (int64 trips, float[1] x) => (float[1] y) {
    y = Loop<body = b (int64 i, bool c, float[1] a) => (bool d, float[1] e) { d = Identity(c)  e = Sin(a) }>
        (trips, "", x)
}""")
INFER = "/v2/models/spin/infer"


def trips(count):
    return {"trips": np.array(count, np.int64), "x": np.float32([1])}


@pytest.fixture(scope="module")
def spin(tmp_path_factory):
    return Mlpack(tmp_path_factory.mktemp("spin")).build(SPIN, *QUICK, name="spin")


def test_the_worker_comes_back(spin):
    with Server(spin, "--workers", 1, "--call-timeout", 0.3) as server:
        status, answer = server.ask(INFER, json_request(trips(2**62)))
        assert (status, "--call-timeout" in answer["error"]) == (504, True)
        status, answer = server.ask(INFER, json_request(trips(1)))
        assert (status, answer["outputs"][0]["data"]) == (200, pytest.approx([np.sin(1)]))


def test_sigterm_ends_a_server_that_is_in_such_a_call(spin):
    with Server(spin, "--call-timeout", 1) as server, server.connect() as connection:
        connection.sendall(http_request("spin", trips(2**62)))
        wait_until(lambda: server.metric("mlpk_requests_running") == 1)
        server.stop()
        assert read_response(connection).status == 504
        connection.close()
        assert server.process.wait(PATIENCE) == 0


def test_ctrl_c_in_python(spin):
    program = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
        predict = mlpack_aot.load(sys.argv[1]).predict
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            predict(2**62, [1.0])
        except KeyboardInterrupt:
            print(predict(0, [3.0]))"""
    assert python(program, spin) == "[3.]\n"


def test_stalled_uploads_take_no_place_in_the_queue(spin):
    with Server(spin, "--workers", 1, "--max-queue", 2) as server, contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(server.connect()).sendall(http_request("spin", trips(1))[:-1])
        wait_until(lambda: server.metric("mlpk_connections") > 300)
        assert server.ask(INFER, json_request(trips(1)))[0] == 200
