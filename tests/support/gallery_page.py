"""A pytest plugin with which the tests of real models write docs/gallery.md.

A test that has held a model against its oracle calls the fixture `gallery`. With `--gallery` the page gets
that row; without, the test fails unless the page has it, apart from the sizes."""

import re
import shlex
from pathlib import Path

import pytest
from c_programs import library
from harness import ROOT
from published import CORPUS, address

PAGE = ROOT / "docs/gallery.md"
OPENING = """\
# Gallery

<!-- Written by `pytest --full --gallery -m gallery`. -->

These published models are known to work. A test builds each with the command shown, and requires the
agreement shown. "Within" is a share of an output's largest value. The library is the static one for x86-64,
with the weights and every variant's code. The workspace is the memory that calls need beside the stack.
"""
SECTIONS = {
    "tasks": "## Whole tasks\n\nUnless its row says otherwise, a folder is made by"
    " `python -m optimum.exporters.onnx --model REPOSITORY FOLDER`.\n",
    "onnx": "## ONNX files\n",
    "tflite": "## TFLite files\n",
}
COLUMNS = "| model | command | library | workspace | agreement |\n|---|---|--:|--:|---|"
ONLY_FOR_TESTS = ("--test-vector", "--test-tolerance")
rows = {}  # the section and the row, by the row's first cell


def pytest_addoption(parser):
    parser.addoption("--gallery", action="store_true", help="write the rows of docs/gallery.md")


def pytest_itemcollected(item):
    if "gallery" in item.fixturenames:
        item.add_marker("gallery")


def size_text(count):
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.{1 if count < 10 * scale else 0}f} {unit}"
    return f"{count} B"


def command_of(built, shown):
    words, flags = ["mlpack", "build", shown or built.model.name], iter(map(str, built.flags))
    for flag in flags:
        if flag in ONLY_FOR_TESTS:
            next(flags)
        elif flag != "--no-vectors":
            words.append(flag)
    return shlex.join(words)


@pytest.fixture
def gallery(request, mlpack):
    """gallery(source, agreement) describes the package that `mlpack` built last, with every variant.
    The source is a file of the corpus, or a repository of Hugging Face with a `note` on its form."""

    def add(source, agreement, note=None):
        built = mlpack.last_build
        assert built.every_variant, "the command that is shown must be the one that ran"
        if entry := CORPUS.get(source):
            title = f"[{entry['title']}]({address(entry, 'blob')})"
        else:
            title = f"`{source}`" + (f", {note}" if note else "")
        is_task = built.model.is_dir()
        command = command_of(built, Path(source).name if is_task else None)
        if not request.config.getoption("--gallery"):
            row = rf"(?m)^\| {re.escape(title)} \| `{re.escape(command)}` \|.*\| {re.escape(agreement)} \|$"
            assert re.search(row, PAGE.read_text()), "docs/gallery.md lacks this row: run with --gallery"
            return
        folder = mlpack.unpack(built.package)
        header = (folder / "include" / f"{mlpack.manifest(built.package)['name']}.h").read_text()
        sizes = (
            library(folder).stat().st_size,
            int(re.search(r"#define \w+_WORKSPACE_BYTES (\d+)", header)[1]),
        )
        row = f"| {title} | `{command}` | {' | '.join(map(size_text, sizes))} | {agreement} |"
        request.node.user_properties.append(
            ("gallery", ("tasks" if is_task else built.model.suffix[1:], row))
        )

    return add


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        for name, value in report.user_properties:
            if name == "gallery":
                rows[value[1].split(" | ")[0]] = value


def pytest_sessionfinish(session, exitstatus):
    """The page is written anew, so a run of some of its tests leaves only their rows."""
    if rows and exitstatus == 0 and not hasattr(session.config, "workerinput"):
        parts = [OPENING]
        for section, heading in SECTIONS.items():
            lines = sorted((row for kind, row in rows.values() if kind == section), key=str.casefold)
            parts += [heading, "\n".join([COLUMNS, *lines, ""])]
        PAGE.write_text("\n".join(parts))
