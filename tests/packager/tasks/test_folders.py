"""What `mlpack build FOLDER` finds, and embedding and classification against ONNX Runtime."""

import json

import mlpack_aot
import numpy as np
import pytest
from composing import compose
from folders import byte_tokenizer, encoder, seeded, text_encoder, write_folder
from harness import make_model, onnx_runtime
from scipy.special import expit, softmax

TEXT = "Grüße, 世界!"


def outputs_of(text, output="last_hidden_state", most=None):
    ids = np.array([byte_tokenizer().encode(text).ids[:most]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return onnx_runtime(encoder(output), inputs)[output][0]


def unit(vector):
    return vector / np.linalg.norm(vector)


def built(mlpack, files, *flags):
    return mlpack_aot.load(mlpack.build(write_folder(mlpack, files), *flags))


def refusal(mlpack, files, *flags, name="folder"):
    return mlpack("build", write_folder(mlpack, files, name).name, *flags, status=1).stderr


def modules(*kinds):
    return [
        {"path": f"{i}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for i, kind in enumerate(kinds)
    ]


def test_text_past_the_context_is_an_error_unless_the_folder_says_to_truncate(mlpack):
    embed = built(mlpack, text_encoder()).embed
    np.testing.assert_allclose(embed("x" * 19 + "y"), unit(outputs_of("x" * 19 + "y").mean(0)), atol=1e-6)
    with pytest.raises(mlpack_aot.DataError, match="(?s)21.*20"):
        embed("x" * 21)
    embed = built(mlpack, text_encoder() | {"sentence_bert_config.json": {"max_seq_length": 7}}).embed
    np.testing.assert_allclose(embed(f"{TEXT} " * 200_000), unit(outputs_of(TEXT, most=7).mean(0)), atol=1e-6)


@pytest.mark.parametrize(
    ("mode", "pool"),
    [("cls_token", lambda x: x[0]), ("lasttoken", lambda x: x[-1]), ("max_tokens", lambda x: x.max(0))],
)
def test_pooling_is_as_the_modules_say(mlpack, mode, pool):
    pooling = {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True}
    files = {"modules.json": modules("Transformer", "Pooling"), "1_Pooling/config.json": pooling}
    np.testing.assert_allclose(
        built(mlpack, text_encoder() | files).embed(TEXT), pool(outputs_of(TEXT)), atol=1e-6
    )


@pytest.mark.parametrize(("problem", "squash"), [("single", softmax), ("multi", expit)])
def test_classification_gives_probabilities_with_their_labels(mlpack, problem, squash):
    config = {"id2label": {"2": "c", "0": "a", "1": "b"}, "problem_type": f"{problem}_label_classification"}
    package = mlpack.build(write_folder(mlpack, text_encoder("logits", **config)))
    expected = squash(outputs_of(TEXT, "logits"))
    np.testing.assert_allclose(mlpack_aot.load(package).classify(TEXT), expected, atol=1e-6)
    assert mlpack.manifest(package)["functions"][0]["outputs"][0]["labels"] == ["a", "b", "c"]
    assert "abc"[expected.argmax()] in mlpack("run", package, "--text", TEXT).stdout.splitlines()[1].split()


def test_of_several_precisions_float32_is_taken(mlpack):
    files = text_encoder() | {
        "model.onnx": None,
        "onnx/model.onnx": encoder(),
        "onnx/model_q4.onnx": encoder("logits"),
    }
    folder = write_folder(mlpack, files)
    done = mlpack("build", folder)
    assert (
        "embed(" in done.stdout + done.stderr
        and "pick another with --onnx ENDING\n  endings: q4" in done.stderr
    )
    assert mlpack.manifest(mlpack.build(folder, "--onnx", "q4"))["functions"][0]["name"] == "classify"
    assert 'did you mean "q4"' in refusal(mlpack, files, "--onnx", "q44")


def test_a_folder_with_only_safetensors_gets_the_export_command(mlpack):
    files = {"model.safetensors": b"", "config.json": {"architectures": ["LlamaForCausalLM"]}}
    command = "optimum-cli export onnx --model 'my model' --task text-generation-with-past 'my model/onnx'"
    assert command in refusal(mlpack, files, name="my model")
    assert "a model of timm" in refusal(mlpack, files | {"config.json": {"pretrained_cfg": {"crop_pct": 1}}})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer.json": None}, "folder has no tokenizer.json"),
        ({"config.json": "{"}, "config.json"),
        ({"modules.json": modules("Transformer", "Dense")}, 'models.Dense", which is not supported'),
        (
            {"1_Pooling/config.json": {"pooling_mode_weightedmean_tokens": True}},
            "pooling_mode_weightedmean_tokens is true",
        ),
        ({"tokenizer_config.json": {"split_special_tokens": True}}, "split_special_tokens is true"),
        (text_encoder("logits", id2label={"0": "a"}), "has 1 labels, but the model has 3 classes"),
        (text_encoder("logits", problem_type="regression"), 'problem_type is "regression"'),
    ],
)
def test_refusals_name_the_cause(mlpack, files, message):
    assert message in refusal(mlpack, text_encoder() | files)


def test_settings_as_an_editor_saves_them(mlpack):
    files = text_encoder()
    for name in ("config.json", "tokenizer.json"):
        document = json.loads(files[name]) if name == "tokenizer.json" else files[name]
        files[name] = (
            json.dumps(document, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
        )
    np.testing.assert_allclose(built(mlpack, files).embed(TEXT), unit(outputs_of(TEXT).mean(0)), atol=1e-6)


def test_the_same_stages_wired_by_hand(mlpack):
    write_folder(mlpack, text_encoder() | {"model.onnx": None})
    spec = """
        functions:
          ids: {task: {kind: tokenize, folder: folder, batch: true, context: 20}}
          whole:
            task: {kind: embed, model: encoder.onnx, tokenizer: folder/tokenizer.json,
                   context: 9, truncate: true, pooling: max, normalize: false}
          pool: {task: {kind: pool, width: 3, context: 20}}
          table: {model: table.onnx, dims: {n: 1..20}}
          embed:
            pipeline: [{call: ids}, {call: table}, {call: pool}]
    """
    table = make_model(
        "g (int64[1,n] input_ids) => (last_hidden_state) { last_hidden_state = Gather(t, input_ids) }",
        {"t": seeded(0, 258, 3)},
    )
    module = mlpack_aot.load(compose(mlpack, spec, {"encoder.onnx": encoder(), "table.onnx": table}))
    np.testing.assert_allclose(module.whole(TEXT), outputs_of(TEXT, most=9).max(0), atol=1e-6)
    np.testing.assert_allclose(
        module.embed(TEXT), unit(seeded(0, 258, 3)[byte_tokenizer().encode(TEXT).ids].mean(0)), atol=1e-6
    )
