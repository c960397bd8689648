"""What holds for the whole manual: its links, the files and flags that it names, and each command's help."""

import functools
import re
import shlex
from pathlib import Path

import pytest
from harness import MLPACK, ROOT, execute
from pages import read_blocks

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "examples/**/*.md", "runtime/*/*.md")
    for path in ROOT.glob(pattern)
)
FOLDERS = "cli|cmake|docs|examples|formats|packager|runtime|scripts|tests"


def prose_of(path):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", Path(path).read_text())


def anchors_of(path):
    """As GitHub makes them from the headings."""
    anchors = set(re.findall(r'<a (?:id|name)="([^"]+)"', Path(path).read_text()))
    for heading in re.findall(r"(?m)^#+ (.*)", prose_of(path)):
        anchor = name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{name}-{repeats}"
        anchors.add(anchor)
    return anchors


def links_of(page):
    """Pairs of a file and an anchor, which may be empty."""
    text = re.sub(r"`[^`\n]*`", "", prose_of(ROOT / page))
    for link in re.findall(r"\]\(([^)\s]+)\)", text):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            yield ((ROOT / page).parent / path if path else ROOT / page).resolve(), anchor


@functools.cache
def helps():
    """The help of each command that `mlpack --help` lists."""
    listing = execute(MLPACK, "--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    return {name: execute(MLPACK, name, "--help").stdout for name in re.findall(r"(?m)^  (\S+)", listing)}


def unknown_flags(line):
    """Those in a line that calls mlpack, as far as the call goes."""
    unknown = []
    for command, rest in re.findall(r"(?:^|[\s/(])mlpack ([a-z]+)\b([^|;&#)\n]*)", line):
        if command in helps():
            flags = re.findall(r"(?<![^\s\[])--?[A-Za-z][\w-]*", re.sub(r"\"[^\"]*\"|'[^']*'", "", rest))
            listed = re.findall(r"--?[A-Za-z][\w-]*", re.sub(r"(?m)^  mlpack .*", "", helps()[command]))
            unknown += [f"{command} {flag}" for flag in flags if flag not in [*listed, "--help"]]
    return unknown


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for path, anchor in links_of(page):
        assert path.exists(), f"{page} links to {path}"
        assert not anchor or anchor in anchors_of(path), f"{page} links to {path.name}#{anchor}"


def test_every_page_is_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        page = waiting.pop()
        if page not in reached and page.suffix == ".md" and page.exists():
            reached.add(page)
            waiting += [path for path, _ in links_of(page)]
    assert set(ROOT.glob("docs/**/*.md")) - reached == set()


@pytest.mark.parametrize("page", PAGES)
def test_named_sources_exist(page):
    """A package has `cmake/` and `tests/` too; its paths have capitals that stand for names."""
    named = re.findall(
        rf"(?<![\w/.$-])(?:{FOLDERS})/[a-z0-9_./-]*\w(?![\w/{{*-]|\.[\w{{*])", (ROOT / page).read_text()
    )
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES)
def test_shown_flags_exist(page):
    spans = re.findall(r"`([^`\n]+)`", prose_of(ROOT / page))
    blocks = [block.text.replace("\\\n", " ") for block in read_blocks((ROOT / page).read_text())]
    assert [flag for text in spans + blocks for flag in unknown_flags(text)] == []


def test_every_page_with_commands_has_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    tested = re.findall(r'Page\(\s*"([^"]+)"', tests)
    shown = [page for page in PAGES if any(block.kind for block in read_blocks((ROOT / page).read_text()))]
    assert [page for page in shown if page not in tested] == []


def test_every_command_has_examples_and_is_in_the_manual():
    assert {"build", "inspect", "run"} < set(helps())
    overview = (ROOT / "docs/command-line.md").read_text()
    for command, text in helps().items():
        examples = text.partition("Examples:\n")[2].partition("\n\n")[0].splitlines()
        assert any(["mlpack", command] == shlex.split(line)[:2] for line in examples), command
        assert [flag for line in examples for flag in unknown_flags(line)] == []
        assert execute(MLPACK, "help", command).stdout == text
        assert f"`{command}`" in overview
    assert "Examples:\n" in execute(MLPACK, "--help").stdout


def test_a_flag_that_does_not_exist_is_noticed():
    assert unknown_flags("build/bin/mlpack run a.mlpk -i x --benchmark | grep -v x") == ["run --benchmark"]
