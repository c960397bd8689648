"""The figures that the benchmarks aim for. The tables do not show them: a miss is named on standard error."""

import sys

missed = []


def aim(is_met, what):
    if not is_met:
        missed.append(what)


def status(check=True):
    """The exit status of a benchmark that has measured everything."""
    for what in missed:
        print(f"short of its goal: {what}", file=sys.stderr)
    return 3 if check and missed else 0
