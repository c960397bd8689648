"""Runs a package's function on other machines: bare metal and Linux under QEMU, wasm32 under Node, and
Windows under wine.

    result = run_on(mlpack, package, "cortex-m4", [{"image": array}, ...])
    result.outputs[0]["scores"], result.instructions[0], result.stack_bytes

The calls are made in order on one instance, with every free dimension at its bound.
"""

import dataclasses
import math
import os

import numpy as np
from harness import BUILD, ROOT, execute

FIRMWARE = ROOT / "tests/firmware"
STRING = ROOT / "examples/firmware/string.c"
MINGW = "x86_64-w64-mingw32-gcc"
QEMU = ["-display", "none", "-monitor", "none", "-nic", "none"]


@dataclasses.dataclass
class Board:
    qemu: str
    instructions_per_tick: float
    rom: str
    ram: str
    constants: str | None = None  # where they do not fit beside the code
    compiler: str = "arm-none-eabi-gcc"

    def memory(self):
        """The start of a linker script."""
        regions = {"ROM": self.rom, "RAM": self.ram, "CONSTANTS": self.constants}
        lines = [
            "{} : ORIGIN = {}, LENGTH = {}\n".format(name, *place.split())
            for name, place in regions.items()
            if place
        ]
        alias = "" if self.constants else 'REGION_ALIAS("CONSTANTS", ROM)\n'
        return f"MEMORY {{\n{''.join(lines)}}}\n{alias}"


BOARDS = {
    "cortex-m0": Board("qemu-system-arm -M microbit", 62.5, "0 256K", "0x20000000 16K"),
    "cortex-m4": Board("qemu-system-arm -M mps2-an386", 40, "0 4M", "0x20000000 4M"),
    "cortex-m7": Board("qemu-system-arm -M mps2-an500", 40, "0 4M", "0x20000000 4M"),
    "cortex-m33": Board("qemu-system-arm -M mps2-an505", 50, "0x10000000 4M", "0x38000000 4M"),
    "cortex-m55": Board("qemu-system-arm -M mps3-an547", 31.25, "0 512K", "0x21000000 4M", "0x28000000 8M"),
    "riscv32": Board(
        "qemu-system-riscv32 -M virt -bios none",
        1,
        "0x80000000 16M",
        "0x81000000 16M",
        compiler="riscv64-unknown-elf-gcc",
    ),
}


@dataclasses.dataclass
class Result:
    outputs: list  # for each call, arrays by name
    instructions: list  # for each call; on bare metal only
    stack_bytes: int  # the most that a call wrote; on bare metal only
    program: object  # the path of what was run


def numpy_type(port):
    return np.dtype(port["dtype"])


def byte_count(port):
    return math.prod(port["max_shape"]) * numpy_type(port).itemsize


def main_source(name, function):
    """Reads a byte and the inputs for each call, and writes its outputs, its ticks and its stack."""
    inputs = {f"in_{i}": byte_count(port) for i, port in enumerate(function["inputs"])}
    outputs = {f"out_{i}": byte_count(port) for i, port in enumerate(function["outputs"])}
    arguments = [
        "&instance",
        *(str(dim["max"]) for dim in function.get("free_dims", [])),
        *(f"(void*){buffer}" for buffer in inputs | outputs),
        *("&(int64_t){0}" for _ in function.get("data_dims", [])),
    ]
    return f"""
#include "{name}.h"
#include "machine.h"
static uint8_t workspace[{name.upper()}_WORKSPACE_BYTES]
    __attribute__((aligned({name.upper()}_WORKSPACE_ALIGNMENT)));
{"".join(f"static uint64_t {buffer}[{size // 8 + 1}];" for buffer, size in (inputs | outputs).items())}
static {name}_instance instance;
int main(void) {{
  char more;
  int status = {name}_init(&instance, workspace, sizeof workspace, 0);
  while (status == 0 && read_input(&more, 1)) {{
    uint64_t figures[2];
    {"".join(f"read_input({buffer}, {size});" for buffer, size in inputs.items())}
    paint_stack();
    figures[0] = ticks();
    status = {function["symbol"]}({", ".join(arguments)});
    figures[0] = ticks() - figures[0];
    figures[1] = stack_used();
    {"".join(f"write_output({buffer}, {size});" for buffer, size in outputs.items())}
    write_output(figures, sizeof figures);
  }}
  return status;
}}
"""


def link_firmware(folder, target, sources):
    """Links sources, libraries and flags with the start-up code and libgcc, and with no C library."""
    board = BOARDS[target["name"]]
    script = folder / "firmware.ld"
    script.write_text(board.memory() + (FIRMWARE / "firmware.ld").read_text())
    execute(
        *(
            board.compiler,
            *target["flags"],
            "-O2",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-ffreestanding",
            "-nostdlib",
        ),
        *("-fno-tree-loop-distribute-patterns", f"-I{FIRMWARE}", FIRMWARE / "machine.c"),
        *(STRING, *sources, "-lgcc", "-T", script, "-Wl,--gc-sections", "-o", folder / "firmware.elf"),
    )
    return folder / "firmware.elf"


def run_firmware(folder, target, sources):
    program = link_firmware(folder, target, sources)
    execute(
        *(*BOARDS[target["name"]].qemu.split(), *QEMU, "-serial", "null", "-icount", "shift=0,sleep=off"),
        *("-semihosting-config", "enable=on,target=native", "-kernel", program),
        cwd=folder,
    )
    return program


def compile_hosted(folder, target, sources, *flags):
    """Links with no C library, so that only a compiler is needed."""
    program = folder / "program"
    execute(
        *("clang-19", f"--target={target['triple']}", *target.get("flags", []), "-O1", "-ffreestanding"),
        *("-nostdlib", "-fuse-ld=lld", f"-I{FIRMWARE}", FIRMWARE / "hosted.c", STRING),
        *(*sources, *flags, "-o", program),
    )
    return program


def run_linux(folder, target, sources):
    processor = target["triple"].split("-")[0].replace("armv7", "arm")
    if processor == "arm":  # for division
        sources = [
            *sources,
            execute("arm-none-eabi-gcc", *target["flags"], "-print-libgcc-file-name").stdout.strip(),
        ]
    program = compile_hosted(folder, target, sources, "-static")
    with open(folder / "input.bin", "rb") as given:
        execute("sh", "-c", f"qemu-{processor} ./program > output.bin", stdin=given, cwd=folder)
    return program


def run_wasm(folder, target, sources):
    program = compile_hosted(folder, target, sources)
    execute("node", FIRMWARE / "run_wasm.js", program, cwd=folder)
    return program


STREAMS = """#include <stdio.h>
    #include "machine.h"
    int read_input(void* data, size_t size) {
      static FILE* file;
      return fread(data, 1, size, file = file ? file : fopen("input.bin", "rb")) == size;
    }
    void write_output(const void* data, size_t size) {
      static FILE* file;
      fwrite(data, 1, size, file = file ? file : fopen("output.bin", "wb"));
    }
    uint64_t ticks(void) { return 0; }
    void paint_stack(void) {}
    uint64_t stack_used(void) { return 0; }\n"""


def wine(program):
    """One prefix serves all tests, since making it takes seconds. Gives what the program prints."""
    prefix = BUILD / "wine"
    settings = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    # Wine's server outlives the program, and would keep a pipe open.
    command = f"flock -o {prefix}.lock wine {program.name} > printed.txt 2> wine.txt < /dev/null"
    execute("sh", "-c", command, cwd=program.parent, env=os.environ | settings)
    return (program.parent / "printed.txt").read_text()


def run_windows(folder, _target, sources):
    (folder / "streams.c").write_text(STREAMS)
    execute(MINGW, "-O1", f"-I{FIRMWARE}", "streams.c", *sources, "-o", "program.exe", cwd=folder)
    wine(folder / "program.exe")
    return folder / "program.exe"


def run_plain_c(compiler, *flags):
    """A runner that compiles the target's sources on this machine, with these flags and no others."""

    def runner(folder, _target, sources):
        include, main, library = sources
        streams = folder / "streams.c"
        streams.write_text(STREAMS)
        own = sorted((library.parent / "src").glob("*.c"))
        execute(compiler, *flags, include, "-c", *own, cwd=folder)
        objects = [f"{path.stem}.o" for path in own]
        objects += [library] if library.exists() else []  # for the weights, where they are no source
        linker = [compiler, *flags] if "-flto" in flags else ["gcc"]
        execute(*linker, include, f"-I{FIRMWARE}", main, streams, *objects, "-o", "program", cwd=folder)
        execute("./program", cwd=folder)

    return runner


def read_results(data, function, count):
    """The outputs, ticks and stack of each call."""
    at = 0
    for _ in range(count):
        outputs = {}
        for port in function["outputs"]:
            flat = np.frombuffer(data, numpy_type(port), math.prod(port["max_shape"]), at)
            outputs[port["name"]] = flat.reshape(port["max_shape"])
            at += byte_count(port)
        yield outputs, *np.frombuffer(data, "<u8", 2, at).tolist()
        at += 16
    assert at == len(data)


def run_on(mlpack, package, target_name, calls, function=None, library=None, runner=None):
    """`calls` has the inputs by name for each call. `library` stands in for the packaged one."""
    manifest = mlpack.manifest(package)
    name = manifest["name"]
    [target] = [one for one in manifest["targets"] if one["name"] == target_name]
    listed = next(one for one in manifest["functions"] if function in (None, one["name"]))
    unpacked = mlpack.unpack(package)
    folder = mlpack.folder / f"{name}-on-{target_name}"
    folder.mkdir(exist_ok=True)

    (folder / "main.c").write_text(main_source(name, listed))
    with open(folder / "input.bin", "wb") as file:
        for inputs in calls:
            file.write(b"+")
            for port in listed["inputs"]:
                array = inputs[port["name"]]
                assert (array.dtype, array.nbytes) == (numpy_type(port), byte_count(port)), port["name"]
                file.write(array.tobytes())

    board = BOARDS.get(target_name)
    runner = runner or (
        run_firmware
        if board
        else {"wasm32": run_wasm, "windows-x64": run_windows}.get(target_name, run_linux)
    )
    library = library or unpacked / "targets" / target_name / f"lib{name}.a"
    program = runner(folder, target, [f"-I{unpacked}/include", folder / "main.c", library])
    outputs, ticks, stack = zip(
        *read_results((folder / "output.bin").read_bytes(), listed, len(calls)), strict=True
    )
    instructions = [round(count * board.instructions_per_tick) for count in ticks] if board else []
    return Result(list(outputs), instructions, max(stack), program)
