"""Turns the benchmark's results, as --json writes them, into Markdown and a chart."""

from pathlib import Path
from statistics import geometric_mean, median

import goals
from measure import BASELINE, OURS, OURS_ALONE

TITLES = {
    OURS: "mlpack",
    BASELINE: "ONNX Runtime",
    OURS_ALONE: "mlpack, 1 thread",
    "openvino": "OpenVINO",
    "tvm": "TVM",
    "iree": "IREE",
}
GROUP_TITLES = {"main": "main models", "small": "small models", "unusual": "unusual networks"}


def table(header, rows):
    """Markdown that also lines up in a terminal. Every column but the first is aligned to the right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells):
        padded = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
        return f"| {' | '.join([cells[0].ljust(widths[0]), *padded[1:]])} |"

    return "\n".join(map(line, (header, rule, *rows)))


def duration(seconds):
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def size(count):
    return f"{count / 1e3:.1f} kB" if count < 1e6 else f"{count / 1e6:.1f} MB"


def ratio(model):
    return model["timings"][BASELINE]["ratio"]


def other_engines(results):
    timed = {name for model in results["models"] for name in model["timings"]}
    return [name for name in TITLES if name in timed - {OURS, BASELINE}]


def peak(results):
    return median(model["peak"] for model in results["models"])


def group_means(results):
    """(title, geometric mean, goal) of each group whose models were all measured."""
    ratios = {model["name"]: ratio(model) for model in results["models"]}
    return [
        (GROUP_TITLES[name], geometric_mean(ratios[member] for member in group["models"]), group["goal"])
        for name, group in results["groups"].items()
        if set(group["models"]) <= set(ratios)
    ]


def note_goals(results):
    models = [(model["name"], ratio(model), model["goal"]) for model in results["models"]]
    for name, value, goal in models + group_means(results):
        goals.aim(value >= goal, name)


def speed_table(results):
    others = other_engines(results)
    header = ["model", "mlpack", "ONNX Runtime", "ratio", "quartiles", "control", "share of peak"]
    rows = []
    for model in results["models"]:
        timings = model["timings"]
        share = model["flops"] / timings[OURS]["seconds"] / (peak(results) * results["threads"])
        rows.append(
            [
                model["name"],
                duration(timings[OURS]["seconds"]),
                duration(timings[BASELINE]["seconds"]),
                f"{ratio(model):.2f}",
                "{:.2f}-{:.2f}".format(*timings[BASELINE]["quartiles"]),
                f"{model['control']:.2f}",
                f"{share:.0%}" if share else "-",
                *(f"{timings[name]['ratio']:.2f}" if name in timings else "-" for name in others),
            ]
        )
    header += [TITLES[name] for name in others]
    for title, mean, _ in group_means(results):
        cells = [f"geometric mean, {title}", "", "", f"{mean:.2f}"]
        rows.append(cells + [""] * (len(header) - len(cells)))
    return table(header, rows)


def cost_table(results):
    header = [
        "model",
        "error",
        "build",
        "build memory",
        "package / model",
        "workspace",
        "arena / alive",
        "open",
    ]
    rows = [
        [
            model["name"],
            f"{model['error']:.0e}",
            f"{model['build_seconds']:.1f} s",
            f"{model['build_peak_bytes'] / 1e6:.0f} MB",
            f"{model['package_bytes'] / model['model_bytes']:.2f}",
            size(model["workspace_bytes"]),
            f"{model['arena_bytes'] / model['alive_bytes']:.2f}" if model["alive_bytes"] else "-",
            duration(model["open_seconds"]),
            duration(model["baseline_open_seconds"]),
        ]
        for model in results["models"]
    ]
    return table([*header, "ONNX Runtime's open"], rows)


def conditions(results):
    threads = "one thread" if results["threads"] == 1 else f"{results['threads']} threads"
    return f"batch {results['batch']}, {threads}"


def markdown(results):
    parts = []
    if results["models"]:
        versions = ", ".join(f"{TITLES[name]} {version}" for name, version in results["versions"].items())
        parts += [
            f"{conditions(results).capitalize()}, {results['rounds']} rounds; {versions}.\n"
            f"{results['cpu']}, variant `{results['models'][0]['variant']}`, with a measured "
            f"multiply-add peak of {peak(results) / 1e9:.0f} GFLOP/s a core.",
            speed_table(results),
            cost_table(results) if (results["batch"], results["threads"]) == (1, 1) else "",
        ]
    notes = [
        f"- {TITLES[peer]} on {model['name']}: {reason}"
        for model in results["models"]
        for peer, reason in model["declined"].items()
    ]
    notes += [f"- {name} was skipped: {reason}" for name, reason in results["skipped"].items()]
    notes += [f"- {name} FAILED: {reason}" for name, reason in results["failed"].items()]
    return "\n\n".join(filter(None, [*parts, "\n".join(notes)])) + "\n"


def draw_chart(results, path):
    """Each engine's speed relative to ONNX Runtime's, on a logarithmic axis."""
    import matplotlib
    from matplotlib.figure import Figure

    models = results["models"]
    rows = range(len(models))
    speeds = [ratio(model) for model in models]
    figure = Figure(figsize=(8, 1.3 + 0.28 * len(models)), layout="constrained")
    axes = figure.subplots()
    axes.barh(rows, [speed - 1 for speed in speeds], 0.62, left=1, color="#4c8fd0", label="mlpack")
    axes.axvline(1, color="black", linewidth=0.8)
    shown = list(speeds)
    for name, marker in zip(other_engines(results), "oD^s", strict=False):
        timed = [row for row in rows if name in models[row]["timings"]]
        values = [speeds[row] / models[row]["timings"][name]["ratio"] for row in timed]
        color = f"C{1 + 'oD^s'.index(marker)}"
        axes.scatter(values, timed, 18, color, marker, label=TITLES[name], zorder=3)
        shown += values

    axes.set_xscale("log")
    axes.set_xlim(min(0.9, min(shown) / 1.15), max(shown) * 1.15)
    left, right = axes.get_xlim()
    ticks = [tick for tick in (0.01, 0.03, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 20) if left <= tick <= right]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel(f"speed relative to ONNX Runtime ({conditions(results)})")
    axes.set_yticks(rows, [model["name"] for model in models])
    axes.set_ylim(len(models) - 0.4, -0.6)
    axes.secondary_yaxis("right").set_yticks(rows, [f"{speed:.2f}" for speed in speeds])
    axes.grid(axis="x", color="#dddddd")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mlpack"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def add_arguments(parser):
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write the tables to this file")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios")


def write(results, arguments):
    text = markdown(results)
    print(text, end="")
    if arguments.markdown:
        arguments.markdown.write_text(text)
    if arguments.chart and results["models"]:
        draw_chart(results, arguments.chart)
