"""A process that holds packages for long: it leaks nothing, and does not notice when one is replaced."""

import os
import shutil

import numpy as np
import pytest
from archives import members_of, rebuilt, write_members
from c_programs import run_c
from harness import BUILD, ROOT, assert_agree, onnx_runtime
from importing import COUNTER, X, build, layer
from serving import Server

# Without the sanitisers, whose own memory would hide what is counted here.
LIBRARIES = [
    *(f"-I{ROOT}/runtime/{part}/include" for part in ("core", "loader", "jit")),
    f"-L{BUILD}/lib",
    f"-Wl,-rpath,{BUILD}/lib",
    "-lmlpk_session",
    "-lmlpk_loader",
]

HELPERS = r"""
#include <dirent.h>
#include <malloc.h>
#include <mlpk/session.h>

/* Whether `f` of a package, which this closes, gives these values for x. */
__attribute__((unused)) static int gives(mlpk_package* package, uint32_t threads, const float* expected) {
  const mlpk_options options = {.threads = threads};
  float y[4];
  mlpk_runner* runner;
  TENSOR(in, x, F32, 1, 4);
  TENSOR(out, y, F32, 1, 4);
  CHECK(mlpk_runner_create(package, &options, &runner) == MLPK_OK);
  mlpk_close(package);
  CHECK(mlpk_runner_call(runner, "f", &in, 1, &out, 1) == MLPK_OK);
  mlpk_runner_destroy(runner);
  return agrees(y, expected, 4);
}

__attribute__((unused)) static mlpk_session* new_session(void) {
  const char* folder = ".";
  const mlpk_session_options options = {.search_path = &folder, .search_path_count = 1};
  mlpk_session* session;
  CHECK(mlpk_session_create(&options, &session) == MLPK_OK);
  return session;
}

__attribute__((unused)) static mlpk_package* look_up(mlpk_session* session, const char* name) {
  mlpk_package* package;
  CHECK(mlpk_session_lookup(session, name, "f", 0, &package) == MLPK_OK);
  return package;
}

__attribute__((unused)) static void print_holdings(void) {
  unsigned long descriptors = 0, mapped = 0, start, end;
  DIR* folder = opendir("/proc/self/fd");
  while (readdir(folder)) ++descriptors;
  closedir(folder);
  char line[4096];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) {
    CHECK(sscanf(line, "%lx-%lx", &start, &end) == 2);
    if (!strstr(line, "[heap]") && !strstr(line, "[stack]")) mapped += end - start;
  }
  fclose(maps);
  printf("%lu %lu %zu\n", descriptors, mapped, mallinfo2().uordblks);
}
"""

ROUNDS = {
    "opening": """
        CHECK(mlpk_open("leaf.mlpk", NULL, &package) == MLPK_OK);
        CHECK(gives(package, 1 + round % 3, leaf));""",
    "failing": """
        static const char* const paths[] = {"missing.mlpk", "cut.mlpk", "changed.mlpk", ".", "x.npy"};
        mlpk_runner* runner;
        if (round % 7 < 5) {
          CHECK(mlpk_open(paths[round % 7], NULL, &package) != MLPK_OK);
        } else {
          const mlpk_options options = {.threads = 2, .variant = "none"};
          CHECK(mlpk_open(round % 7 == 5 ? "garbled.mlpk" : "leaf.mlpk", NULL, &package) == MLPK_OK);
          CHECK(mlpk_runner_create(package, &options, &runner) != MLPK_OK);
          mlpk_close(package);
        }""",
    "sessions": """
        mlpk_session* session = new_session();
        CHECK(mlpk_session_lookup(session, "missing", "f", 0, &package) != MLPK_OK);
        package = look_up(session, "mid");
        mlpk_session_destroy(session);
        CHECK(gives(package, 1 + round % 2, mid));""",
}


@pytest.fixture
def program(mlpack, importers):
    """Runs the body of a main function beside the packages `mid` and `leaf`, and gives what it printed."""
    for name in ("mid.mlpk", "leaf.mlpk", "x.npy"):
        shutil.copy(importers / name, mlpack.folder)
    arrays = {name: np.fromfile(importers / f"{name}.f.f32", np.float32) for name in ("mid", "leaf")}
    arrays |= {"x": X, "other": onnx_runtime(layer(8), {"x": X})["y"]}

    def run(statements):
        source = (
            f"{HELPERS}\nint main(void) {{\n(void)mid, (void)leaf, (void)other;\n#line 1\n{statements}\n}}"
        )
        return run_c(mlpack.folder, source, *LIBRARIES, arrays=arrays)

    return run


def make_bad_packages(folder):
    leaf = folder / "leaf.mlpk"
    (folder / "cut.mlpk").write_bytes(leaf.read_bytes()[:30_000])
    *members, (name, content) = members_of(leaf)
    write_members(folder / "changed.mlpk", [*members, (name, content.swapcase())])

    def garble(_, files):
        files[next(path for path in files if path.endswith("code.so"))] = b"no code"

    rebuilt(leaf, folder / "garbled.mlpk", garble)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("kind", "rounds"),
    [
        ("opening", 10_000),
        ("failing", 1_050),
        ("sessions", 300),
        pytest.param("failing", 10_010, marks=pytest.mark.full),
        pytest.param("sessions", 10_000, marks=pytest.mark.full),
    ],
)
def test_nothing_leaks(mlpack, program, monkeypatch, kind, rounds):
    make_bad_packages(mlpack.folder)
    # Blocks in a thread's cache count as used, and each thread may get an arena of its own.
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1")
    printed = program(f"""
    for (int round = 0; round <= 42 + {rounds}; ++round) {{
      mlpk_package* package;
      if (round == 0 || round == 42 || round == 42 + {rounds}) print_holdings();
      {ROUNDS[kind]}
    }}""")
    _, before, after = ([int(word) for word in line.split()] for line in printed.splitlines())
    assert after[:2] == before[:2]
    # The smallest block of malloc's has 32 bytes.
    assert after[2] - before[2] < 2048


@pytest.mark.unsanitized
def test_a_session_keeps_the_packages_that_it_holds(mlpack, importers, program):
    shutil.copy(importers / "other/leaf.mlpk", mlpack.folder / "next.mlpk")
    program("""
    mlpk_session* linked = new_session();
    mlpk_session* unlinked = new_session();
    mlpk_package* early = look_up(linked, "mid");
    CHECK(mlpk_session_add(unlinked, "leaf.mlpk") == MLPK_OK);
    CHECK(rename("next.mlpk", "leaf.mlpk") == 0);

    CHECK(gives(early, 1, mid));
    CHECK(gives(look_up(linked, "leaf"), 1, leaf));
    CHECK(gives(look_up(unlinked, "mid"), 1, mid));
    CHECK(gives(look_up(new_session(), "leaf"), 1, other) && !agrees(other, leaf, 4));
    """)


def test_a_server_keeps_serving_the_package_that_it_opened(mlpack):
    """A sequence gets its instance only when it starts, which here is after the file has gone."""
    package = build(mlpack.folder, "net", {"f": layer(1), "count": COUNTER}, states={"after": "before"})
    with Server(package, "--workers", 2) as server:
        build(mlpack.folder, "net", {"f": layer(2), "count": layer(3)})
        assert_agree(server.infer("f", {"x": X}), onnx_runtime(layer(1), {"x": X}))
        os.remove(package)
        server.infer("count", {"x": X}, sequence_id=1, sequence_start=True)
        assert_agree(server.infer("count", {"x": X}, sequence_id=1), {"y": 2 * X})
