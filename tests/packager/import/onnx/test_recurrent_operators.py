"""RNN, GRU and LSTM against ONNX Runtime, in what ONNX's node tests leave out."""

import numpy as np
import pytest
from harness import onnx_runtime
from nodes import MICROSOFT, Data, check_nodes, const, free, node, refusal, side_by_side

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BATCH, FEATURES, HIDDEN = 3, 5, 6


def layer(data, op, steps=4, lengths=None, peepholes=False, free_axes=(), **attributes):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    width = GATES[op] * HIDDEN
    states = 2 if op == "LSTM" else 1
    x = data.normal(steps, BATCH, FEATURES)
    initial = [data.normal(directions, BATCH, HIDDEN) for _ in range(states)]
    if attributes.get("layout"):
        x, *initial = (array.transpose(1, 0, 2).copy() for array in (x, *initial))
    return node(
        op,
        free(x, *free_axes),
        const(data.normal(directions, width, FEATURES, scale=0.5)),
        const(data.normal(directions, width, HIDDEN, scale=0.5)),
        const(data.normal(directions, 2 * width)),
        None if lengths is None else np.array(lengths, np.int32),
        *[free(state, *[axis for axis in free_axes if axis == 1]) for state in initial],
        *([const(data.normal(directions, 3 * HIDDEN))] if peepholes else []),
        outputs=1 + states,
        hidden_size=HIDDEN,
        **attributes,
    )


@pytest.mark.parametrize(("op", "opset"), [("RNN", 7), ("GRU", 14), ("LSTM", 22)])
def test_directions_and_lengths(mlpack, op, opset):
    data = Data()
    nodes = [
        layer(data, op, steps=1),
        layer(data, op, direction="reverse", clip=0.8),
        layer(data, op, direction="bidirectional", lengths=[4, 2, 0]),
        layer(data, op, free_axes=(0, 1)),
    ]
    check_nodes(mlpack, nodes, opset)


def test_attributes(mlpack):
    data = Data()
    both_ways = {"direction": "bidirectional"}
    nodes = [
        layer(data, "GRU", linear_before_reset=1, lengths=[1, 4, 3], **both_ways),
        layer(data, "LSTM", peepholes=True, input_forget=1),
        layer(
            data,
            "LSTM",
            activations=["HardSigmoid", "Softsign", "ScaledTanh"],
            activation_alpha=[0.3, 1.5],
            activation_beta=[0.4, 0.7],
        ),
        layer(
            data,
            "GRU",
            activations=["Sigmoid", "LeakyRelu", "Sigmoid", "Elu"],
            activation_alpha=[0.2, 0.6],
            **both_ways,
        ),
        layer(data, "RNN", activations=["Affine"], activation_alpha=[0.5], activation_beta=[0.1]),
        layer(data, "RNN", activations=["Relu", "Softplus"], **both_ways),
    ]
    check_nodes(mlpack, nodes)


def test_batch_first_equals_time_first(mlpack):
    def transposed_by_hand(_model, _feeds):
        model, feeds, _ = side_by_side([layer(Data(), "LSTM", direction="bidirectional")], 22)
        (y_name, y), *states = onnx_runtime(model, feeds).items()
        return {y_name: y.transpose(2, 0, 1, 3)} | {name: x.transpose(1, 0, 2) for name, x in states}

    nodes = [layer(Data(), "LSTM", direction="bidirectional", layout=1)]
    check_nodes(mlpack, nodes, oracle=transposed_by_hand)


def test_dynamically_quantised_lstm(mlpack):
    data = Data()

    def quantised(*scale_shape):
        weights = [
            const(data.integers(-60, 60, 2, rows, 4 * HIDDEN, dtype=np.int8)) for rows in (FEATURES, HIDDEN)
        ]
        scale = const(data.uniform(0.005, 0.01, *scale_shape))
        zero = const(np.zeros(scale_shape, np.int8))
        inputs = [data.normal(4, 1, FEATURES), *weights, const(data.normal(2, 8 * HIDDEN)), *[None] * 4]
        return node(
            "DynamicQuantizeLSTM",
            *inputs,
            scale,
            zero,
            scale,
            zero,
            outputs=3,
            domain=MICROSOFT,
            hidden_size=HIDDEN,
            direction="bidirectional",
        )

    check_nodes(mlpack, [quantised(2), quantised(2, 4 * HIDDEN)])


def test_an_unknown_activation_is_refused(mlpack):
    assert '"Cosine" is not supported' in refusal(mlpack, [layer(Data(), "RNN", activations=["Cosine"])])
