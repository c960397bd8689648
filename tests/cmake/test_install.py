"""What `cmake --install` and the .deb give, used with the checkout out of reach."""

import gzip
import os
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, DIGITS, ROOT, assert_agree, execute, onnx_runtime
from installed import classified, install, out_of_reach
from pages import Page

pytestmark = pytest.mark.unsanitized

LOAD = r"""
#include <stdio.h>
#include "mlpk/loader.h"
int main(void) {
  float image[64] = {0}, scores[10];
  int64_t image_shape[] = {1, 64}, scores_shape[] = {1, 10};
  const mlpk_dtype f32 = {MLPK_DTYPE_FLOAT, 32, 1};
  mlpk_tensor input = mlpk_make_tensor(image, f32, 2, image_shape);
  mlpk_tensor output = mlpk_make_tensor(scores, f32, 2, scores_shape);
  const mlpk_value inputs[] = {{MLPK_VALUE_TENSOR, &input}}, outputs[] = {{MLPK_VALUE_TENSOR, &output}};
  mlpk_package* package = NULL;
  mlpk_runner* runner = NULL;
  if (mlpk_open("digits.mlpk", NULL, &package) || mlpk_runner_create(package, NULL, &runner) ||
      mlpk_runner_call(runner, "predict", inputs, 1, outputs, 1))
    return fprintf(stderr, "%s\n", mlpk_last_error()), 1;
  for (int i = 0; i < 10; ++i) printf("%.9g\n", scores[i]);
  return 0;
}
"""


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    # pkg-config's output cannot be used in a shell if it has spaces.
    return install(tmp_path_factory.mktemp("tree"), "moved")


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    quickly = ["-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none"]
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", *quickly, "-B", folder, cwd=folder)
    [path] = folder.glob("mlpack-aot_*.deb")
    execute("dpkg-deb", "--extract", path, folder / "root")
    return path


@pytest.fixture(params=["tree", "deb"])
def prefix(request):
    given = request.getfixturevalue(request.param)
    return given if request.param == "tree" else given.parent / "root/usr"


@pytest.fixture
def loading(tmp_path, digits):
    """A folder with load.c and the package that it opens."""
    (tmp_path / "load.c").write_text(LOAD)
    (tmp_path / "digits.mlpk").write_bytes(digits.read_bytes())
    return tmp_path


def assert_loaded(printed, times):
    expected = onnx_runtime(DIGITS / "digits.onnx", {"image": np.zeros((1, 64), np.float32)})["scores"]
    scores = np.array(printed.split(), np.float32).reshape(times, 10)
    assert_agree({"scores": scores}, {"scores": expected.repeat(times, axis=0)})


def programs(prefix):
    """The programs and shared libraries."""
    files = [path for path in prefix.rglob("*") if path.is_file() and not path.is_symlink()]
    return [path for path in files if path.read_bytes()[:4] == b"\x7fELF"]


def needed(path):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", execute("readelf", "-d", path).stdout)


def test_the_main_job(prefix, tmp_path):
    script = """
        example=$PREFIX/share/doc/mlpack-aot/examples/digits
        mlpack build $example/digits.onnx
        mlpack inspect digits.mlpk
        mlpack run digits.mlpk -i $example/sample.npy -o full.npz >&2
        mlpack-runtime run digits.mlpk -i $example/sample.npy -o slim.npz >&2
        mlpack extract digits.mlpk -C digits
        cc $example/classify.c -Idigits/include digits/targets/*/libdigits.a -o classify
        ./classify
    """
    printed = out_of_reach(tmp_path, script, PREFIX=prefix, PATH=f"{prefix}/bin:{os.environ['PATH']}")
    assert "predict(image: f32[1,64]) -> (scores: f32[1,10])" in printed
    assert printed.endswith(classified())
    expected = onnx_runtime(DIGITS / "digits.onnx", {"image": np.load(DIGITS / "sample.npy")})
    for name in ("full.npz", "slim.npz"):
        assert_agree(dict(np.load(tmp_path / name)), expected)


def test_an_image_holds_the_installed_runtime(tree, loading):
    out_of_reach(loading, f"{tree}/bin/mlpack image digits.mlpk -t digits:1 -o image.tar")
    with tarfile.open(loading / "image.tar") as image:
        blobs = [image.extractfile(member).read() for member in image if member.isfile()]
    layers = [gzip.decompress(blob) if blob.startswith(b"\x1f\x8b") else blob for blob in blobs]
    runtime = (tree / "bin/mlpack-runtime").read_bytes()
    assert any(runtime in layer for layer in layers)


def test_the_loader_through_pkg_config(prefix, loading):
    script = """
        cc load.c $(pkg-config --cflags --libs mlpack-aot) -o shared
        LD_LIBRARY_PATH=$(pkg-config --variable=libdir mlpack-aot) ./shared
        flags=$(pkg-config --cflags --libs --static mlpack-aot)
        cc load.c ${flags/-lmlpk_loader/-l:libmlpk_loader.a} -o static
        ./static
    """
    [folder] = prefix.rglob("pkgconfig")
    assert_loaded(out_of_reach(loading, script, PKG_CONFIG_PATH=folder), times=2)
    assert "libmlpk_loader.so.1" in needed(loading / "shared")
    assert not [name for name in needed(loading / "static") if "mlpk" in name or "LLVM" in name]


def test_the_loader_through_cmake(prefix, loading):
    (loading / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(app C)
        find_package(mlpack-aot 0.1 REQUIRED)
        find_package(mlpack-aot REQUIRED COMPONENTS loader loader_static)
        foreach(library loader loader_static)
          add_executable(${library} load.c)
          target_link_libraries(${library} PRIVATE mlpk::${library})
        endforeach()
    """)
    script = "cmake -G Ninja -B build >&2; ninja -C build >&2; build/loader; build/loader_static"
    assert_loaded(out_of_reach(loading, script, CMAKE_PREFIX_PATH=prefix), times=2)
    assert not [name for name in needed(loading / "build/loader_static") if "mlpk" in name]


def test_the_session_library(prefix, loading):
    source = LOAD.replace("mlpk/loader.h", "mlpk/session.h").replace(
        'if (mlpk_open("digits.mlpk", NULL, &package)',
        """mlpk_session* session = NULL;
        if (mlpk_session_create(NULL, &session) || mlpk_session_add(session, "digits.mlpk") ||
            mlpk_session_lookup(session, "digits", "predict", 0, &package)""",
    )
    assert "mlpk_open" not in source
    (loading / "lazy.c").write_text(source)
    (loading / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(app C)
        find_package(mlpack-aot REQUIRED COMPONENTS session)
        add_executable(lazy lazy.c)
        target_link_libraries(lazy PRIVATE mlpk::session)
    """)
    script = """
        cmake -G Ninja -B build >&2; ninja -C build >&2; build/lazy
        cc lazy.c $(pkg-config --cflags --libs mlpack-aot-session) -o lazy
        LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. ./lazy
    """
    [folder] = prefix.rglob("pkgconfig")
    assert_loaded(out_of_reach(loading, script, CMAKE_PREFIX_PATH=prefix, PKG_CONFIG_PATH=folder), times=2)


@pytest.mark.parametrize("wanted", ["1.0", "COMPONENTS nothing"])
def test_find_package_refuses_what_is_not_there(tree, tmp_path, wanted):
    project = (
        f"cmake_minimum_required(VERSION 3.25)\nproject(app NONE)\nfind_package(mlpack-aot {wanted} REQUIRED)"
    )
    (tmp_path / "CMakeLists.txt").write_text(project)
    done = execute("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={tree}", cwd=tmp_path, status=1)
    assert ("version: 0." if wanted == "1.0" else "no component nothing") in done.stderr


def test_each_header_stands_alone(tree):
    headers = sorted((tree / "include").rglob("*.h*"))
    assert {"abi.h", "loader.h", "loader.hpp"} <= {path.name for path in headers}
    for path in headers:
        language = ["c++", "-std=c++17", "-xc++"] if path.suffix == ".hpp" else ["cc", "-std=c99", "-xc"]
        source = f"#include <{path.relative_to(tree / 'include')}>\n"
        execute(*language, "-Wall", "-Werror", "-fsyntax-only", f"-I{tree}/include", "-", input=source)


def test_nothing_looks_in_the_checkout(prefix):
    for path in programs(prefix):
        for folders in re.findall(r"R(?:UN)?PATH\).*\[(.*)\]", execute("readelf", "-d", path).stdout):
            assert all(one.startswith("$ORIGIN") or "llvm" in one for one in folders.split(":")), path
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert len(files) >= 4
    for path in files:
        assert not re.search(rf"(?<![\w}}]){re.escape(str(ROOT))}\b", path.read_text()), path


def test_man_finds_the_pages(prefix):
    for name in ("mlpack", "mlpack-runtime", "mlpack-publish"):
        page = execute("mman", "-M", prefix / "share/man", "-T", "ascii", name).stdout
        assert "mlpack build digits.onnx" in re.sub(".\b", "", page)


def test_completions_are_where_the_shells_look(tree, deb):
    for prefix, zsh in ((tree, "site-functions"), (deb.parent / "root/usr", "vendor-completions")):
        places = {
            "bash": "bash-completion/completions/mlpack",
            "zsh": f"zsh/{zsh}/_mlpack",
            "fish": "fish/vendor_completions.d/mlpack.fish",
        }
        for shell, place in places.items():
            assert (prefix / "share" / place).read_text() == execute(
                prefix / "bin/mlpack", "completion", shell
            ).stdout


def test_the_deb_depends_on_the_owner_of_each_library(deb):
    assert execute("dpkg-deb", "--field", deb, "Package").stdout == "mlpack-aot\n"
    depends = {entry.split()[0] for entry in execute("dpkg-deb", "--field", deb, "Depends").stdout.split(",")}
    files = programs(deb.parent / "root")
    assert {"mlpack", "mlpack-runtime"} <= {path.name for path in files}
    owners = set()
    for library in {name for path in files for name in needed(path) if "mlpk" not in name}:
        lines = execute("dpkg-query", "--search", f"*/lib/*-linux-gnu/{library}").stdout.splitlines()
        found = {line.split(":")[0] for line in lines}
        assert found & depends, f"{library} is in {found}"
        owners |= found
    assert depends - owners == {"ca-certificates", "libcurl4"}  # which push and pull open themselves


def test_the_page(tree, tmp_path):
    files = {"load.c": LOAD, "digits.onnx": DIGITS / "digits.onnx", "classify.c": DIGITS / "classify.c"}
    [pkgconfig] = tree.rglob("pkgconfig")
    env = {"CMAKE_PREFIX_PATH": tree, "PKG_CONFIG_PATH": pkgconfig, "LD_LIBRARY_PATH": Path(pkgconfig).parent}
    with Page("docs/installing.md", tmp_path, files=files, env=env) as page:
        assert classified() in page.run("Models in a CMake project")
        page.sh("mlpack build digits.onnx")
        assert_loaded(page.run("Linking the loader"), times=1)
