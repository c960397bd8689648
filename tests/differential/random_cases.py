"""From a seed to a model, the flags to build it with, and its inputs. Seeds take the families in turn."""

from dataclasses import dataclass

import numpy as np
import random_layers as floats
import random_quantised as quantised
from random_graph import Graph, Unfit
from random_inputs import KINDS, ROWS, random_input


@dataclass
class Case:
    graph: Graph
    kinds: tuple = KINDS
    uses: str | None = None  # "strips", or an algorithm that the first node must get
    is_short_of_memory: bool = False

    def dim_flags(self):
        return [f"--dim={name}={least}..{most}" for name, (least, _, most) in self.graph.dims.items()]

    def calls(self):
        """Titles and inputs: every kind at the greatest sizes, and two kinds at each of the others."""
        g = self.graph
        plan = [(2, kind) for kind in self.kinds]
        if g.dims:
            plan += [(which, kind) for which in (0, 1) for kind in ("ordinary", g.pick(*self.kinds[1:]))]
        for which, kind in plan:
            inputs = {
                name: random_input(g.random, g.shape_at(shape, which), dtype, kind)
                for name, (shape, dtype) in g.inputs.items()
            }
            yield f"{('least', 'between', 'greatest')[which]}_{kind}", inputs


def sizes(g, least, most, *names):
    """Half of the graphs have free sizes."""
    is_free = g.chance(0.5)
    batch = g.free("n", 1, 3) if is_free and g.chance(0.4) else g.pick(1, 1, 2)
    lengths = [g.between(least, most) for _ in names]
    if is_free:
        lengths = [
            g.free(name, min(g.pick(1, 2, 4, 5), size), size)
            for name, size in zip(names, lengths, strict=True)
        ]
    return batch, *lengths


def a_map(g):
    least, most = (1, 9) if g.is_wide or g.chance(0.1) else (7, 26)
    batch, *lengths = sizes(g, least, most, "h", "w") if g.chance(0.7) else sizes(g, least, 6 * most, "t")
    return g.input([batch, floats.width(g), *lengths])


def tokens(g):
    """A decoder's few, a sentence, or more than attention takes at a time."""
    least, most = g.pick((1, 1), (2, 6), (7, 50), (7, 50), (7, 50), (100, 150))
    features = g.pick(128, 200, 288, 544) if g.is_wide else g.pick(8, 12, 16, 31, 32, 64)
    return g.input([*sizes(g, least, most, "t"), features])


def stages(g, x, layers, count):
    """Early values are outputs too, since a late one may depend on every element of the input."""
    for _ in range(count):
        x = g.grow(x, layers, g.between(1, 3))
        if g.chance(0.5):
            g.output(x)
    g.output(x)
    return x


def convolutional(g):
    x = a_map(g)
    if g.chance(0.3):
        x = g("Add", x, g.input(g.inputs[x.name][0]))
    x = stages(g, x, floats.MAPS * 2 + floats.ANY, 3)
    if g.chance(0.4):
        g.output(g.grow(x, [floats.classifier, lambda g, x: floats.attention(g, floats.to_tokens(g, x))]))
    return Case(g)


def sequential(g):
    x = tokens(g)
    if g.chance(0.3):
        *places, features = g.inputs[x.name][0]
        x = g("Add", x, g("Gather", g.normal(ROWS, features), g.input(places, np.int64)))
    stages(g, x, floats.TOKENS * 2 + floats.ANY, 2)
    return Case(g)


def mixed(g):
    """Mostly views and elementwise work, which fuse into the few kernels among them."""
    others = (floats.conv, floats.pool, floats.dense, floats.resize, floats.gated, *[floats.shuffle] * 4)
    stages(g, a_map(g), floats.ANY + others, 5)
    return Case(g)


def winograd(g):
    batch, *lengths = sizes(g, 24, 34, "h", "w") if g.chance(0.7) else sizes(g, 200, 400, "t")
    x = floats.wide_conv(g, g.input([batch, g.pick(32, 40, 48, 64), *lengths]))
    g.output(
        g.grow(x, [floats.wide_conv, floats.with_earlier, floats.pool, floats.pad, floats.activation], 2)
    )
    return Case(g, uses="winograd_line" if x.rank == 3 else g.pick("winograd2", "winograd4"))


def picture(g, side):
    """With few channels, so that the wide layers after it are what takes the memory."""
    g.most_elements, g.is_wide = 2_000_000, False
    height, width = g.between(side, side + 16), g.between(side, side + 16)
    if g.chance(0.5):
        height, width = g.free("h", g.pick(1, 3, 6), height), g.pick(width, width, 0) or g.free("w", 4, width)
    return g.input([1, g.pick(3, 4, 6), height, width])


LOCAL = (*[floats.conv] * 3, floats.pool, floats.pad, floats.slice_of, floats.with_constant, floats.branches)


def strips_for_cache(g):
    x = floats.inverted_residual(g, picture(g, 56), g.pick(48, 56, 67))
    g.output(g.grow(x, LOCAL, g.between(1, 3)))
    return Case(g, uses="strips")


def strips_for_memory(g):
    x = floats.inverted_residual(g, picture(g, 24), g.pick(48, 56, 67))
    g.most_elements = 8 * x.samples[-1].size
    layers = (*LOCAL, floats.residual, floats.with_earlier, floats.softmax, floats.activation)
    g.output(g.grow(x, layers, g.between(2, 4)))
    return Case(g, uses="strips", is_short_of_memory=True)


def first_codes(g, x, is_dyadic):
    """Also gives the kinds of input. NaN has no code, so it can reach only a quantiser that is an output."""
    is_exact = is_dyadic and g.chance(0.6)
    return quantised.quantise(g, x, g.pick(np.int8, np.uint8), is_dyadic, is_exact), KINDS[
        : 4 if is_exact else 5
    ]


def quantised_maps(g):
    x, kinds = first_codes(g, a_map(g), g.chance(0.5))
    x = stages(g, g.grow(x, [quantised.conv, quantised.qlinear_conv]), quantised.MAPS, 2)
    if g.chance(0.3):
        g.output(quantised.classifier(g, x))
    return Case(g, kinds)


def quantised_tokens(g):
    x, kinds = first_codes(g, tokens(g), g.chance(0.5))
    stages(g, x, quantised.TOKENS, 2)
    return Case(g, kinds)


def quantised_strips(g):
    x, kinds = first_codes(g, picture(g, 24), is_dyadic=True)
    x = quantised.inverted_residual(g, x, g.pick(80, 91, 96))
    g.most_elements = 8 * x.samples[-1].size
    g.output(g.grow(x, [quantised.conv, quantised.max_pool, quantised.qlinear_conv, quantised.residual], 2))
    return Case(g, kinds, uses="strips", is_short_of_memory=True)


def dynamically_quantised(g):
    """A tensor that is not finite has no scale."""
    x, layer = (tokens(g), quantised.dynamic_dense) if g.chance(0.6) else (a_map(g), quantised.dynamic_conv)
    stages(g, g.grow(x, [layer]), (layer, layer, floats.activation, floats.with_earlier), 2)
    return Case(g, KINDS[:3])


def narrow_weights(g):
    layers = (*[quantised.block_dense] * 3, quantised.narrow_dense, floats.activation, floats.token_norm)
    stages(g, quantised.block_dense(g, tokens(g)), layers, 2)
    return Case(g)


FAMILIES = (
    *(convolutional, sequential, mixed, quantised_maps, strips_for_cache, dynamically_quantised, winograd),
    *(convolutional, sequential, mixed, quantised_maps, quantised_strips, quantised_tokens, narrow_weights),
    *(convolutional, strips_for_memory),
)


def family_of(seed):
    return FAMILIES[seed % len(FAMILIES)]


def case_of(seed):
    random = np.random.default_rng(seed)
    for _ in range(20):
        try:
            return family_of(seed)(Graph(random, int(random.choice([18, 21, 23])), most_elements=150_000))
        except Unfit:
            continue
    raise AssertionError(f"seed {seed} grows no graph")
