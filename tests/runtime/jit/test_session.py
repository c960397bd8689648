"""The session's C API. The tests themselves are in tests/runtime/jit; this gives them their packages.

`scripts/test --full` runs them again with MLPK_SESSION_TEST naming a build with ThreadSanitizer.
"""

import os
import re

import pytest
from harness import BUILD, ROOT, execute

PROGRAM = os.environ.get("MLPK_SESSION_TEST", BUILD / "bin/session_test")
TESTS = [
    f"{suite}.{name}"
    for path in sorted((ROOT / "tests/runtime/jit").glob("*_test.cpp"))
    for suite, name in re.findall(r"^TEST\((\w+),\s+(\w+)\)", path.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize("name", TESTS)
def test_session(importers, tmp_path, name):
    environment = os.environ | {"MLPK_PACKAGES": str(importers)}
    done = execute(PROGRAM, f"--gtest_filter={name}", cwd=tmp_path, env=environment)
    assert "[  PASSED  ] 1 test." in done.stdout
    assert not done.stderr


def test_the_library_exports_its_api_and_needs_no_compiler():
    path = BUILD / "lib/libmlpk_session.so"
    exported = re.findall(r" [TDBRWV] (\w+)", execute("nm", "-D", "--defined-only", path).stdout)
    header = (ROOT / "runtime/jit/include/mlpk/session.h").read_text()
    assert sorted(exported) == sorted(re.findall(r"^MLPK_API [^(]*?(\w+)\(", header, re.MULTILINE))
    assert "clang-cpp" not in execute("readelf", "-d", path).stdout
