"""The harness for the manual's pages must notice a page that is untrue."""

import pytest
from pages import Page, agrees


def run(tmp_path, markdown, *headings, **options):
    (tmp_path / "page.md").write_text("# Title\n\n" + markdown)
    with Page(tmp_path / "page.md", tmp_path, **options) as page:
        return page.run(*headings)


def test_blocks_share_a_shell_and_its_files(tmp_path):
    markdown = (
        "```sh\n# set up\nmkdir sub && cd sub\nfor n in 1 2; do\n  word=x$n\ndone\n```\n\n"
        "```python\n# hello.py\nprint('hello')\n```\n\n"
        "    $ python \\\n        hello.py\n    hello\n"
        "    $ echo $word; false\n    x2\n    $ echo $?\n    1\n\n"
        "```python\nx = 6\n```\n\n```pycon\n>>> x * 7\n42\n```\n"
    )
    assert run(tmp_path, markdown) == "hello\nx2\n1\n"
    assert (tmp_path / "sub/hello.py").exists()


@pytest.mark.parametrize(
    "markdown",
    [
        "```sh\nfalse && true\ntrue\n```\n",
        "```sh\nfalse | cat\n```\n",
        "    $ echo one\n    two\n",
        "    $ echo one\n",
        "    $ echo one; false\n    one\n",
        "```python\n>>> 6 * 7\n43\n```\n",
        "```python\nraise ValueError\n```\n",
        "Nothing to run.\n",
    ],
)
def test_an_untrue_page_fails(tmp_path, markdown):
    with pytest.raises(AssertionError):
        run(tmp_path, markdown)


def test_sections_and_commands_can_be_left_out(tmp_path):
    markdown = "## A\n\n```sh\nfalse\n```\n\n## B\n\n### C\n\n```sh\nflash firmware\necho PORT\n```\n"
    assert run(tmp_path, markdown, "B", skip=["^flash"], replace={"PORT": 80}) == "80\n"


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("7  0.934125", "7 0.934126", True),
        ("7  0.934125", "7 0.936", False),
        ("7  0.934125", "8 0.934125", False),
        ("1000 bytes", "1001 bytes", False),
        ("took 1.5 ms", "took 820 µs", True),
        ("a\n...\nd", "a\nb\nc\nd", True),
        ("a\n...\nd", "a\nb\nc", False),
        ("sha256:... done", "sha256:abc done", True),
        ("a ...", "a b\nc", False),
    ],
)
def test_what_a_transcript_may_leave_open(shown, printed, expected):
    assert agrees(shown, printed) == expected
