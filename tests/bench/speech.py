"""Times speech synthesis beside ONNX Runtime, on one sentence."""

import argparse
import os
import shlex
import statistics
import sys
import time

import goals
import measure
import mlpack_aot
import onnxruntime
from harness import BUILD, onnx_session
from narrow import built
from voices import MOST_DISTANCE, SENTENCE, VOICES, fetched, spectral_distance, steadied

GOAL = 1.3


def optimised_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def loaded(model, name, options):
    flags = [*VOICES[name].flags, *shlex.split(options.build_flags)]
    return mlpack_aot.load(built(model, name, flags), threads=1)["predict"]


def distances(name, options):
    """Ours and ONNX Runtime's, from the float model as ONNX Runtime computes it with no rewrites. Some styles
    magnify rounding far more than others, so each is the median of five."""
    voice = VOICES[name]
    calls = [voice.inputs(SENTENCE[: 20 + 10 * seed], seed) for seed in range(5)]
    for inputs in calls if voice.float_name else ():
        inputs["speed"] *= 100  # each phoneme then lasts one frame, however its duration is rounded
    copy = BUILD / "steadied.onnx"
    oracle = onnx_session(steadied(fetched(*VOICES[voice.float_name or name].source), copy))
    expected = [oracle.run(None, inputs)[0] for inputs in calls]
    steadied(fetched(*voice.source), copy)
    predict, session = loaded(copy, name, options), optimised_session(copy)
    copy.unlink()
    results = [predict(**inputs) for inputs in calls], [session.run(None, inputs)[0] for inputs in calls]
    return [statistics.median(map(spectral_distance, audio, expected)) for audio in results]


def race(name, options):
    """The table's cells, and the ratio of the peer's time to ours. Engines may round durations apart, so
    each one's time is for a second of its own speech."""
    ours, theirs = distances(name, options)
    assert ours <= max(MOST_DISTANCE, 1.25 * theirs), f"{name}: the distances are {ours} and {theirs}"

    voice = VOICES[name]
    model, inputs = fetched(*voice.source), voice.inputs(SENTENCE)
    predict, session = loaded(model, name, options), optimised_session(model)
    players = {
        measure.OURS: lambda: predict(**inputs),
        measure.BASELINE: lambda: session.run(None, inputs)[0],
    }
    lengths = {player: call().size / voice.rate for player, call in players.items()}
    times = {player: {} for player in players}
    for number in range(options.rounds):
        for player in sorted(players, reverse=number % 2 == 1):
            start = time.perf_counter()
            players[player]()
            times[player][number] = (time.perf_counter() - start) / lengths[player]
    own, peer = (measure.compare(times[player], times[measure.OURS]) for player in players)
    cells = [f"{lengths[measure.OURS]:.1f}", f"{own.seconds * 1e3:.0f}", f"{ours:.2f}"]
    return [*cells, f"{peer.ratio:.2f} ({theirs:.2f})"], peer.ratio


def main():
    parser = argparse.ArgumentParser("scripts/bench speech", description=__doc__)
    parser.add_argument(
        "voices", nargs="*", metavar="MODEL", help=f"of {', '.join(VOICES)}; the default is all"
    )
    options = measure.parse_race(parser, rounds=7)
    if unknown := set(options.voices) - set(VOICES):
        parser.error(f"there is no model {unknown.pop()}")

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| model | speech, s | ms for each | distance, dB | ratio (ONNX Runtime's distance) |")
    print("|---|--:|--:|--:|--:|")
    for name in options.voices or VOICES:
        cells, ratio = race(name, options)
        goals.aim(ratio >= GOAL, name)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return goals.status(options.check)


if __name__ == "__main__":
    sys.exit(main())
