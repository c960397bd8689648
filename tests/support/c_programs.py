"""Compiles and runs small C programs against unpacked packages and against the loader."""

import numpy as np
from harness import BUILD, HOST_TARGET, ROOT, execute, make_model

WARNINGS = ["-Wall", "-Wextra", "-Werror"]
C_TYPES = {"float32": "float", "int64": "int64_t"}

# What every program starts with.
PRELUDE = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define AGREES(actual, expected) agrees(actual, expected, COUNT(expected))
#define F32 {MLPK_DTYPE_FLOAT, 32, 1}
#define I64 {MLPK_DTYPE_INT, 64, 1}

/* Declares NAME_shape, the tensor NAME_tensor, and the value NAME. */
#define TENSOR(name, data, dtype, ...) \
  int64_t name##_shape[] = {__VA_ARGS__}; \
  mlpk_tensor name##_tensor = \
      {(void*)(data), MLPK_DEVICE_CPU, 0, COUNT(name##_shape), dtype, name##_shape, NULL, 0}; \
  mlpk_value name = {MLPK_VALUE_TENSOR, &name##_tensor}

__attribute__((unused)) static int agrees(const float* actual, const float* expected, size_t count) {
  float largest = 0;
  for (size_t i = 0; i < count; ++i) {
    if (__builtin_fabsf(expected[i]) > largest) largest = __builtin_fabsf(expected[i]);
  }
  for (size_t i = 0; i < count; ++i) {
    if (!(__builtin_fabsf(actual[i] - expected[i]) <= 1e-3f * largest)) return 0;
  }
  return 1;
}
"""

SANITIZE = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

# The loader's tests always run under the sanitisers, which also find its leaks and double frees.
WITH_LOADER = [
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-fsanitize-link-c++-runtime",  # for a loader that is itself built with them
    "-lstdc++",
    f"-I{ROOT}/runtime/core/include",
    f"-I{ROOT}/runtime/loader/include",
    f"-L{BUILD}/lib",
    f"-Wl,-rpath,{BUILD}/lib",
    "-lmlpk_loader",
]


def random(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def dense_model(seed, rows=2, inner=8, columns=5):
    """y = relu(x @ w), with other weights for each seed."""
    text = f"""dense (float[{rows},{inner}] x) => (float[{rows},{columns}] y) {{
        product = MatMul(x, w)
        y = Relu(product)
    }}"""
    return make_model(text, {"w": random(seed, inner, columns)})


def library(folder, target=HOST_TARGET):
    """The static library in an unpacked package."""
    [path] = (folder / "targets" / target).glob("lib*.a")
    return path


def sanitised_library(folder, target=HOST_TARGET):
    """The library of an unpacked package, compiled again from its sources for programs with SANITIZE."""
    out, flags = folder / "rebuilt", f"CFLAGS=-O0 -gline-tables-only {' '.join(SANITIZE)}"
    execute("make", "-C", folder / "targets" / target / "src", f"OUT={out}", "CC=clang-19", flags)
    return out / library(folder, target).name


def linking(*folders, target=HOST_TARGET):
    """The compiler's arguments for using unpacked packages."""
    return [word for folder in folders for word in (f"-I{folder}/include", library(folder, target))]


def c_array(name, array):
    values = ", ".join(repr(value) for value in array.ravel().tolist())
    return f"static const {C_TYPES[array.dtype.name]} {name}[] = {{{values}}};\n"


def compile_c(path, source, *arguments, arrays=None, compiler="gcc"):
    """Builds the program at `path` from the prelude, constant arrays by name, and the source."""
    constants = "".join(c_array(name, array) for name, array in (arrays or {}).items())
    file = path.with_suffix(".cpp" if "++" in compiler else ".c")
    file.write_text(f"{PRELUDE}{constants}#line 1\n{source}\n")
    execute(compiler, *WARNINGS, file, *arguments, "-o", path)
    return path


def run_c(folder, source, *arguments, **options):
    """Builds a program, runs it in the folder, and gives what it printed."""
    return execute(compile_c(folder / "app", source, *arguments, **options), cwd=folder).stdout


def run_with_loader(folder, source, *arguments, **options):
    options.setdefault("compiler", "clang-19")
    return run_c(folder, f'#include "mlpk/loader.h"\n#line 1\n{source}', *WITH_LOADER, *arguments, **options)
