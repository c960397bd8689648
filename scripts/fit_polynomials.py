"""Derives packager/prelude/mlpk_tables.h, the constants of the maths in generated code.

    python3 scripts/fit_polynomials.py > packager/prelude/mlpk_tables.h

Each function is summed from its Taylor series in decimal arithmetic, and approximated by the Remez exchange
on a grid. The comment over each table gives the largest error that is left, relative to the result of the
function that uses the table, before any rounding.
"""

import decimal
import math
import struct
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, groupby

decimal.getcontext().prec = 60

Function = Callable[[Decimal], Decimal]
ONE = Decimal(1)


# ---- The exact functions


def series(term: Callable[[int], Decimal]) -> Decimal:
    """term(0) + term(1) + ... until the terms no longer count."""
    total = Decimal(0)
    for n in count():
        previous, total = total, total + term(n)
        if total == previous:
            break
    return total


def atan(x: Decimal) -> Decimal:
    return series(lambda n: (-1) ** n * x ** (2 * n + 1) / (2 * n + 1))


def pi() -> Decimal:
    return 4 * (atan(ONE / 2) + atan(ONE / 3))


LN2 = Decimal(2).ln()
ERF_SLOPE = 2 / pi().sqrt()


def erf(x: Decimal) -> Decimal:
    return ERF_SLOPE * series(lambda n: (-1) ** n * x ** (2 * n + 1) / (math.factorial(n) * (2 * n + 1)))


def sine_tail(t: Decimal, first: int) -> Decimal:
    """1/first! - t/(first + 2)! + ..., which is what follows the leading terms of sin or cos."""
    return series(lambda n: (-t) ** n / math.factorial(first + 2 * n))


# ---- Minimax approximation


@dataclass
class Fit:
    """numerator(x) / denominator(x), with coefficients from the constant term up."""

    numerator: list[Decimal]
    denominator: list[Decimal]
    error: Decimal = Decimal(0)


def horner(coefficients: Sequence[Decimal], x: Decimal) -> Decimal:
    value = Decimal(0)
    for coefficient in reversed(coefficients):
        value = value * x + coefficient
    return value


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gauss-Jordan elimination of an augmented matrix."""
    for column in range(len(rows)):
        _, best = max((abs(rows[i][column]), i) for i in range(column, len(rows)))
        rows[column], rows[best] = rows[best], rows[column]
        pivot = [element / rows[column][column] for element in rows[column]]
        rows = [[a - row[column] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[column] = pivot
    return [row[-1] for row in rows]


def alternating_peaks(errors: Sequence[Decimal], wanted: int) -> list[int]:
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > wanted:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def minimax(
    function: Function, weight: Function, low: Decimal, high: Decimal, degree: int, divisor_degree: int = 0
) -> Fit:
    """Minimises the largest of |weight * (fit - function)| between low and high."""
    points = 400
    angles = [math.pi * (i + 0.5) / points for i in range(points)]
    xs = [low + (high - low) * Decimal((1 - math.cos(angle)) / 2) for angle in angles]
    ys = [function(x) for x in xs]
    weights = [abs(weight(x)) for x in xs]
    unknowns = degree + divisor_degree + 2
    peaks = [int((i + 0.7) * points / (unknowns + 0.1)) for i in range(unknowns)]
    fit = Fit([], [ONE])
    for _ in range(20):
        # The error's level multiplies the denominator. Taking the last round's keeps the system linear.
        rows = [
            [xs[i] ** n for n in range(degree + 1)]
            + [-ys[i] * xs[i] ** n for n in range(1, divisor_degree + 1)]
            + [(-1) ** order * horner(fit.denominator, xs[i]) / weights[i], ys[i]]
            for order, i in enumerate(peaks)
        ]
        solution = solve(rows)
        fit = Fit(solution[: degree + 1], [ONE, *solution[degree + 1 : -1]])
        errors = [
            w * (horner(fit.numerator, x) / horner(fit.denominator, x) - y)
            for x, y, w in zip(xs, ys, weights, strict=True)
        ]
        fit.error = max(map(abs, errors))
        peaks = alternating_peaks(errors, unknowns)
    return fit


# ---- The header


def literal(value: Decimal, c_type: str) -> str:
    if c_type == "double":
        return float(value).hex()
    rounded: float = struct.unpack("f", struct.pack("f", float(value)))[0]
    digits, exponent = rounded.hex().split("p")
    return f"{digits[: digits.index('.') + 7]}p{exponent}f"


def table(c_type: str, name: str, comment: str, literals: Sequence[str]) -> str:
    lines = textwrap.wrap(", ".join(literals), 108, initial_indent="    ", subsequent_indent="    ")
    return f"/* {comment} */\nstatic const {c_type} mlpk_{name}[] = {{\n" + "\n".join(lines) + "};\n"


def polynomial(c_type: str, name: str, formula: str, fit: Fit) -> str:
    comment = f"{formula}, to {fit.error:.1e}"
    return table(c_type, name, comment, [literal(c, c_type) for c in fit.numerator])


def exp_table(c_type: str, name: str, reach: Decimal, degree: int) -> str:
    fit = minimax(lambda r: (r.exp() - 1) / r, lambda r: r / r.exp(), -reach, reach, degree)
    return polynomial(c_type, name, f"exp(r) = 1 + r P(r) for |r| <= {reach:.3f}", fit)


def double_tables() -> list[str]:
    reach = LN2 / 2 + Decimal("1e-4")
    quarter_turn = (pi() / 4) ** 2
    zero = Decimal(0)

    def erfc_at(t: Decimal) -> tuple[Decimal, Decimal]:
        x = 2 * (1 + t) / (1 - t)
        return 1 - erf(x), (-x * x).exp()

    fits = {
        ("expm1_terms", "exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 2"): minimax(
            lambda r: (r.exp() - 1 - r) / r**2, lambda r: r**2 / (r.exp() - 1), -reach, reach, 10
        ),
        ("atanh_terms", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) for |s| <= 0.172"): minimax(
            lambda t: series(lambda n: 2 * t**n / (2 * n + 5)), lambda t: t**2 / 2, zero, Decimal("0.0295"), 7
        ),
        ("sin_terms", "sin(r) = r - r^3 P(r^2) for |r| <= pi / 4"): minimax(
            lambda t: sine_tail(t, 3), lambda t: t / sine_tail(t, 1), zero, quarter_turn, 5
        ),
        ("cos_terms", "cos(r) = 1 - r^2 / 2 + r^4 P(r^2) for |r| <= pi / 4"): minimax(
            lambda t: sine_tail(t, 4), lambda t: t**2 / sine_tail(t, 0), zero, quarter_turn, 5
        ),
        ("atan_terms", "atan(z) = z - z^3 P(z^2) for |z| <= tan(pi / 8)"): minimax(
            lambda t: (1 - atan(t.sqrt()) / t.sqrt()) / t, lambda t: t, zero, Decimal("0.1716"), 10
        ),
        ("erf_terms", "erf(x) = x + x P(x^2) for |x| <= 1"): minimax(
            lambda t: erf(t.sqrt()) / t.sqrt() - 1, lambda t: t.sqrt() / erf(t.sqrt()), zero, ONE, 11
        ),
        ("erfc_terms", "erf(x) = 1 - exp(-x^2) P((x - 2) / (x + 2)) for x from 1 to 6"): minimax(
            lambda t: erfc_at(t)[0] / erfc_at(t)[1], lambda t: erfc_at(t)[1], -ONE / 3, ONE / 2, 11
        ),
    }
    return [polynomial("double", name, formula, fit) for (name, formula), fit in fits.items()]


def two_over_pi_table() -> str:
    words = 40
    with decimal.localcontext(prec=420):
        bits = int(2 / pi() * 2 ** (32 * (words - 2)))
    literals = [f"0x{bits >> 32 * i & 0xFFFFFFFF:08x}" for i in reversed(range(words))]
    return table("uint32_t", "two_over_pi", "64 zero bits, then the bits of 2 / pi after the point", literals)


def erf_piece(index: int) -> Fit:
    """erf((index + r) / 8) for |r| <= 1/2. The first piece passes through 0 and the last is 1."""
    half = ONE / 2
    if index == 0:
        fit = minimax(lambda r: erf(r / 8) / r, lambda r: r / erf(r / 8), Decimal(0), half, 3)
        return Fit([Decimal(0), *fit.numerator], [ONE], fit.error)
    if index == 31:
        return Fit([ONE] + [Decimal(0)] * 4, [ONE], 1 - erf((index - half) / 8))
    return minimax(lambda r: erf((index + r) / 8), lambda r: 1 / erf((index + r) / 8), -half, half, 4)


def pi_table(name: str, widths: Sequence[int]) -> str:
    """pi as a sum of floats with so many bits each."""
    rest, parts = pi(), []
    for width in widths:
        unit = Decimal(2) ** (math.frexp(rest)[1] - width)
        parts.append(round(rest / unit) * unit)
        rest -= parts[-1]
    comment = f"pi in parts of {', '.join(map(str, widths))} bits, to {abs(rest):.1e}"
    return table("float", name, comment, [literal(part, "float") for part in parts])


def float_tables() -> list[str]:
    margin = Decimal("1e-4")
    reach = LN2 / 4 + margin
    expm1 = minimax(
        lambda r: (((2 * r).exp() - 1) / r - 2) / r, lambda r: r**2 / ((2 * r).exp() - 1), -reach, reach, 4
    )
    expm1.numerator.insert(0, Decimal(2))
    log = minimax(lambda f: ((1 + f).ln() - f) / f**2, lambda f: f**2 / (1 + f).ln(), -ONE / 4, ONE / 2, 7)
    ratio = minimax(
        lambda t: erf(t.sqrt()) / t.sqrt(), lambda t: t.sqrt() / erf(t.sqrt()), Decimal(0), Decimal(15), 5, 5
    )
    pieces = [erf_piece(index) for index in range(32)]
    sine = minimax(lambda t: -sine_tail(t, 3), lambda t: t / sine_tail(t, 1), Decimal(0), Decimal("2.9"), 4)
    return [
        exp_table("float", "vexp_terms", LN2 / 2 + margin, 4),
        exp_table("float", "vexp_wide_terms", LN2 + margin, 6),
        polynomial("float", "vexpm1_terms", "exp(2 r) - 1 = r P(r) for |r| <= log(2) / 4", expm1),
        polynomial("float", "vlog_terms", "log(1 + f) = f + f^2 P(f) for f from -1/4 to 1/2", log),
        polynomial("float", "vsin_terms", "sin(r) = r + r^3 P(r^2) for |r| <= 1.7", sine),
        pi_table("vpi_parts", [24, 24, 24]),
        pi_table("vpi_short_parts", [10, 10, 10, 10, 24]),
        polynomial("float", "verf_terms", "erf(x) = x P(x^2) / Q(x^2) for x^2 <= 15", ratio),
        table("float", "verf_divisor", "That Q", [literal(c, "float") for c in ratio.denominator]),
        table(
            "float",
            "verf_pieces",
            f"erf((i + r) / 8) = the sum of [32 n + i] r^n for |r| <= 1/2, "
            f"to {max(p.error for p in pieces):.1e}",
            [literal(piece.numerator[n], "float") for n in range(5) for piece in pieces],
        ),
    ]


HEAD = """\
/* The constants of mlpk_scalar_math.h and mlpk_vector_math.h. Polynomials run from the constant term up.
   Written by scripts/fit_polynomials.py.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_TABLES_H
#define MLPK_TABLES_H

#include <stdint.h>

#define MLPK_COUNT(table) ((int)(sizeof(table) / sizeof((table)[0])))

/* clang-format off */
"""

if __name__ == "__main__":
    print("\n".join([HEAD, *double_tables(), two_over_pi_table(), *float_tables(), "#endif"]))
