"""Runs the README and the pages that have no test file of their own. Small models stand in for theirs."""

import json
import os
import subprocess

import numpy as np
import pytest
from c_programs import WARNINGS
from calibrating import residual_network
from devices import BOARDS, QEMU
from harness import DIGITS, HOST_TARGET, execute, make_model
from hub import hub_files
from pages import Page
from PIL import Image
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

MODEL = DIGITS / "digits.onnx"
HOST = {"x86-64": HOST_TARGET}


def test_readme(tmp_path):
    hub_files("Xenova/all-MiniLM-L6-v2", "config.json")
    with Page("README.md", tmp_path, replace=HOST) as page:
        assert "embedding: f32[384]" in page.run()
        [calls] = page.code("c")
        page.put(
            "calls.c",
            '#include "minilm.h"\nstatic minilm_instance model;\nstatic float vector[384];\n'
            "static _Alignas(MINILM_WORKSPACE_ALIGNMENT) char workspace[MINILM_WORKSPACE_BYTES];\n"
            'static const uint8_t text[] = "ferry";\nenum { text_size = 5 };\n'
            f"int main(void) {{ {calls} return vector[0] == 0; }}\n",
        )
        page.sh("tar xf minilm.mlpk && cc calls.c -Iinclude targets/*/libminilm.a -o calls && ./calls")


def test_command_line(tmp_path, mlpack, corpus, digits):
    bert = make_model("""
        g (int64[batch, seq] input_ids, int64[batch, seq] attention_mask) => (int64[batch, seq] y) {
            y = Mul(input_ids, attention_mask) }""")
    small = make_model("g (float[4] x) => (float[4] y) { y = Tanh(x) }")
    files = {
        "digits.onnx": MODEL,
        "sample.npy": DIGITS / "sample.npy",
        "libdigits.a": mlpack.unpack(digits) / f"targets/{HOST_TARGET}/libdigits.a",
        "keywords.tflite": corpus / "tflm-hello-world/hello_world_int8.tflite",
        "bert.onnx": bert,
        "bert.mlpk": mlpack.build(bert, "--dim", "seq=1..8"),
        "resnet18.mlpk": digits,
        **dict.fromkeys(["ids.npy", "mask.npy"], np.ones((1, 3), np.int64)),
        **dict.fromkeys(["encoder.onnx", "decoder.onnx"], small),
    }
    with Page("docs/command-line.md", tmp_path, files=files) as page:
        assert "digits.mlpk: ok" in page.run()


def test_tasks(tmp_path):
    (tmp_path / "all-MiniLM-L6-v2").symlink_to(
        hub_files("Xenova/all-MiniLM-L6-v2", "*.json", "onnx/model.onnx")
    )
    with Page("docs/tasks.md", tmp_path, replace=HOST, skip=["smol"]) as page:
        page.run()


def test_package_format(tmp_path, digits):
    files = {"digits.mlpk": digits, "app.c": DIGITS / "classify.c"}
    with Page("docs/package-format.md", tmp_path, files=files, replace=HOST) as page:
        page.run()
        assert page.sh("./a.out").startswith("digit 7")


def test_targets(tmp_path):
    app = """
        #include "model.h"
        static char workspace[MODEL_WORKSPACE_BYTES] __attribute__((aligned(64)));
        static float image[64], scores[10];
        int run(void) {
          model_instance model;
          if (model_init(&model, workspace, sizeof workspace, 0)) return 1;
          return model_predict(&model, image, scores) || !(scores[0] > 0);
        }
        #ifndef __wasm__
        int main(void) { return run(); }
        #endif
    """
    files = {"model.onnx": MODEL, "app.c": app}
    with Page("docs/targets.md", tmp_path, files=files, replace={"clang --": "clang-19 --"}) as page:
        page.run()
        page.sh("./app")
        module = "new WebAssembly.Module(require('fs').readFileSync('app.wasm'))"
        assert page.sh(f'node -p "new WebAssembly.Instance({module}).exports.run()"') == "0\n"


def test_shapes(tmp_path, mlpack):
    vad = make_model("""
        g (float[a, b] input, float[2, c, 128] state) => (float[a, b] output, float[2, c, 128] stateN) {
            output = Tanh(input)  stateN = Sigmoid(state) }""")
    decoder = make_model("""
        g (float[1, 4] x, float[past, 4] old) => (float[all, 4] y, float[all, 4] new) {
            new = Concat<axis = 0>(old, x)  y = Tanh(new) }""")
    decoder.graph.input[1].name = decoder.graph.node[0].input[0] = "past.0.key"
    decoder.graph.output[1].name = decoder.graph.node[0].output[0] = "present.0.key"
    decoder.graph.node[1].input[0] = "present.0.key"
    view = make_model("g (float[6] x, int64[2] target) => (float[a, b] y) { y = Reshape(x, target) }")
    view.graph.node[0].name = "view"
    llm = make_model("""
        g (float[sequence_length, kv_cache_dim] x, float[total_sequence_length] mask,
           float[past_sequence_length, kv_cache_dim] "past_key_values.0.key")
            => (float[?, ?] y, float[?, ?] "present.0.key") {
            "present.0.key" = Concat<axis = 0>("past_key_values.0.key", x)
            y = Einsum<equation = "nd,td,t->nt">(x, "present.0.key", mask) }""")
    files = {"silero_vad.onnx": vad, "decoder.onnx": decoder, "model.onnx": view, "llm.onnx": llm}
    with Page("docs/shapes.md", tmp_path, files=files) as page:
        printed = page.run()
    assert "predict(x: f32[1,4]) -> " in printed
    assert "predict(x: f32[sequence_length,64], mask: f32[total_sequence_length]) -> " in printed


def test_streams(tmp_path, corpus):
    files = {
        "amp.onnx": make_model(
            "g (float[1, 1, time] x) => (float[1, 1, time] y) { y = Conv<pads = [2, 0]>(x, w) }",
            {"w": np.float32([[[0.2, 0.5, 0.1]]])},
        ),
        "guitar.wav": corpus / "gtcrn/mix.wav",
        "audio_preprocessor_int8.tflite": corpus / "tflm-front-end/audio_preprocessor_int8.tflite",
        "micro_speech_quantized.tflite": corpus / "tflm-micro-speech/micro_speech_quantized.tflite",
    }
    with Page("docs/streams.md", tmp_path, files=files) as page:
        page.run()
        assert (tmp_path / "out.wav").stat().st_size >= 0.99 * (tmp_path / "guitar.wav").stat().st_size
        page.put("mlpack.yaml", *page.code("yaml"))
        assert "spot(audio_frame: i16[320]) -> " in page.sh("mlpack build mlpack.yaml")


def test_quantised_models(tmp_path):
    np.savez(tmp_path / "saved.npz", image=np.load(DIGITS / "sample.npy"))
    files = {"minilm.onnx": MODEL, "sentence.npz": tmp_path / "saved.npz"}
    with Page("docs/quantised.md", tmp_path, files=files) as page:
        assert "int8" in page.run()


def test_calibration(tmp_path):
    (tmp_path / "saved").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (40, 32, 32, 3), np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"saved/{number}.png")
    with Page("docs/calibration.md", tmp_path, files={"net.onnx": residual_network()}) as page:
        page.sh(f"cp -r {tmp_path}/saved photos")
        assert "(at most 2%)" in page.run()


def test_classical_models(tmp_path):
    rows = np.random.default_rng(0).normal(size=(20, 13)).astype(np.float32)
    forest = to_onnx(RandomForestClassifier(2, random_state=0).fit(rows, rows[:, 0] > 0), rows)
    text = "g (string[n] name) => (y) { y = StringConcat(hello, name) }"
    greet = make_model(text, {"hello": np.array(["Hello, "], object)}, opset=20)
    files = {"forest.onnx": forest, "greet.onnx": greet}
    with Page("docs/classical-models.md", tmp_path, files=files) as page:
        assert "(X: f32[X_dim0,13])" in page.run()
        assert json.loads(page.sh("cat greetings.json")) == {"y": ["Hello, Zoë", "Hello, Ada"]}


def test_rust(tmp_path):
    model = make_model(
        "g (float[n, 4] x) => (float[n, 3] y) { y = MatMul(x, w) }", {"w": np.ones((4, 3), "f")}
    )
    with Page("docs/rust.md", tmp_path, files={"model.onnx": model}) as page:
        page.run()
        [dependency], [body] = page.code("toml"), page.code("rust")
        page.put("Cargo.toml", f'[package]\nname = "app"\nversion = "0.0.0"\nedition = "2021"\n{dependency}')
        page.put(
            "src/main.rs",
            f'fn main() -> Result<(), model::Error> {{\n{body}print!("{{}}", y[5]);\nOk(())\n}}',
        )
        assert page.sh("cargo run --offline -q") == "2"


@pytest.mark.unsanitized
def test_microcontrollers(tmp_path, corpus):
    """The agent's lines are the firmware's, and an emulator is at the other end of the serial port."""
    device, port = os.openpty()
    execute("stty", "-F", os.ttyname(port), "raw", "-echo")
    board = " ".join(f"examples/firmware/{name}" for name in ("board.c", "string.c"))
    replace = {
        "main.c ...": f"{' '.join(WARNINGS)} -ffreestanding -nostdlib -T examples/firmware/firmware.ld "
        f"-Iexamples/firmware -Ikws/extras main.c kws/extras/mlpk_agent.c {board}",
        "libkws.a\n": "libkws.a -lgcc\n",
        "/dev/ttyACM0": f"{os.ttyname(port)} --timeout 60",
        " [PACKAGE]": "",
        " [FUNCTION]": "",
        " PACKAGE": " kws.mlpk",
        "--bench\n": "--bench --repeat 2\n",
    }
    files = {
        "kws.tflite": corpus / "mlperf-kws/kws_ref_model.tflite",
        "sample.npy": np.random.default_rng(0).integers(-128, 128, (1, 49, 10, 1), np.int8),
    }
    with Page("docs/microcontrollers.md", tmp_path, files=files, replace=replace) as page:
        [agent] = page.code("c", "The agent")
        page.put(
            "main.c",
            f"""
            #include "board.h"
            #include "kws.h"
            #include "mlpk_agent.h"
            #define uart_read board_receive
            static kws_instance instance;
            static _Alignas(KWS_WORKSPACE_ALIGNMENT) uint8_t workspace[KWS_WORKSPACE_BYTES];
            static void send(void* context, uint8_t byte) {{ (void)context, board_send(byte); }}
            static uint64_t clock(void* context) {{ return (void)context, board_ticks(); }}
            int main(void) {{
              kws_init(&instance, workspace, sizeof workspace, NULL);
              {agent}
            }}""",
        )
        page.sh("sed -i '/^ *RAM/s/LENGTH = .*/LENGTH = 64K/' examples/firmware/firmware.ld")
        page.run("")
        qemu = [*BOARDS["cortex-m4"].qemu.split(), *QEMU, "-kernel", tmp_path / "a.out"]
        qemu += ["-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart", "-icount", "shift=5"]
        with subprocess.Popen(qemu, stdin=device, stdout=device) as emulator:
            try:
                assert "passed on the device" in page.run("Remote calls")
            finally:
                emulator.kill()
                os.close(device)
                os.close(port)
