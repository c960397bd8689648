"""Well-known models, from both of PyTorch's exporters, agree with ONNX Runtime on real inputs."""

import catalogue
import costs
import numpy as np
import onnx
import pytest
from harness import assert_agree, onnx_runtime
from in_float64 import assert_near_float64

pytestmark = pytest.mark.full
both_exporters = pytest.mark.parametrize("exporter", catalogue.EXPORTERS)

FREE_TOKENS = ("--dim", "batch=1..4", "--dim", "seq=1..512")
PUBLISHED_FREE_TOKENS = ("--dim", "batch_size=1..4", "--dim", "sequence_length=1..512")


def token_batches(tokens):
    """From one token to the bounds. The second has rows with and without padding."""
    yield {name: rows[:1, :1] for name, rows in tokens.items()}
    yield {name: rows[::7] for name, rows in tokens.items()}
    yield {name: rows[:2, :37] for name, rows in tokens.items()}
    yield {name: rows.reshape(4, 512) for name, rows in tokens.items()}


@both_exporters
@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "minilm", "resnet50_transformers", "vit_base"])
def test_agrees(mlpack, exported, name, exporter):
    mlpack.check(*exported(name, exporter), "--no-vectors")


@both_exporters
def test_whispers_encoder_agrees(mlpack, exported, exporter):
    model, inputs = exported("whisper_encoder", exporter)
    assert_near_float64(mlpack.run(mlpack.build(model, "--no-vectors"), inputs), model, inputs)


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_timms_resnets_agree(mlpack, exported, gallery, name):
    mlpack.check(*exported(name), every_variant=True)
    gallery(f"timm/{name}.a1_in1k", "within 1e-05 of ONNX Runtime", "exported by PyTorch")


@pytest.mark.parametrize("name", [name for name, model in catalogue.MODELS.items() if model.has_batch])
def test_benchmark_model_agrees_with_a_free_batch(mlpack, exported, name):
    model, inputs = exported(f"{name}_batch")
    package = mlpack.build(model, "--dim", "batch=1..4", "--no-vectors")
    for batch in (1, 3):
        rows = {port: array[:batch] for port, array in inputs.items()}
        assert_agree(mlpack.run(package, rows), onnx_runtime(model, rows))


@pytest.mark.parametrize(
    ("name", "exporter", "flags"),
    [
        *(("minilm_sdpa_batch", exporter, FREE_TOKENS) for exporter in catalogue.EXPORTERS),
        ("minilm_published", "torchscript", PUBLISHED_FREE_TOKENS),
    ],
    ids=[*catalogue.EXPORTERS, "published"],
)
def test_minilm_with_batch_and_length_free(mlpack, exported, name, exporter, flags):
    model, tokens = exported(name, exporter)
    package = mlpack.build(model, *flags)
    *short, longest = token_batches(tokens)
    for inputs in short:
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))
    assert_near_float64(mlpack.run(package, longest), model, longest)


def cut_before_quantizing(model):
    """Makes each activation that is about to be quantised an output, and gives the quantiser an input."""
    model = onnx.load(model)
    cuts = {}
    for node in model.graph.node:
        if node.op_type == "DynamicQuantizeLinear":
            node.input[0] = cuts.setdefault(node.input[0], f"given_{len(cuts)}")
    return model, cuts


def test_quantized_minilm_agrees_between_its_quantizers(mlpack, exported):
    """Each stretch of the model starts from ONNX Runtime's activations.

    End to end, one float's last bit flips an 8-bit rounding, and that flips more in every later layer. ONNX
    Runtime with and without its rewrites then differs from itself by over 5% of the largest output.
    """
    path, tokens = exported("minilm_quantized")
    inputs = {name: rows[::7] for name, rows in tokens.items()}
    model, cuts = cut_before_quantizing(path)
    whole = onnx.load(path)
    whole.graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    expected = onnx_runtime(whole, inputs)

    for name, given in cuts.items():
        inputs[given] = expected[name]
        shape = ["batch_size", "sequence_length", expected[name].shape[2]]
        model.graph.input.append(onnx.helper.make_tensor_value_info(given, onnx.TensorProto.FLOAT, shape))
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    assert len(cuts) >= 4 * 6, "each of the six layers quantises four activations"
    assert_agree(mlpack.run(mlpack.build(model, *PUBLISHED_FREE_TOKENS, "--no-vectors"), inputs), expected)


def test_quantized_minilm_is_as_near_the_float_model_as_in_onnx_runtime(mlpack, exported, gallery):
    model, tokens = exported("minilm_quantized")
    package = mlpack.build(model, *PUBLISHED_FREE_TOKENS, every_variant=True)
    for inputs in token_batches(tokens):
        (exact,) = onnx_runtime(exported("minilm_published")[0], inputs).values()
        (theirs,) = onnx_runtime(model, inputs).values()
        (ours,) = mlpack.run(package, inputs).values()
        assert (ours.dtype, ours.shape) == (exact.dtype, exact.shape)
        assert np.linalg.norm(ours - exact) <= 1.1 * np.linalg.norm(theirs - exact)
    agreement = "at most 1.1 times as far from the float model as ONNX Runtime"
    gallery("Xenova/all-MiniLM-L6-v2", agreement, "its quantised file")


def test_minilm_package_is_small_and_builds_in_little_memory(exported, tmp_path):
    built = costs.build(exported("minilm")[0], tmp_path / "minilm.mlpk", [])
    assert built.package_bytes <= 1.15 * built.model_bytes
    assert built.build_peak_bytes < 1e9
