"""Times a causal WaveNet under --stream against the same network with states that are written by hand."""

import argparse
import sys
import tempfile
import time

import engines
import measure
import numpy as np
from harness import Mlpack, assert_agree, make_model, onnx_runtime

BLOCKS = (32, 512)
BLOCKS_CHECKED = 12


def wavenet(by_hand):
    """A guitar amplifier's: two stacks of ten dilated layers, each of which also hears the input.
    `by_hand` gives each layer its past as an input, and its next past as an output."""
    random = np.random.default_rng(0)
    nodes, weights, inputs, outputs = [], {"axis": np.int64([2]), "end": np.int64([2**62])}, [], []

    def add(operator, *operands):
        nodes.append(f"v{len(nodes)} = {operator}({', '.join(operands)})")
        return f"v{len(nodes) - 1}"

    def constant(array):
        weights[f"w{len(weights)}"] = array
        return f"w{len(weights) - 1}"

    def conv(x, shape, attributes=""):
        spread = np.prod(shape[1:]) ** -0.5
        return add(f"Conv{attributes}", x, constant(random.uniform(-spread, spread, shape).astype("f")))

    def causal(x, width, dilation):
        reach, number = 2 * dilation, len(inputs)
        if by_hand:
            x = add("Concat<axis=2>", f"past_{number}", x)
            nodes.append(f"next_{number} = Slice({x}, {constant(np.int64([-reach]))}, end, axis)")
            inputs.append(f", float[1,{width},{reach}] past_{number}")
            outputs.append(f", float[1,{width},{reach}] next_{number}")
        return conv(x, (width, width, 3), f"<dilations=[{dilation}], pads=[{0 if by_hand else reach},0]>")

    x, head, before = "x", None, 1
    for width, after in ((16, 8), (8, 1)):
        x = conv(x, (width, before, 1))
        for layer in range(10):
            heard = add("Tanh", add("Add", causal(x, width, 2**layer), conv("x", (width, 1, 1))))
            head = add("Add", head, heard) if head else heard
            x = add("Add", x, conv(heard, (width, width, 1)))
        head, before = conv(head, (after, width, 1)), width
    ports = f"(float[1,1,n] x{''.join(inputs)}) => (float[1,1,n] y{''.join(outputs)})"
    return make_model(f"wavenet {ports} {{ {' '.join(nodes)} y = Identity({head}) }}", weights)


def race(folder, packages, size, rounds):
    signal = np.random.default_rng(0).uniform(-1, 1, (1, 1, size * BLOCKS_CHECKED)).astype(np.float32)
    [(name, whole)] = onnx_runtime(folder / "model.onnx", {"x": signal}).items()
    samples = [{"x": engines.aligned(block)} for block in np.split(signal, BLOCKS_CHECKED, -1)]
    expected = [{name: block} for block in np.split(whole, BLOCKS_CHECKED, -1)]
    players = {
        key: engines.Mlpack(engines.Workload(folder, samples, expected), 1, package)
        for key, package in packages.items()
    }
    for player in players.values():
        blocks = []
        for _ in samples:
            player.seconds(1)
            blocks.append(player.outputs[name].copy())
        assert_agree({name: np.concatenate(blocks, -1)}, {name: whole})
    times, _ = measure.take_turns(players, measure.Settings([0], 1, rounds, [], None, time.CLOCK_MONOTONIC))
    return [measure.compare(times[key], times[measure.OURS]) for key in packages]


def main():
    parser = argparse.ArgumentParser("scripts/bench stream", description=__doc__)
    options = measure.parse_race(parser, rounds=21)
    flags = ["--dim", f"n=1..{max(BLOCKS)}", "--no-vectors", *options.build_flags.split()]
    with tempfile.TemporaryDirectory() as scratch:
        mlpack = Mlpack(scratch)
        states = "--state", "next_*=past_*"
        packages = {
            measure.OURS: mlpack.build(wavenet(by_hand=False), "--stream", "n", *flags),
            "by hand": mlpack.build(wavenet(by_hand=True), *states, *flags, name="by_hand"),
        }
        results = {size: race(mlpack.folder, packages, size, options.rounds) for size in BLOCKS}
    print("| block | --stream, µs | states by hand, µs | ratio |\n|--:|--:|--:|--:|")
    for size, (ours, peer) in results.items():
        print(f"| {size} | {ours.seconds * 1e6:.1f} | {peer.seconds * 1e6:.1f} | {peer.ratio:.2f} |")
    return 3 if options.check and any(peer.ratio < 1 for _, peer in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
