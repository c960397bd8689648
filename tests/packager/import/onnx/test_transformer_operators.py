"""Attention and the fused layers of optimised transformer files, against ONNX Runtime."""

from functools import partial

import numpy as np
from nodes import MICROSOFT, Data, check_nodes, const, free, node, reference, refusal

microsoft = partial(node, domain=MICROSOFT)


def int32(*values):
    return np.array(values, np.int32)


def angles(data, *shape):
    turns = data.uniform(0, 6, *shape)
    return const(np.cos(turns)), const(np.sin(turns))


def test_standard_attention_with_free_lengths(mlpack):
    data = Data()
    queries, keys, values = (free(data.normal(2, 3, width), 0, 1) for width in (32, 16, 12))
    past = [free(data.normal(2, 2, 5, width), 0, 2) for width in (8, 6)]
    nodes = [
        node(
            "Attention",
            queries,
            keys,
            values,
            None,
            *past,
            outputs=3,
            q_num_heads=4,
            kv_num_heads=2,
            is_causal=1,
        ),
        node(
            "RotaryEmbedding",
            queries,
            *angles(data, 9, 2),
            free(data.integers(0, 9, 2, 3), 0, 1),
            num_heads=4,
            rotary_embedding_dim=4,
        ),
    ]
    check_nodes(mlpack, nodes, 23)


def test_linear_attention_and_causal_convolution_with_free_lengths(mlpack):
    data = Data()
    queries, keys, values, decays, rates = (
        free(data.normal(2, 5, width, scale=0.4), 0, 1) for width in (16, 8, 6, 8, 2)
    )
    nodes = [
        node(
            "LinearAttention",
            queries,
            keys,
            values,
            None,
            decays,
            rates,
            outputs=2,
            q_num_heads=4,
            kv_num_heads=2,
        ),
        node(
            "CausalConvWithState",
            free(data.normal(2, 3, 5), 2),
            const(data.normal(3, 1, 4)),
            None,
            data.normal(2, 3, 3),
            outputs=2,
            activation="silu",
        ),
    ]
    check_nodes(mlpack, nodes, 27, oracle=reference)


def test_packed_attention(mlpack):
    data = Data()
    x = data.normal(2, 5, 12)
    layer = [const(data.normal(12, 24, scale=0.3)), const(data.normal(24))]
    flags = int32([1, 1, 1, 0, 0], [0, 1, 1, 1, 1])
    stored = [
        data.integers(0, 256, 2, 5, 12, dtype=np.uint8),
        const(data.integers(-64, 64, 12, 24, dtype=np.int8)),
    ]
    scales = [np.float32(0.01), const(data.uniform(0.005, 0.01, 24))]
    nodes = [
        microsoft("Attention", free(x, 0, 1), *layer, free(flags, 0, 1), num_heads=2),
        microsoft(
            "Attention", free(x, 0), *layer, free(int32(3, 5), 0), num_heads=2, qkv_hidden_sizes=[6, 6, 12]
        ),
        microsoft(
            "Attention", x, *layer, int32(4, 5, 1, 2), None, data.normal(1, 2, 5, 5), num_heads=2, scale=0.2
        ),
        microsoft(
            "Attention",
            x,
            *layer,
            data.integers(0, 2, 2, 5, 5, dtype=np.int32),
            num_heads=2,
            mask_filter_value=-5.0,
        ),
        microsoft(
            "Attention",
            x,
            *layer,
            None,
            free(data.normal(2, 2, 2, 3, 4), 3),
            outputs=2,
            num_heads=2,
            unidirectional=1,
        ),
        microsoft("QAttention", *stored, layer[1], *scales, int32(3, 5), np.uint8(128), num_heads=2),
    ]
    check_nodes(mlpack, nodes)


def test_multi_head_attention(mlpack):
    data = Data()
    queries, keys, values = data.normal(2, 3, 8), data.normal(2, 4, 8), data.normal(2, 4, 8)
    bias = const(data.normal(24))
    cache = [data.normal(2, 2, 5, 4) for _ in range(2)]
    attention = partial(microsoft, "MultiHeadAttention", num_heads=2)
    nodes = [
        attention(
            free(queries, 1), free(keys, 1), free(values, 1), bias, int32(2, 4), data.normal(2, 1, 3, 4)
        ),
        attention(queries, *cache, bias, int32([1, 1, 0, 1, 0], [1] * 5)),
        attention(keys, keys, values, bias, None, None, *cache, outputs=3, unidirectional=1),
    ]
    check_nodes(mlpack, nodes)


def test_group_query_attention(mlpack):
    data = Data()

    def attention(tokens, past, lengths, *rest, packed=False, **attributes):
        batch = len(lengths)
        fresh = [data.normal(batch, tokens, width) for width in (64, 32, 32)]
        if packed:
            fresh = [np.concatenate(fresh, 2), None, None]
        cache = [free(data.normal(batch, 2, past, 16), 2) if past else None for _ in range(2)]
        counts = [int32(*lengths) - 1, np.int32(max(lengths))]
        return microsoft(
            "GroupQueryAttention",
            *fresh,
            *cache,
            *counts,
            *rest,
            outputs=3,
            num_heads=4,
            kv_num_heads=2,
            **attributes,
        )

    rotation = angles(data, 16, 8)
    nodes = [
        attention(5, 0, [5, 5], *rotation, do_rotary=1, packed=True),
        attention(1, 6, [7, 7], *rotation, do_rotary=1, rotary_interleaved=1, softcap=2.0),
        attention(3, 4, [7], local_window_size=3, scale=0.1),
        attention(
            3,
            4,
            [7],
            *rotation,
            np.array([[9, 2, 5]]),
            data.normal(1, 1, 3, 7),
            const(data.normal(4)),
            do_rotary=1,
        ),
        attention(4, 0, [4], smooth_softmax=1),
    ]
    # Sequences of different lengths in a buffer that is longer than both. ONNX Runtime clears the rest.
    nodes.append(attention(1, 9, [3, 6], *rotation, do_rotary=1))
    for cache in nodes[-1].inputs[3:5]:
        cache.array[0, :, 3:] = cache.array[1, :, 6:] = 0
    check_nodes(mlpack, nodes)


def test_a_quantised_cache_is_refused(mlpack):
    x = Data().normal(1, 1, 8)
    attention = microsoft(
        "GroupQueryAttention",
        x,
        x,
        x,
        None,
        None,
        int32(0),
        np.int32(1),
        num_heads=1,
        kv_num_heads=1,
        k_quant_type="PER_TENSOR",
    )
    assert "k_quant_type" in refusal(mlpack, [attention])


def test_rotary_embedding(mlpack):
    data = Data()
    nodes = [
        microsoft("RotaryEmbedding", free(data.normal(2, 3, 16), 1), np.array([4]), *angles(data, 9, 4)),
        microsoft(
            "RotaryEmbedding",
            data.normal(2, 2, 3, 8),
            data.integers(0, 9, 2, 3),
            *angles(data, 9, 2),
            interleaved=1,
            rotary_embedding_dim=4,
            num_heads=2,
        ),
    ]
    check_nodes(mlpack, nodes)


def test_normalisations(mlpack):
    data = Data()
    x, skip = free(data.normal(2, 5, 8), 0, 1), free(data.normal(2, 5, 8), 0, 1)
    scale, shift, bias = (const(data.normal(8)) for _ in range(3))
    ids = [free(data.integers(0, count, 2, 5, dtype=np.int32), 0, 1) for count in (11, 2)]
    mask = free(int32([1, 1, 1, 0, 0], [1] * 5), 0, 1)
    tables = [const(data.normal(rows, 8)) for rows in (11, 9, 2)]
    stored = [
        const(data.integers(0, 256, *shape, dtype=np.uint8))
        for shape in [(11, 8), (9, 8), (2, 8), (8,), (8,)]
    ]
    units = [const(0.01 * i) for i in range(1, 6)] + [const(100 + i, np.uint8) for i in range(5)]
    nodes = [
        microsoft("SkipLayerNormalization", x, skip, scale, shift, bias, outputs=(0, 3), epsilon=0.01),
        microsoft("SkipSimplifiedLayerNormalization", x, skip, scale, bias, outputs=(0, 3)),
        node("SimplifiedLayerNormalization", x, scale, epsilon=0.01),
        microsoft("EmbedLayerNormalization", *ids, *tables, scale, shift, mask, outputs=3),
        microsoft(
            "EmbedLayerNormalization", ids[0], None, *tables[:2], None, scale, shift, None, ids[1], outputs=2
        ),
        microsoft("QEmbedLayerNormalization", *ids, *stored, mask, *units, outputs=2),
    ]
    check_nodes(mlpack, nodes)


def test_simplified_normalisation_has_the_type_of_its_scale(mlpack):
    data = Data()
    nodes = [
        node("SimplifiedLayerNormalization", data.normal(3, 8, dtype=own), data.normal(8, dtype=scale))
        for own, scale in [(np.float16, np.float32), (np.float32, np.float16)]
    ]
    check_nodes(mlpack, nodes, tolerance=2e-3)  # two steps of float16


def test_fused_layers(mlpack):
    data = Data()
    x, bias = data.normal(3, 8, scale=2), const(data.normal(8))
    conv = [data.normal(1, 3, 5, 5), const(data.normal(8, 3, 3, 3)), bias]
    nodes = [
        microsoft("Gelu", x),
        microsoft("BiasGelu", x, bias),
        microsoft("FastGelu", x, bias),
        microsoft("QuickGelu", x),
        microsoft("FusedMatMul", data.normal(2, 4, 3), data.normal(2, 5, 4), transA=1, transB=1, alpha=0.5),
        microsoft(
            "FusedMatMul", data.normal(3, 2, 4), data.normal(5, 2, 4), transBatchA=1, transBatchB=1, transB=1
        ),
        microsoft(
            "FusedGemm",
            x,
            const(data.normal(8, 8)),
            bias,
            transB=1,
            beta=2.0,
            activation="LeakyRelu",
            activation_alpha=0.3,
        ),
        microsoft("FusedConv", *conv, data.normal(1, 8, 3, 3), activation="Relu"),
        microsoft("FusedConv", *conv, pads=[1] * 4, activation="Clip", activation_params=[0.0, 6.0]),
        microsoft("FusedConv", *conv, activation="HardSigmoid", activation_params=[0.1, 0.4]),
    ]
    check_nodes(mlpack, nodes)
