"""Runs the commands and programs that a page of the manual shows, and compares what they print.

    def test_the_page(tmp_path):
        with Page("docs/example.md", tmp_path, files={"model.onnx": DIGITS / "digits.onnx"}) as page:
            printed = page.run()            # or page.run("A heading", "Another")

Blocks of code are taken in the page's order. They share one bash, so variables, `cd` and `&` carry over.

| block | what happens |
|---|---|
| fenced; its first line is a comment that names a file: `/* main.c */`, `# mlpack.yaml` | is saved |
| fenced as `sh`, or indented and starting with `mlpack ` | each command must succeed |
| starting with `$ ` | a transcript: each command must also print what is shown |
| fenced as `python`, or starting with `>>> ` | those of one run() share an interpreter; `>>>` is a doctest |
| any other | is left alone; `page.code("rust")` gives such blocks to a test |

In a transcript, `...` stands for any text, runs of spaces are equal, times are not compared, and other
numbers with a decimal point may differ in the fourth digit. A command may fail only if its output starts a
line with `error:`, or if the next command is `echo $?`.

The folder holds a copy of `examples/`. `$MLPK` is the checkout, and `mlpack` and `python` are on the PATH.
"""

import contextlib
import difflib
import math
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from harness import BUILD, MLPACK, ROOT, SITE

TIMEOUT = 600
FILE_NAME = re.compile(
    r"(?:/\*|//|#) ((?:[\w-]+/)*(?:[\w-]+\.[a-z]\w*|Makefile|Dockerfile))(?:[:,] .*| \*/)?$"
)
TIME = r"\d+(?:\.\d+)? (?:ns|µs|us|ms|s)\b"
DECIMAL = r"-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]\d+)"
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"

RUN_PYTHON = """\
import doctest, sys
names = {"__name__": "__main__"}
sys.path.insert(0, "")
for place, text in %r:
    if not text.startswith(">>> "):
        exec(compile(text, place, "exec"), names)
        continue
    test = doctest.DocTestParser().get_doctest(text, names, place, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    if runner.run(test, clear_globs=False).failed:
        sys.exit(1)
    names.update(test.globs)
"""


@dataclass
class Block:
    language: str | None  # None for an indented block
    text: str
    line: int
    headings: tuple[str, ...]  # those that it stands under, outermost first

    @property
    def kind(self):
        if self.language is not None and FILE_NAME.match(self.text.partition("\n")[0]):
            return "file"
        if self.text.startswith("$ "):
            return "transcript"
        if self.language == "sh" or (self.language is None and self.text.startswith("mlpack ")):
            return "commands"
        if self.language == "python" or self.text.startswith(">>> "):
            return "python"
        return None


def read_blocks(markdown):
    pattern = re.compile(
        r"^(?P<level>#+) (?P<heading>.*)$"
        r"|^(?P<margin> *)```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?)(?P=margin)```$"
        r"|(?<=\n\n)(?P<indented>(?:    .*\n+)+)",
        re.MULTILINE,
    )
    blocks, headings = [], ()
    for found in pattern.finditer(markdown):
        if found["level"]:
            headings = (*headings[: len(found["level"]) - 1], found["heading"])
            continue
        text = textwrap.dedent(found["indented"] or found["fenced"]).rstrip("\n") + "\n"
        under = headings if len(headings) > 1 else (*headings, "")
        blocks.append(Block(found["language"], text, markdown.count("\n", 0, found.start()) + 1, under))
    return blocks


def take_command(lines):
    """Removes the lines of one command, which a backslash, a loop or a here-document may continue."""
    command = lines.pop(0)
    while lines:
        checked = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True, check=False)
        if not command.endswith("\\") and not checked.stderr:
            break
        command += "\n" + lines.pop(0)
    return command


def commands_of(block):
    """Pairs of a command and its shown output, which is None outside a transcript."""
    lines, pairs = block.text.splitlines(), []
    while lines:
        if block.kind == "transcript":
            command, shown = take_command(lines).removeprefix("$ "), ""
            while lines and not lines[0].startswith("$ "):
                shown += lines.pop(0) + "\n"
            pairs.append((command, shown))
        elif lines[0].strip()[:1] in ("", "#"):
            del lines[0]
        else:
            pairs.append((take_command(lines), None))
    return pairs


def agrees(shown, printed, vary=()):
    """Whether a transcript's output is a fair account of the real one."""

    def tidy(text):
        for pattern in (TIME, *vary):
            text = re.sub(pattern, "~", text)
        return "".join(" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip())

    pattern, numbers = "", []
    for index, part in enumerate(
        re.split(rf"(?m)(^\.\.\.\n|\.\.\.|(?<![\w.]){DECIMAL}(?![\w.]))", tidy(shown))
    ):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif part.startswith("..."):
            pattern += r"(?:.*\n)*?" if part.endswith("\n") else ".*?"
        else:
            pattern += f"({NUMBER})"
            numbers.append(float(part))
    found = re.fullmatch(pattern, tidy(printed))
    return found is not None and all(
        math.isclose(wanted, float(got), rel_tol=1e-3)
        for wanted, got in zip(numbers, found.groups(), strict=True)
    )


class Page:
    """One page, and the shell that runs it in `folder`.

    files:   what the page takes for granted, by name: a Path, text, bytes, an array or a ModelProto
    replace: text of the page, such as a port, and what to put in its place
    skip:    patterns of commands that cannot be run here; each must match one
    vary:    patterns of output that is not compared, such as digests
    env:     further environment variables
    """

    def __init__(self, path, folder, *, files=None, replace=None, skip=(), vary=(), env=None):
        self.path, self.folder, self.skip, self.vary = path, Path(folder), skip, vary
        text = (ROOT / path).read_text()
        for old, new in (replace or {}).items():
            assert old in text, f"{path} does not have {old!r}"
            text = text.replace(old, str(new))
        self.blocks = read_blocks(text.replace("$MLPK/build", str(BUILD)))
        code = "".join(re.sub(r"(?m)^\$ ", "", block.text) for block in self.blocks)
        for pattern in skip:
            assert re.search(pattern, code, re.MULTILINE), f"{path} has no command like {pattern!r}"
        shutil.copytree(ROOT / "examples", self.folder / "examples", dirs_exist_ok=True)
        for name, content in (files or {}).items():
            self.put(name, content)

        environment = os.environ | {
            "MLPK": str(ROOT),
            "PATH": f"{MLPACK.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(SITE),
        }
        self._scratch = Path(tempfile.mkdtemp())
        self._count = self._status = 0
        self._shell = subprocess.Popen(
            ["bash", "--norc", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.folder,
            env=environment | {name: str(value) for name, value in (env or {}).items()},
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Ends the shell, and whatever the page left running."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.stdin.close()
        self._shell.stdout.close()
        self._shell.wait()
        shutil.rmtree(self._scratch)

    def put(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, path)
        elif isinstance(content, np.ndarray):
            np.save(path, content)
        elif isinstance(content, onnx.ModelProto):
            onnx.save(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def code(self, language, *headings):
        """The text of the blocks in a language; None stands for indented ones."""
        return [block.text for block in self._under(headings) if block.language == language]

    def sh(self, command):
        """Runs the test's own command in the page's shell. It must succeed. Gives what it printed."""
        printed = self._execute(command)
        assert self._status == 0, f"{command}\nexited with {self._status}\n{printed}"
        return printed

    def run(self, *headings):
        """Runs the blocks under these headings, or all of them. "" names those before the second heading.
        Gives everything that they printed."""
        blocks = [block for block in self._under(headings) if block.kind]
        assert blocks, f"{self.path} has nothing to run under {headings}"
        python = [block for block in blocks if block.kind == "python"]
        printed = ""
        for block in blocks:
            if block.kind == "file":
                name = FILE_NAME.match(block.text.partition("\n")[0])[1]
                self.sh(f'mkdir -p "$(dirname {name})" && cp {self._save(block.text)} {name}')
            elif block.kind != "python":
                printed += self._run_commands(block)
            elif block is python[-1]:
                program = RUN_PYTHON % [(f"{self.path}:{one.line}", one.text) for one in python]
                printed += self.sh(f"python {self._save(program)}")
        return printed

    def _under(self, headings):
        for heading in headings:
            assert any(heading in block.headings for block in self.blocks), f"no code under {heading!r}"
        return [block for block in self.blocks if not headings or set(headings) & set(block.headings)]

    def _run_commands(self, block):
        pairs, everything = commands_of(block), ""
        for index, (command, shown) in enumerate(pairs):
            if any(re.search(pattern, command, re.MULTILINE) for pattern in self.skip):
                continue
            printed = self._execute(command)
            place = f"{self.path}:{block.line}: {command}"
            shows_status = index + 1 < len(pairs) and pairs[index + 1][0] == "echo $?"
            shows_error = re.search(r"^error:", shown or "", re.MULTILINE)
            assert self._status == 0 or shows_status or shows_error, (
                f"{place}\nexited with {self._status}\n{printed}"
            )
            if shown is not None and not agrees(shown, printed, self.vary):
                lines = difflib.unified_diff(
                    shown.splitlines(), printed.splitlines(), "shown", "printed", lineterm=""
                )
                raise AssertionError("\n".join([place, *lines]))
            everything += printed
        return everything

    def _save(self, text):
        self._count += 1
        path = self._scratch / str(self._count)
        path.write_text(text)
        return shlex.quote(str(path))

    def _execute(self, command):
        script = self._save(f"(exit {self._status}); {command}\n")
        output = self._scratch / f"{self._count}.out"
        self._shell.stdin.write(f". {script} </dev/null >{shlex.quote(str(output))} 2>&1; echo $?\n")
        self._shell.stdin.flush()
        assert select.select([self._shell.stdout], [], [], TIMEOUT)[0], f"{command}\ndid not end"
        answer = self._shell.stdout.readline()
        printed = output.read_text(errors="replace")
        assert answer, f"{command}\nended the shell\n{printed}"
        self._status = int(answer)
        return printed
