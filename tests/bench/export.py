"""Writes models and their inputs into the cache. catalogue.py describes the files."""

import argparse
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import catalogue
import numpy as np
import onnx
import pretrained
import seeded
import static_quantization
import torch
from recipes import CENTRED, photos

RECIPES = pretrained.RECIPES | seeded.RECIPES

CORPUS_FILES = {
    "ultraface": "ultraface/version-RFB-320.onnx",
    "gtcrn_simple": "gtcrn/gtcrn_simple.onnx",
    "mnist_cntk": "mnist-cntk/mnist.onnx",
    "go1_policy": "go1-policy/go1_policy.onnx",
}


def export_torch(recipe, path, exporter, free_batch):
    free = {name: ({0: "batch"} if free_batch else {}) | recipe.free.get(name, {}) for name in recipe.inputs}
    # torch.export takes an extent of 1 for a constant.
    arguments = tuple(tensor[: 2 if free_batch else 1] for tensor in recipe.inputs.values())
    if exporter == "dynamo":
        shapes = torch.export.ShapesCollection()
        for tensor, axes in zip(arguments, free.values(), strict=True):
            shapes[tensor] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        options = {"dynamic_shapes": shapes.dynamic_shapes(recipe.network, arguments), "verbose": False}
    else:
        options = {"dynamic_axes": free, "opset_version": 17}
    with torch.no_grad():
        torch.onnx.export(
            recipe.network.eval(),
            arguments,
            path,
            input_names=list(recipe.inputs),
            output_names=recipe.outputs,
            dynamo=exporter == "dynamo",
            **options,
        )
    if exporter == "dynamo":
        name_dimensions(path, free)
    return {name: tensor.numpy()[: None if free_batch else 1] for name, tensor in recipe.inputs.items()}


def name_dimensions(path, free):
    """Replaces the names that torch.export made up for the inputs' free dimensions."""
    model = onnx.load(path, load_external_data=False)
    names = {
        port.type.tensor_type.shape.dim[axis].dim_param: name
        for port in model.graph.input
        for axis, name in free[port.name].items()
    }
    assert "" not in names, f"the exporter fixed the dimension {names['']}"
    for port in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        for dim in port.type.tensor_type.shape.dim:
            if dim.dim_param in names:
                dim.dim_param = names[dim.dim_param]
    path.write_bytes(model.SerializeToString())


def export_forest(path, free_batch):
    """It is trained on half of scikit-learn's digits. The inputs are the other half."""
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier

    pixels, labels = load_digits(return_X_y=True)
    forest = RandomForestClassifier(100, random_state=0).fit(pixels[::2], labels[::2])
    port = ("pixels", FloatTensorType([None if free_batch else 1, 64]))
    model = to_onnx(forest, initial_types=[port], options={"zipmap": False})
    if free_batch:
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, path)
    return {"pixels": pixels[1::2].astype(np.float32)[: None if free_batch else 1]}


def copy_from_corpus(name, path):
    shutil.copyfile(catalogue.corpus_file(CORPUS_FILES[name]), path)
    if name == "ultraface":
        return {"input": photos(240, 320, CENTRED)[:1].numpy()}
    graph = onnx.load(path).graph
    weights = {tensor.name for tensor in graph.initializer}
    return {
        port.name: torch.rand([dim.dim_value for dim in port.type.tensor_type.shape.dim]).numpy()
        for port in graph.input
        if port.name not in weights
    }


def write(name, path, exporter):
    """Writes a model, and gives its inputs."""
    base = name.removesuffix("_batch")
    torch.manual_seed(0)
    if name in CORPUS_FILES:
        return copy_from_corpus(name, path)
    if name in pretrained.PUBLISHED:
        shutil.copyfile(pretrained.download(*pretrained.PUBLISHED[name]), path)
        return {port: tensor.numpy() for port, tensor in pretrained.minilm().inputs.items()}
    if name.endswith("_qdq"):
        recipe = RECIPES[name.removesuffix("_qdq")]()
        inputs = export_torch(recipe, path, exporter, free_batch=False)
        static_quantization.quantize(path, {port: rows.numpy() for port, rows in recipe.inputs.items()})
        return inputs
    if base == "forest":
        return export_forest(path, free_batch=name != base)
    return export_torch(RECIPES[base](), path, exporter, free_batch=name != base)


def export(name, exporter):
    """The model's file appears last, so that an interrupted export does not count as done."""
    path = catalogue.model_path(name, exporter)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        np.savez(draft.with_suffix(".npz"), **write(name, draft, exporter))
        for file in sorted(draft.parent.iterdir(), key=lambda file: file == draft):
            file.replace(path.with_name(file.name))
    print(path, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("--exporter", choices=catalogue.EXPORTERS, default=catalogue.EXPORTERS[0])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    try:
        for name in arguments.names:
            export(name, arguments.exporter)
    except catalogue.Unavailable as reason:
        print(reason, file=sys.stderr)
        sys.exit(catalogue.UNAVAILABLE_STATUS)


if __name__ == "__main__":
    main()
