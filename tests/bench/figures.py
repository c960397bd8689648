"""Runs each benchmark that docs/performance.md shows, and puts what it prints on that page."""

import argparse
import re
import shlex
import subprocess
import sys

from harness import ROOT

PAGE = ROOT / "docs/performance.md"
# An indented command, and its output between two comments.
MEASURED = re.compile(r"(?m)^    (scripts/bench.*)\n\n<!-- printed -->\n((?s:.*?))<!-- end -->$")


def measured_again(page, run):
    """Yields the page after each command that `run` gives an output for."""
    for index, (command, _) in enumerate(MEASURED.findall(page)):
        if (printed := run(command)) is not None:
            start, end = list(MEASURED.finditer(page))[index].span(2)
            page = f"{page[:start]}{printed.strip()}\n{page[end:]}"
            yield page


def main():
    parser = argparse.ArgumentParser("scripts/bench all", description=__doc__)
    parser.add_argument(
        "words", nargs="*", metavar="WORD", help="run only the commands that have one of these"
    )
    words, failed = set(parser.parse_args().words), []

    def run(command):
        if words and words.isdisjoint(command.split()):
            return None
        print(f"\n$ {command}", flush=True)
        done = subprocess.run(shlex.split(command), cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
        print(done.stdout, flush=True)
        if done.returncode in (0, 3):  # a figure that is short of its goal is still the figure
            return done.stdout
        failed.append(command)
        return None

    for page in measured_again(PAGE.read_text(), run):
        PAGE.write_text(page)
    for command in failed:
        print(f"error: {command} failed, so its figures are those of an earlier run", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
