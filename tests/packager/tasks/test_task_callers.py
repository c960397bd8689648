"""Every kind of caller, on every kind of processor, gets from a task what Python does."""

import shutil
import subprocess

import mlpack_aot
import numpy as np
import pytest
from c_programs import SANITIZE, WARNINGS, library, sanitised_library
from chat_templates import TEMPLATES
from composing import compose
from devices import run_on
from folders import byte_tokenizer, language_model, seeded, speech_model, text_encoder, write_folder
from harness import HOST_TARGET, ROOT, Mlpack, execute, make_model
from hub import hub_files
from javascript import FLAGS as JS_FLAGS
from javascript import node
from serving import Server, json_request

TEXT = "Grüße, 世界!"
PIXELS = np.random.default_rng(0).integers(0, 256, (13, 9, 3), np.uint8)
ECHO = make_model("g (float[1,3,4,5] x) => (y) { y = Neg(x) }")


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    mlpack = Mlpack(tmp_path_factory.mktemp("chat"))
    folder = write_folder(mlpack, language_model(TEMPLATES["a default system message"]))
    return folder, mlpack.build(folder, name="smol")


def replies(package, *texts, **choices):
    generate = mlpack_aot.load(package).generate
    return [generate(text, **choices) for text in texts]


@pytest.fixture(params=["shipped", "sanitised"])
def example(request, mlpack):
    """Links an example with a package's library, or with its sources under the sanitisers."""

    def link(name, package):
        source, folder = ROOT / f"examples/tasks/{name}.c", mlpack.unpack(package)
        assert len(source.read_text().splitlines()) < 50
        command = ["gcc", source, library(folder)]
        if request.param == "sanitised":
            command = ["clang-19", *SANITIZE, source, sanitised_library(folder)]
        execute(*command, *WARNINGS, f"-I{folder}/include", "-o", mlpack.folder / name)
        return mlpack.folder / name

    return link


def test_the_chat_example(example, chat):
    printed = execute(example("chat", chat[1]), input=f"{TEXT}\nand?\n").stdout
    expected = "".join(f"{reply}\n" for reply in replies(chat[1], TEXT, "and?", max_tokens=200))
    assert printed.splitlines() == expected.splitlines()


def test_the_search_example(mlpack, example):
    folder = hub_files("Xenova/all-MiniLM-L6-v2", "*.json", "onnx/model.onnx")
    lines = "Knead the dough.\r\nThe ferry was delayed by fog.\nInterest rates rose.\n"
    printed = execute(
        example("search", mlpack.build(folder, name="minilm")), "a late boat", input=lines
    ).stdout
    assert printed.endswith(" The ferry was delayed by fog.\n")


def test_the_transcription_example(mlpack, example):
    package, samples = mlpack.build(write_folder(mlpack, speech_model()), name="whisper"), seeded(0, 9000)
    printed = subprocess.run(
        [example("transcribe", package)], input=samples.tobytes(), capture_output=True, check=True
    ).stdout
    assert (
        len(printed) > 9
        and printed.decode() == mlpack_aot.load(package).transcribe(samples).split("\0")[0] + "\n"
    )


def test_run(mlpack, chat):
    module = mlpack_aot.load(chat[1])
    module.generate("Be kind.", role="system")
    expected = module.generate(TEXT, 20, 3, 0.9, 7)
    (mlpack.folder / "text.txt").write_text(TEXT)
    for given in ("--text", TEXT), ("-i", "text.txt"):
        flags = ("--system", "Be kind.", "--max-tokens", 20, "--temperature", 3, "--top-p", 0.9, "--seed", 7)
        assert mlpack("run", chat[1], *given, *flags).stdout.splitlines() == f"{expected}\n".splitlines()
    assert "generate" in mlpack("run", chat[1], "--text", TEXT, "--max-tokens", 3, "--profile").stdout
    mlpack("run", chat[1], "--text", TEXT, "--max-tokens", 3, "--bench")
    mlpack("verify", chat[1])


def test_the_server(mlpack, chat):
    pictures = mlpack.build(ECHO, "--mean", 100, name="echo")
    arrays = {"text": np.array([TEXT.encode()], object), "max_tokens": np.array(12)}
    expected = replies(chat[1], TEXT, TEXT, max_tokens=12)
    with Server(chat[1], pictures) as server:
        for binary in (True, False):  # a request with no sequence is a conversation of its own
            [reply] = server.infer("smol", arrays, binary)["reply"]
            assert (reply.decode() if binary else reply) == expected[0]
        turns = [
            server.infer("smol", arrays, sequence_id=1, sequence_start=first)["reply"][0].decode()
            for first in (True, False)
        ]
        assert turns == expected
        body = {"inputs": [{"name": "text", "datatype": "BYTES", "shape": [1], "data": ["x" * 600]}]}
        status, answer = server.ask("/v2/models/smol/infer", body)
        assert status == 400 and "512" in answer["error"]
        status, answer = server.ask(
            "/v2/models/echo.predict_picture/infer", json_request({"picture": PIXELS})
        )
        assert (
            answer["outputs"][0]["data"] == mlpack_aot.load(pictures).predict_picture(PIXELS).ravel().tolist()
        )
        assert "100" in server.ask("/v2/models/echo")[1]["inputs"][0]["description"]


def test_javascript(mlpack, chat):
    body = f'show(model.generate({{ text: "{TEXT}", max_tokens: [9n] }})); show(model.tokenize("é"));'
    reply, ids = node(mlpack, mlpack.build(chat[0], *JS_FLAGS), body)
    assert [reply] == replies(chat[1], TEXT, max_tokens=9) and ids["data"] == byte_tokenizer().encode("é").ids
    with_alpha = np.dstack([PIXELS, np.full((13, 9), 255)]).ravel().tolist()
    body = f"""const data = Uint8ClampedArray.from({with_alpha});
        show(model.predict_picture({{ width: 9, height: 13, data }}));"""
    [found] = node(mlpack, mlpack.build(ECHO, "--mean", 100, *JS_FLAGS, name="web"), body)
    assert (
        found["data"]
        == mlpack_aot.load(mlpack.build(ECHO, "--mean", 100)).predict_picture(PIXELS).ravel().tolist()
    )


@pytest.mark.parametrize("target", ["cortex-m4", "riscv32", "aarch64", "windows-x64"])
def test_other_processors(mlpack, target):
    folder = write_folder(mlpack, language_model())
    text = TEXT.ljust(32, "x")
    package = mlpack.build(
        folder,
        "--context",
        64,
        "--bound",
        f"text={len(text.encode())}",
        "--target",
        target,
        "--target",
        HOST_TARGET,
    )
    choices = {
        "max_tokens": np.int64(20),
        "temperature": np.float32(2),
        "top_p": np.float32(0.9),
        "seed": np.int64(3),
    }
    inputs = {"text": np.frombuffer(text.encode(), np.uint8), "role": np.int64(0), **choices}
    [expected] = replies(package, text, **choices)
    assert (
        run_on(mlpack, package, target, [inputs]).outputs[0]["reply"].tobytes().rstrip(b"\0")
        == expected.encode()
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_the_sources_compile_clean_and_are_small(mlpack, chat, compiler):
    for package in chat[1], mlpack.build(ECHO, "--mean", 100):
        folder = mlpack.unpack(package)
        [bodies] = (folder / "targets" / HOST_TARGET / "src").glob("*_bodies.c")
        includes = [f"-I{path}" for path in {header.parent for header in folder.rglob("*.h")}]
        execute(compiler, "-std=c11", "-O2", *WARNINGS, *includes, "-c", bodies, "-o", folder / "bodies.o")
        sections = [line.split() for line in execute("size", "-A", folder / "bodies.o").stdout.splitlines()]
        assert (
            1000
            < sum(int(words[1]) for words in sections if words and words[0].startswith(".text"))
            < 100_000
        )


def test_check_and_link(mlpack, chat):
    embedder = mlpack.build(write_folder(mlpack, text_encoder()), "--check", name="embedder")
    mlpack("link", embedder, chat[1], "-o", "both.mlpk")
    both = mlpack_aot.load(mlpack.folder / "both.mlpk")
    assert [both["smol.generate"](TEXT, 9)] == replies(chat[1], TEXT, max_tokens=9)
    np.testing.assert_array_equal(both["embedder.embed"](TEXT), mlpack_aot.load(embedder).embed(TEXT))


def test_two_conversations_in_one_package_are_apart(mlpack, chat):
    shutil.copytree(chat[0], mlpack.folder / "folder")
    module = mlpack_aot.load(
        compose(mlpack, "functions: {a: {task: {folder: folder}}, b: {task: {folder: folder}}}", {})
    )
    turns = [(module.a("one" + more, 9), "".join(module.b.stream("two" + more, 9))) for more in ("", "!")]
    assert list(map(list, zip(*turns, strict=True))) == [
        replies(chat[1], text, text + "!", max_tokens=9) for text in ("one", "two")
    ]
