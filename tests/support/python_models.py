"""Small models for the tests of the Python package, and a way to run a program in another interpreter."""

import os
import sys
import textwrap

from harness import SITE, execute, make_model
from nodes import ONE_VARIANT

QUICK = (*ONE_VARIANT, "--no-vectors")
ENVIRONMENT = os.environ | {"PYTHONPATH": str(SITE)}

# Adds each input to a running total.
COUNTER = make_model(
    "g (int64[1] x, int64[1] kept) => (int64[1] y, int64[1] next){ next = Add(x, kept)\n y = Identity(next) }"
)
COUNTER_FLAGS = ("--state", "next=kept")


def python(program, *arguments, folder=None, **options):
    """What a program prints, with np and mlpack_aot imported."""
    text = "import sys, numpy as np, mlpack_aot\n" + textwrap.dedent(program)
    return execute(
        sys.executable, "-c", text, *arguments, env=ENVIRONMENT, cwd=folder, timeout=120, **options
    ).stdout
