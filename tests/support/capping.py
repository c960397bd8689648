"""The command under a cap on memory, and both sides of a limit under that cap."""

import os
import resource

import pytest
from harness import BUILD, execute

MIB = 1 << 20
USUAL = 1536  # MiB of address space, of which LLVM's libraries take a quarter


def capped(mlpack, words, mebibytes=1024, **options):
    """Runs mlpack, or mlpk-schema if that is the first word, in so much address space."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB, mebibytes * MIB))

    options |= {"preexec_fn": cap, "env": os.environ | {"MALLOC_ARENA_MAX": "1"}, "timeout": 300}
    if words[0] == "mlpk-schema":
        return execute(BUILD / "bin/mlpk-schema", *words[1:], cwd=mlpack.folder, **options)
    return mlpack(*words, **options)


def building(path, *flags):
    """The words that build model.mlpk."""
    return "build", path, "-o", "model.mlpk", "--target", "native", "-j", "1", *flags


def with_little_heap(mlpack, words, mebibytes):
    """Runs mlpack with so much memory that no file backs."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB, mebibytes * MIB))

    return mlpack(*words, preexec_fn=cap, env=os.environ | {"MALLOC_ARENA_MAX": "1"})


class Limits(list):
    """A decorator that lists generators make(mlpack, n). One writes files with n of something, and yields the
    command's words. With `most` the command must succeed, and the generator then checks its result. With one
    more, or with `beyond` where the steps are coarser, the command must refuse."""

    def __call__(self, most, refusal, beyond=None, status=1, mebibytes=USUAL, full=False):
        def add(make):
            def check(mlpack):
                rest = make(mlpack, most)
                capped(mlpack, next(rest), mebibytes)
                next(rest, None)
                words = next(make(mlpack, beyond or most + 1))
                assert refusal in capped(mlpack, words, mebibytes, status=status).stderr

            self.append(pytest.param(check, id=make.__name__, marks=[pytest.mark.full] * full))
            return make

        return add
