"""Checks every engine's outputs for one model, then times the engines against each other.

A shared machine's speed drifts by tens of percent within seconds. So the engines take many short turns in a
shuffled order, and a ratio is the median over the rounds of the ratio within a round. A second session of
ONNX Runtime takes turns too: how far it scores from 1 against the first shows what is left of the noise.
"""

import os
import random
import statistics
import time
from dataclasses import dataclass, field

import compilers
import engines
import numpy as np
from harness import assert_agree
from operations import run_and_count

OURS = "mlpack"
BASELINE = "onnxruntime"
CONTROL = "control"
OURS_ALONE = "mlpack-1-thread"
PEERS = {"openvino": engines.OpenVino, "tvm": compilers.Tvm, "iree": compilers.Iree}

TURN_SECONDS = 0.015
SLOW_CALL_SECONDS = 0.25  # a peer that is slower than this sits out some rounds


@dataclass(frozen=True)
class Settings:
    cores: list[int]  # one for each thread
    rows: int
    rounds: int
    peers: list[str]
    variant: str | None
    clock: int


@dataclass
class Timing:
    seconds: float  # the median call
    ratio: float  # this engine's time over ours
    quartiles: list[float]  # of the ratio


@dataclass
class Measurement:
    variant: str
    flops: int
    peak: float  # operations a second on one core: the best reading between the rounds
    error: float  # our largest difference from the reference, as a share of the output's largest value
    control: float
    baseline_open_seconds: float
    timings: dict[str, Timing]
    declined: dict[str, str] = field(default_factory=dict)  # why a peer has no timing


def load_samples(path, rows, varied):
    """The file's first rows as one call or, for a varied model, all of its rows as many calls."""
    with np.load(path) as file:
        arrays = dict(file)
    if rows == 1 and not varied:
        return [{name: engines.aligned(array) for name, array in arrays.items()}]
    available = len(next(iter(arrays.values())))
    starts = range(0, max(available - rows, 0) + 1, rows) if varied else [0]
    return [
        {
            name: engines.aligned(a.take(range(start, start + rows), 0, mode="wrap"))
            for name, a in arrays.items()
        }
        for start in starts
    ]


def check(engine, workload):
    """Runs each sample once, requires agreement with the reference, and gives the largest error."""
    errors = [0.0]
    for expected in workload.expected:
        engine.seconds(1)
        assert_agree(engine.outputs, expected)
        errors += [
            float(np.abs(engine.outputs[name] - wanted).max() / np.abs(wanted).max())
            for name, wanted in expected.items()
            if wanted.dtype.kind == "f" and wanted.any()
        ]
    return max(errors)


def wait_until_idle():
    """Thread pools spin for a while after a call, which would take a core from the next engine."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def calls_in_a_turn(engine, clock):
    """How many calls fill a turn, and the time of one."""
    calls = 1
    while (seconds := engine.seconds(calls, clock)) * calls < TURN_SECONDS / 2:
        calls *= 4
    return max(1, round(TURN_SECONDS / seconds)), seconds


def take_turns(players, settings):
    """Each engine's time for a call by round, and the core's peak."""
    turns = {name: calls_in_a_turn(engine, settings.clock) for name, engine in players.items()}
    times = {name: {} for name in players}
    shuffler = random.Random(0)
    peak = 0
    for number in range(settings.rounds):
        for name in shuffler.sample(list(players), len(players)):
            calls, seconds = turns[name]
            if name in PEERS and number % (1 + int(seconds / SLOW_CALL_SECONDS)) != 0:
                continue
            if len(settings.cores) > 1:
                wait_until_idle()
            players[name].seconds(1 + calls // 8)  # refills the caches and wakes the pool
            times[name][number] = players[name].seconds(calls, settings.clock)
        peak = max(peak, engines.peak(players[OURS].variant, settings.clock))
    return times, peak


def parse_race(parser, rounds):
    """Adds the flags that the smaller benchmarks share, and parses."""
    parser.add_argument("--rounds", type=int, default=rounds, metavar="N", help="turns for each engine")
    parser.add_argument("--build-flags", default="", metavar="=FLAGS", help="further flags for mlpack build")
    parser.add_argument("--check", action="store_true", help="exit with 3 if a goal is missed")
    return parser.parse_args()


def compare(times, reference):
    ratios = [seconds / reference[number] for number, seconds in times.items()]
    low, middle, high = np.percentile(ratios, (25, 50, 75)).tolist()
    return Timing(statistics.median(times.values()), middle, [low, high])


def summary(error):
    """The start of a peer's message, on one line."""
    return " ".join(str(error).split())[:200]


def measure(model, inputs, varied, package, settings):
    """This pins the calling process and leaves the engines open, so it belongs in a process of its own."""
    os.sched_setaffinity(0, settings.cores)
    threads = len(settings.cores)
    samples = load_samples(inputs, settings.rows, varied)
    expected, flops = run_and_count(model, samples)
    workload = engines.Workload(model, samples, expected)

    players = {
        OURS: engines.Mlpack(workload, threads, package, settings.variant),
        BASELINE: engines.OnnxRuntime(workload, threads),
        CONTROL: engines.OnnxRuntime(workload, threads),
    }
    if threads > 1:
        players[OURS_ALONE] = engines.Mlpack(workload, 1, package, settings.variant)
    errors = {name: check(engine, workload) for name, engine in players.items()}

    declined = {}
    for name in settings.peers:
        try:
            peer = PEERS[name](workload, threads)
            check(peer, workload)
            players[name] = peer
        except engines.Declined as error:
            declined[name] = summary(error)
        except AssertionError as error:
            declined[name] = f"wrong outputs: {summary(error)}"

    times, peak = take_turns(players, settings)
    return Measurement(
        variant=players[OURS].variant,
        flops=flops,
        peak=peak,
        error=errors[OURS],
        control=compare(times.pop(CONTROL), times[BASELINE]).ratio,
        baseline_open_seconds=min(players[name].open_seconds for name in (BASELINE, CONTROL)),
        timings={name: compare(own, times[OURS]) for name, own in times.items()},
        declined=declined,
    )
