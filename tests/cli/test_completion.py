"""The man page and the completions, against --help and in real shells."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import MLPACK, execute

SHELLS = ["bash", "zsh", "fish"]

# In an interactive shell, mlpack is a function that shows its arguments.
START = {
    "bash": "source ./.script",
    "zsh": "fpath=($PWD/.functions $fpath); autoload compinit; compinit -u -D",
}
SHOW = "; mlpack() { printf '<%s>' \"$@\"; printf '%s\\n' END; }; PS1=$(printf 'R%s' EADY)\n"


@pytest.fixture(scope="module")
def flags():
    """The flags that each command's --help lists."""
    overview = execute(MLPACK, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    listed = {}
    for command in re.findall(r"^  (\S+)", overview, re.MULTILINE):
        text = execute(MLPACK, command, "--help").stdout
        listed[command] = set(",".join(re.findall(r"^  (-\S+)", text, re.MULTILINE)).split(","))
    assert {"-o", "--output", "--help"} <= listed["build"]
    return listed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Some files to complete, and the scripts."""
    folder = tmp_path_factory.mktemp("shell")
    for name in ("my model.onnx", "sample.npy", "out.txt", "outputs/a", ".functions/_mlpack"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    for shell, name in zip(SHELLS, (".script", ".functions/_mlpack", ".script.fish"), strict=True):
        (folder / name).write_text(execute(MLPACK, "completion", shell).stdout)
    return folder


def environment(folder):
    return {"PATH": os.environ["PATH"], "HOME": str(folder / ".home"), "TERM": "dumb", "LC_ALL": "C.UTF-8"}


class Terminal:
    def __init__(self, shell, folder):
        self.terminal, other_end = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", shell, "--norc" if shell == "bash" else "-f", "-i"],
            **dict.fromkeys(("stdin", "stdout", "stderr"), other_end),
            cwd=folder,
            env=environment(folder),
        )
        os.close(other_end)
        self.type(START[shell] + SHOW, until="READY")

    def type(self, keys, until):
        os.write(self.terminal, keys.encode())
        seen = ""
        while not re.search(until, seen, re.DOTALL):
            assert select.select([self.terminal], [], [], 120)[0], seen
            seen += os.read(self.terminal, 65536).decode(errors="replace")
        return seen

    def complete(self, line):
        """The last argument, after a tab."""
        return re.findall("<([^>]*)>END", self.type(f"{line}\t\n", until="END.*READY"))[0]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


def fish_offers(folder, *lines):
    """What fish offers for each line."""
    script = "source .script.fish; for line in $argv; complete -C $line; echo =====; end"
    script = f"function mlpack; end; {script}"
    done = execute("fish", "--no-config", "-c", script, "--", *lines, cwd=folder, env=environment(folder))
    assert done.stderr == ""
    return [[row.split("\t")[0] for row in part.splitlines()] for part in done.stdout.split("=====\n")[:-1]]


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, folder):
    """Gives the last word of a line after a tab, which changes only if there is one thing to offer."""
    if request.param == "fish":
        yield lambda line: offers[0] if len(offers := fish_offers(folder, line)[0]) == 1 else line.split()[-1]
        return
    terminal = Terminal(request.param, folder)
    yield terminal.complete
    terminal.close()


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("mlpack bui", "build"),
        ("mlpack --vers", "--version"),
        ("mlpack help insp", "inspect"),
        ("mlpack build my", "my model.onnx"),
        ("mlpack build a.onnx my", "my model.onnx"),
        ("mlpack build a.onnx --no-v", "--no-vectors"),
        ("mlpack build --no-vectors my", "my model.onnx"),
        ("mlpack build --target wasm32 --target cortex-m5", "cortex-m55"),
        ("mlpack build --target=aar", "--target=aarch64"),
        ("mlpack build --optimize si", "size"),
        ("mlpack build --disable-pass wino", "winograd"),
        ("mlpack build --name sam", "sam"),
        ("mlpack run p.mlpk -i sam", "sample.npy"),
        ("mlpack run p.mlpk -i image=sam", "image=sample.npy"),
        ("mlpack run p.mlpk --no-v", "--no-v"),
        ("mlpack extract p.mlpk -C out", "outputs"),
        ("mlpack completion fi", "fish"),
    ],
)
def test_a_tab_completes(complete, line, word):
    assert complete(line).removesuffix("/") == word


def test_every_flag_is_offered(flags, folder):
    lines = [f"mlpack {command} -" for command in flags]
    assert [set(offers) for offers in fish_offers(folder, *lines)] == list(flags.values())

    script = """source .script
        for COMP_LINE; do COMP_POINT=${#COMP_LINE}; _mlpack mlpack -; echo "${COMPREPLY[@]}"; done"""
    rows = execute("bash", "-c", script, "-", *lines, cwd=folder).stdout.splitlines()
    assert [set(row.split()) for row in rows] == list(flags.values())


def test_zsh_lists_every_flag(flags, folder):
    terminal = Terminal("zsh", folder)
    try:
        terminal.type("LISTMAX=1000; stty rows 500 columns 200\n", until="READY")
        for command, names in flags.items():
            seen = terminal.type(f"mlpack {command} -\t\t\n", until="END.*READY")
            assert names <= set(re.findall(r"--?[\w-]+", seen)), command
    finally:
        terminal.close()


def test_the_man_page_has_every_flag_and_example(flags):
    source = execute(MLPACK, "manual").stdout
    warnings = execute("mandoc", "-T", "lint", "-W", "warning", input=source, status=None).stdout.splitlines()
    assert [line for line in warnings if "missing date" not in line] == []

    page = re.sub(".\b", "", execute("mandoc", "-T", "ascii", "-O", "width=400", input=source).stdout)
    parts = re.split(r"^   mlpack (\S+)$", page, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert list(sections) == list(flags)
    for command, text in sections.items():
        assert flags[command] <= set(re.findall(r"--?[\w-]+", text)), command
        for example in execute(MLPACK, command, "--help").stdout.split("Examples:\n")[1].splitlines():
            assert " ".join(example.split()) in " ".join(text.split())


def test_an_unknown_shell_is_refused(mlpack):
    assert 'did you mean "bash"?' in mlpack("completion", "bsah", status=2).stderr
