"""Estimates a Cortex-M4's cycles from the instructions that QEMU executes, and Arm's published timings.

Memory is taken to have no wait states. Where Arm gives a range, this takes its middle.
"""

import collections
import itertools
import re

from devices import BOARDS, QEMU
from harness import execute

REFILL = 2  # of the pipeline, after a branch
FIXED = {"[su]div": 7, "v(div|sqrt)": 14, "v(fn?m[as]|n?ml[as])": 3, "(ldr|str)d": 3, "tb[bh]": 2}
SINGLE = re.compile(r"v?(ldr|str)(?!d)")
MULTIPLE = re.compile(r"v?(ldm|stm|push|pop)")


def register_count(operands):
    """In words."""
    items = [re.findall(r"\d+", item) for item in operands.partition("{")[2].split(",")]
    count = sum(int(ends[1]) - int(ends[0]) + 1 if len(ends) == 2 else 1 for ends in items)
    return count * (2 if "{d" in operands else 1)


def cycles_of(name, operands, previous):
    """Neighbouring single loads and stores overlap."""
    if MULTIPLE.match(name):
        return 1 + register_count(operands)
    if SINGLE.match(name):
        return 1 if SINGLE.match(previous) else 2
    return next((cycles for pattern, cycles in FIXED.items() if re.match(pattern, name)), 1)


def disassembly(program):
    """By address: an instruction's size, name, operands and function."""
    instructions, function = {}, None
    for line in execute("arm-none-eabi-objdump", "-d", program).stdout.splitlines():
        if title := re.fullmatch(r"\w+ <(.+)>:", line):
            function = title[1]
        elif found := re.match(r" *(\w+):\t([\w ]+?) *\t(\S+)\t?(.*)", line):
            instructions[int(found[1], 16)] = (
                len(found[2].replace(" ", "")) // 2,
                found[3],
                found[4],
                function,
            )
    return instructions


def executed_blocks(program):
    """Each block's start and end, in the order in which they run. The program reads input.bin beside it."""
    log = program.with_suffix(".log")
    execute(
        *(*BOARDS["cortex-m4"].qemu.split(), *QEMU, "-serial", "null", "-kernel", program),
        *("-semihosting-config", "enable=on,target=native", "-d", "in_asm,exec,nochain", "-D", log),
        cwd=program.parent,
    )
    ends, end = {}, None
    with log.open() as lines:
        for line in lines:
            if found := re.match(r"0x(\w+): +(\w{4}( \w{4} )?)", line):
                end = int(found[1], 16) + (4 if found[3] else 2)
            elif found := re.match(r"Trace \d+: (\w+) \[\w+/(\w+)/", line):
                ends[found[1]], end = end or ends[found[1]], None
                yield int(found[2], 16), ends[found[1]]
    log.unlink()


def estimate(program, symbol):
    """The instructions and the cycles of the first call of `symbol` from main, each by function."""
    code = disassembly(program)
    call = itertools.dropwhile(lambda block: code[block[0]][3] != symbol, executed_blocks(program))
    blocks = list(itertools.takewhile(lambda block: code[block[0]][3] != "main", call))
    instructions, cycles = collections.Counter(), collections.Counter()
    steps = collections.Counter(
        (*block, after[0] != block[1]) for block, after in itertools.pairwise([*blocks, (0, 0)])
    )
    for (start, end, branches), count in steps.items():
        address, previous = start, ""
        while address < end:
            size, name, operands, function = code[address]
            instructions[function] += count
            cycles[function] += count * cycles_of(name, operands, previous)
            address, previous = address + size, name
        cycles[function] += count * REFILL * branches
    return instructions, cycles
