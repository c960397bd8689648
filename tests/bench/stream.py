"""Times a causal WaveNet under --stream against the same network with states that are written by hand."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import engines
import measure
import numpy as np
import onnx
from harness import CORPUS, Mlpack, assert_agree, onnx_runtime

BLOCKS = (32, 512)
BLOCKS_CHECKED = 12


def states_of(path):
    """The flags that pair the model's further outputs with its further inputs."""
    graph = onnx.load(path).graph
    return [
        f"--state={output.name}={state.name}"
        for output, state in zip(graph.output[1:], graph.input[1:], strict=True)
    ]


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
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=CORPUS.parent / "cases/wavenet",
        help="with model.onnx and with_state.onnx",
    )
    options = measure.parse_race(parser, rounds=21)
    folder, flags = (
        options.folder.resolve(),
        ["--dim", f"n=1..{max(BLOCKS)}", "--no-vectors", *options.build_flags.split()],
    )
    with tempfile.TemporaryDirectory() as scratch:
        mlpack, by_hand = Mlpack(scratch), folder / "with_state.onnx"
        packages = {
            measure.OURS: mlpack.build(folder / "model.onnx", "--stream", "n", *flags),
            "by hand": mlpack.build(by_hand, *states_of(by_hand), *flags),
        }
        results = {size: race(folder, packages, size, options.rounds) for size in BLOCKS}
    print("| block | --stream, µs | states by hand, µs | ratio |\n|--:|--:|--:|--:|")
    for size, (ours, peer) in results.items():
        print(f"| {size} | {ours.seconds * 1e6:.1f} | {peer.seconds * 1e6:.1f} | {peer.ratio:.2f} |")
    return 3 if options.check and any(peer.ratio < 1 for _, peer in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
