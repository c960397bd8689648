"""Well-known models, from both of PyTorch's exporters, agree with ONNX Runtime on real inputs."""

import catalogue
import costs
import pytest
from harness import assert_agree, onnx_runtime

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
@pytest.mark.parametrize(
    "name", ["resnet18", "mobilenet_v2", "minilm", "resnet50_transformers", "vit_base", "whisper_encoder"]
)
def test_agrees(mlpack, exported, name, exporter):
    mlpack.check(*exported(name, exporter), "--no-vectors")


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
        *(("minilm_free_length_batch", exporter, FREE_TOKENS) for exporter in catalogue.EXPORTERS),
        ("minilm_published", "torchscript", PUBLISHED_FREE_TOKENS),
    ],
    ids=[*catalogue.EXPORTERS, "published"],
)
def test_minilm_with_batch_and_length_free(mlpack, exported, name, exporter, flags):
    model, tokens = exported(name, exporter)
    package = mlpack.build(model, *flags)
    for inputs in token_batches(tokens):
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


def test_quantized_minilm(mlpack, exported):
    model, tokens = exported("minilm_quantized")
    package = mlpack.build(model, *PUBLISHED_FREE_TOKENS)
    for inputs in token_batches(tokens):
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


def test_minilm_package_is_small_and_builds_in_little_memory(exported, tmp_path):
    built = costs.build(exported("minilm")[0], tmp_path / "minilm.mlpk", [])
    assert built.package_bytes <= 1.15 * built.model_bytes
    assert built.build_peak_bytes < 1e9
