"""mlpack_add_model in other people's projects, from find_package and from FetchContent."""

import json
import os
import time

import numpy as np
import onnx
import pytest
from c_programs import dense_model, random
from calibrating import perceptron, rows_for
from devices import BOARDS, FIRMWARE, QEMU, STRING
from folders import text_encoder
from harness import DIGITS, MLPACK, ROOT, assert_agree, execute, make_model, onnx_runtime
from installed import build_setting, classified, install

pytestmark = pytest.mark.unsanitized

# Gives an input of 1, 2, 3, ..., and prints as many outputs as the header says there are.
MAIN = r"""
#include <stdio.h>
#include "net.h"
static _Alignas(NET_WORKSPACE_ALIGNMENT) char workspace[NET_WORKSPACE_BYTES + 1];
int main(void) {
  net_instance net;
  float x[NET_PREDICT_IN_X_COUNT], y[NET_PREDICT_OUT_Y_COUNT];
  for (int i = 0; i < NET_PREDICT_IN_X_COUNT; ++i) x[i] = i + 1;
  if (net_init(&net, workspace, sizeof workspace, NULL) || net_predict(&net, x, y)) return 1;
  for (int i = 0; i < NET_PREDICT_OUT_Y_COUNT; ++i) printf("%.9g\n", y[i]);
  return 0;
}
"""
X = np.arange(1, 17, dtype=np.float32).reshape(2, 8)
NET = "mlpack_add_model(net MODEL net.onnx OPTIONS --scalar)\n"  # one variant builds sooner than four
APP = "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE net)\n"
DIGITS_APP = f"""
    mlpack_add_model(model MODEL "{DIGITS}/digits.onnx")
    add_executable(app "{DIGITS}/classify.c")
    target_link_libraries(app PRIVATE model)
"""

# The same for a machine with no C library.
FIRMWARE_MAIN = """
#include "machine.h"
#include "net.h"
static _Alignas(NET_WORKSPACE_ALIGNMENT) char workspace[NET_WORKSPACE_BYTES + 1];
int main(void) {
  net_instance net;
  float x[16], y[10];
  for (int i = 0; i < 16; ++i) x[i] = i + 1;
  if (net_init(&net, workspace, sizeof workspace, 0) || net_predict(&net, x, y)) return 1;
  write_output(y, sizeof y);
  return 0;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The URL of a repository with the checkout's files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = [
        "git",
        f"--git-dir={folder}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.com",
    ]
    execute("git", "init", "--bare", "--initial-branch=main", folder)
    execute(*git, "add", "--all", cwd=ROOT)
    execute(*git, "-c", "commit.gpgsign=false", "commit", "--no-verify", "-m", "All", cwd=ROOT)
    return folder.as_uri()


class Project:
    def __init__(self, folder, opening, *arguments):
        self.source, self.binary = folder / "the source", folder / "the build"
        self.source.mkdir()
        self.opening, self.arguments = opening, arguments
        self.environment = dict(os.environ)
        self.write("main.c", MAIN)

    def write(self, name, content):
        path = self.source / name
        path.parent.mkdir(exist_ok=True)
        time.sleep(0.02)  # so that it is newer than the last build's files
        if isinstance(content, str):
            path.write_text(content)
        elif isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            onnx.save(content, path)

    def configure(self, text, *arguments, generator="Ninja", status=0):
        """Gives what CMake printed, on one line."""
        self.write(
            "CMakeLists.txt", f"cmake_minimum_required(VERSION 3.25)\nproject(app C)\n{self.opening}\n{text}"
        )
        command = ["cmake", "-G", generator, "-S", self.source, "-B", self.binary, "-Werror=dev"]
        done = execute(*command, *self.arguments, *arguments, env=self.environment, status=status)
        return " ".join((done.stdout + done.stderr).split())

    def build(self, *arguments, status=0):
        done = execute(
            "cmake", "--build", self.binary, *arguments, env=self.environment, status=status, timeout=5400
        )
        return done.stdout + done.stderr

    def check(self, expected):
        """Builds once, and requires the program to give the result."""
        self.build()
        printed = execute(self.binary / "app").stdout
        assert_agree({"y": np.array(printed.split(), np.float32)}, {"y": expected.ravel()})

    def manifest(self, target="net"):
        return json.loads((self.binary / "mlpack-models" / target / "unpacked/manifest.json").read_text())


@pytest.fixture
def project(tmp_path, prefix):
    return Project(tmp_path, "find_package(mlpack-aot REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")


def fetching(folder, repository, *options):
    declaration = (
        f"FetchContent_Declare(mlpack-aot GIT_REPOSITORY {repository} GIT_TAG main {' '.join(options)})"
    )
    return Project(folder, f"include(FetchContent)\n{declaration}\nFetchContent_MakeAvailable(mlpack-aot)")


def result(model, **inputs):
    return onnx_runtime(model, {"x": X} | inputs)["y"]


# ---- Rebuilding


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_changed_model_is_rebuilt(project, generator):
    project.write("net.onnx", dense_model(1))
    project.configure(NET + APP, generator=generator)
    project.check(result(dense_model(1)))
    assert "Packaging" not in project.build()

    # The output is wider, so main.c has to be compiled again too.
    wider = dense_model(2, columns=9)
    project.write("net.onnx", wider)
    project.check(result(wider))
    again = project.build()
    assert "Packaging" not in again
    assert "main.c" not in again


@pytest.mark.parametrize("generator", ["Ninja", pytest.param("Unix Makefiles", marks=pytest.mark.full)])
def test_changed_external_data_and_constants_are_rebuilt(project, generator):
    text = "net (float[n,8] x, float[5] bias) => (float[n,5] y) { p = MatMul(x, w) y = Add(p, bias) }"
    weights, bias = random(1, 8, 5), random(2, 5)
    model = make_model(text, {"w": weights})
    onnx.save(
        model, project.source / "net.onnx", save_as_external_data=True, location="w 1.bin", size_threshold=0
    )
    project.write("bias.npy", bias)
    project.configure(
        "mlpack_add_model(net MODEL net.onnx DIM n=2 CONST bias=bias.npy OPTIONS --scalar)\n" + APP,
        generator=generator,
    )
    project.check(X @ weights + bias)

    weights = random(3, 8, 5)
    (project.source / "w 1.bin").write_bytes(weights.tobytes())
    project.check(X @ weights + bias)
    project.write("bias.npy", -bias)
    project.check(X @ weights - bias)
    assert "Packaging" not in project.build()


def test_all_that_an_mlpack_yaml_names_is_watched(project):
    spec = """
name: net  # the package
functions:
  scale:
    c: {sources: [scale.c], symbol: scale}
    signature: "(x: f32[2,8]) -> (scaled: f32[2,8])"
    internal: true
  dense: {model: dense.onnx, internal: true}
  predict:
    pipeline:
      - {call: scale}
      - {call: dense, inputs: {x: scale.scaled}}
"""
    source = """#include "factor.h"
        int scale(const float* x, float* y) {
          for (int i = 0; i < 16; ++i) y[i] = x[i] * FACTOR + %d;
          return 0;
        }"""
    project.write("model/mlpack.yaml", spec)
    project.write("model/dense.onnx", dense_model(1))
    project.write("model/scale.c", source % 0)
    project.write("model/factor.h", "#define FACTOR 2\n")
    project.configure("mlpack_add_model(net MODEL model OPTIONS --scalar)\n" + APP)
    project.check(result(dense_model(1), x=X * 2))

    project.write("model/dense.onnx", dense_model(2))
    project.check(result(dense_model(2), x=X * 2))
    project.write("model/scale.c", source % 1)
    project.check(result(dense_model(2), x=X * 2 + 1))
    project.write("model/factor.h", "#define FACTOR 3\n")
    project.check(result(dense_model(2), x=X * 3 + 1))
    assert "Packaging" not in project.build()


def test_a_models_folder_is_watched(project):
    for name, content in text_encoder().items():
        project.write(f"model/{name}", json.dumps(content) if isinstance(content, dict) else content)
    project.configure("mlpack_add_model(net MODEL model NAME net CONTEXT 9 OPTIONS --scalar)")
    for length in (None, 5):
        project.write("model/config.json", json.dumps({"max_position_embeddings": length}))
        printed = " ".join(project.build(status=None).split())
        assert ("--context is 9" in printed) == bool(length), printed
    assert project.manifest()["functions"][0]["name"] == "embed"


def test_a_bad_model_fails_the_build_until_it_is_mended(project):
    project.write("net.onnx", "not a model")
    project.configure(NET + APP)
    for _ in range(2):
        assert "error: " in project.build(status=1)
    project.write("net.onnx", dense_model(1))
    project.check(result(dense_model(1)))


# ---- Keywords


def test_calibration_follows_its_samples(project):
    keywords = "QUANTIZE int8 CALIBRATE rows.npy MAX_ERROR 30% INTEGER_IO OPTIONS --scalar"
    project.write("net.onnx", perceptron())
    project.configure(f"mlpack_add_model(net MODEL net.onnx {keywords})")
    scales = []
    for loudness in (1, 4):
        project.write("rows.npy", loudness * rows_for(perceptron(), 32))
        project.build()
        [port] = project.manifest()["functions"][0]["inputs"]
        assert port["dtype"] == "int8"
        scales.append(port["quantization"]["scale"])
    assert 3 < scales[1] / scales[0] < 5, "which samples are held out depends on their bytes"


def test_keywords_reach_the_build_and_a_change_rebuilds(project):
    project.write("other.onnx", dense_model(1))
    keywords = (
        "NAME net OPTIMIZE size NO_VECTORS TARGET native cortex-m0 MAX_RAM cortex-m0=4K OPTIONS --scalar"
    )
    project.configure(f"mlpack_add_model(net MODEL other.onnx {keywords})\n{APP}", generator="Unix Makefiles")
    project.check(result(dense_model(1)))
    manifest = project.manifest()
    assert [target["name"] for target in manifest["targets"]] == ["native", "cortex-m0"]
    assert [variant["name"] for variant in manifest["targets"][0]["variants"]] == ["scalar"]
    assert (manifest["options"]["optimize"], manifest["options"]["vectors"]) == ("size", False)

    keywords = keywords.replace("4K", "1")
    project.configure(f"mlpack_add_model(net MODEL other.onnx {keywords})\n{APP}", generator="Unix Makefiles")
    assert "does not fit on cortex-m0" in project.build(status=2)


def test_a_generated_model_in_an_existing_target_of_another_folder(project):
    project.write("seed.onnx", dense_model(1))
    project.write(
        "inner/CMakeLists.txt",
        """
        set(model ${CMAKE_CURRENT_BINARY_DIR}/net.onnx)
        add_custom_command(OUTPUT ${model} COMMAND cp ${CMAKE_SOURCE_DIR}/seed.onnx ${model} VERBATIM)
        add_executable(app ../main.c)
        set_target_properties(app PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
        mlpack_add_model(app MODEL ${model} OPTIONS --scalar)
        get_target_property(folder app_net MLPK_FOLDER)
        target_sources(app PRIVATE ${folder}/extras/mlpk_pool.c)
        install(FILES $<TARGET_PROPERTY:app_net,MLPK_PACKAGE> DESTINATION models)
        """,
    )
    project.configure("add_subdirectory(inner)")
    project.check(result(dense_model(1)))
    execute("cmake", "--install", project.binary, "--prefix", project.binary / "out")
    execute(MLPACK, "verify", project.binary / "out/models/net.mlpk")


def test_the_default_name_is_the_commands(project, mlpack):
    stem = "_2 modèles.v1"
    project.write(f"{stem}.onnx", dense_model(1))
    project.configure(f'mlpack_add_model(net MODEL "{stem}.onnx" OPTIONS --scalar)')
    project.build()
    package = mlpack.build(project.source / f"{stem}.onnx", "--scalar")
    assert project.manifest()["name"] == mlpack.manifest(package)["name"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_name_is_read_from_an_mlpack_yaml_as_people_save_it(project, encoding):
    (project.source / "mlpack.yaml").write_bytes('name: "other"  # é\r\nfunctions:\r\n'.encode(encoding))
    text = """mlpack_add_model(net MODEL mlpack.yaml)
        get_target_property(file net MLPK_PACKAGE)
        message(${file})"""
    assert "/other.mlpk" in project.configure(text)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("net net.onnx", "takes a target, then MODEL FILE..."),
        ("net MODEL net.onnx NAME a b", "It has: net;MODEL;net.onnx;NAME;a;b"),
        ("net MODEL absent.yaml", "Add one, or give NAME"),
        ("net MODEL net.onnx DIM", "DIM has no value"),
        ("net MODEL net.onnx NAME a/b", "takes a C identifier"),
    ],
)
def test_wrong_usage(project, arguments, words):
    assert words in project.configure(f"mlpack_add_model({arguments})", status=1)


# ---- Other machines


def cross_compile(project, text, system, processor, compiler, flags):
    project.write(
        "toolchain.cmake",
        f"""
        set(CMAKE_SYSTEM_NAME {system})
        set(CMAKE_SYSTEM_PROCESSOR {processor})
        set(CMAKE_C_COMPILER {compiler})
        set(CMAKE_C_FLAGS_INIT "{flags} -ffreestanding")
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
        """,
    )
    project.write("net.onnx", dense_model(1))
    project.write("main.c", FIRMWARE_MAIN)
    text += f"""
        add_executable(app main.c "{STRING}")
        target_include_directories(app PRIVATE "{FIRMWARE}")
        target_link_options(app PRIVATE -nostdlib -static)
        target_link_libraries(app PRIVATE net)
    """
    if system == "Generic":
        text += f"""
            target_sources(app PRIVATE "{FIRMWARE}/machine.c")
            target_link_options(app PRIVATE -T ${{CMAKE_SOURCE_DIR}}/firmware.ld)
            target_link_libraries(app PRIVATE gcc)
        """
    else:
        text += f"""
            target_sources(app PRIVATE "{FIRMWARE}/hosted.c")
            target_link_options(app PRIVATE -fuse-ld=lld)
        """
    project.configure(text, "--toolchain", project.source / "toolchain.cmake")
    project.build()


def assert_wrote_the_result(path):
    assert_agree({"y": np.fromfile(path, np.float32)}, {"y": result(dense_model(1)).ravel()})


def check_on_board(project, board, flags, keywords=""):
    project.write("firmware.ld", board.memory() + (FIRMWARE / "firmware.ld").read_text())
    text = f"mlpack_add_model(net MODEL net.onnx {keywords})"
    cross_compile(project, text, "Generic", "other", board.compiler, flags)
    (project.binary / "input.bin").touch()
    semihosting = ["-serial", "null", "-semihosting-config", "enable=on,target=native"]
    execute(*board.qemu.split(), *QEMU, *semihosting, "-kernel", "app", cwd=project.binary)
    assert_wrote_the_result(project.binary / "output.bin")


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("cortex-m4", "-mcpu=cortex-m4 -mfloat-abi=hard"),
        pytest.param("cortex-m4", "-mcpu=cortex-m4", marks=pytest.mark.full),
        ("cortex-m0", "-mcpu=cortex-m0plus -mthumb"),
        pytest.param("riscv32", "-march=rv32imafc -mabi=ilp32f -mcmodel=medany", marks=pytest.mark.full),
    ],
)
def test_firmware_gets_the_compilers_cpu_and_float_abi(project, target, flags):
    check_on_board(project, BOARDS[target], flags)
    assert [one["name"] for one in project.manifest()["targets"]] == [target]


def test_plain_c_is_compiled_by_the_projects_compiler(project):
    check_on_board(project, BOARDS["cortex-m4"], "-mcpu=cortex-m3", "TARGET c")


def test_another_linux(project):
    text = (
        "mlpack_add_model(net MODEL net.onnx)\nif(TARGET mlpk::loader)\nmessage(FATAL_ERROR loader)\nendif()"
    )
    processor = "riscv64" if os.uname().machine == "aarch64" else "aarch64"
    cross_compile(project, text, "Linux", processor, "clang-19", f"--target={processor}-linux-gnu")
    execute("sh", "-c", f"qemu-{processor} app > output.bin", cwd=project.binary)
    assert_wrote_the_result(project.binary / "output.bin")


@pytest.mark.parametrize(
    ("system", "processor", "flags", "expected"),
    [
        ("Windows", "AMD64", "", "windows-x64||"),
        ("Darwin", "arm64", "", "macos-arm64||"),
        ("Emscripten", "x86", "", "wasm32||"),
        ("Generic", "cortex-m4", "", "cortex-m4||"),
        ("Generic", "cortex-m4", "-mcpu=cortex-m3", "cortex-m0|cortex-m3|soft"),
        ("Generic", "arm", "-mcpu=cortex-m33 -mfloat-abi=softfp", "cortex-m33||softfp"),
        ("Generic", "arm", "-mcpu=cortex-m4 -mno-unaligned-access", "cortex-m4|cortex-m4+strict-align|soft"),
        ("Generic", "riscv", "-march=rv32ec -mabi=ilp32e", "riscv32|rv32ec|"),
        ("Android", "aarch64", "", "android-arm64||"),
        ("Android", "x86_64", "", "android-x64||"),
        ("iOS", "arm64", "", "ios-arm64||"),
        ("Darwin", "x86_64", "", "macos-x64||"),
        ("Linux", "armv7l", "", "armv7||"),
        ("Generic", "arm", "-mcpu=cortex-m7 -mfloat-abi=hard", "cortex-m7||hard"),
        ("Generic", "arm", "-mcpu=cortex-m85 -mfloat-abi=hard", "cortex-m55|cortex-m85|hard"),
        ("Generic", "arm", "-mcpu=cortex-m55+nomve -mfloat-abi=hard", "cortex-m4|cortex-m55+nomve|hard"),
        ("Generic", "arm", "-mcpu=cortex-m55", "cortex-m4|cortex-m55|soft"),
        ("Generic", "arm", "-mcpu=cortex-r5", "||"),
    ],
)
def test_the_guessed_machine_is_one_that_builds(mlpack, system, processor, flags, expected):
    script = mlpack.folder / "guess.cmake"
    script.write_text(f"""
        include("{ROOT}/cmake/AddModel.cmake")
        _mlpk_guess_machine()
        message("${{machine}}|${{cpu}}|${{float_abi}}")
    """)
    settings = [f"-DCMAKE_SYSTEM_NAME={system}", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
    guess = execute("cmake", *settings, f"-DCMAKE_C_FLAGS={flags}", "-P", script).stderr.strip()
    assert guess == expected
    given = zip(("--target", "--cpu", "--float-abi"), guess.split("|"), strict=True)
    if "cortex" in guess:
        mlpack.build(dense_model(1), "--no-vectors", *(f"{flag}={value}" for flag, value in given if value))


def test_an_unknown_machine_is_refused(project):
    machine = ["-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_SYSTEM_PROCESSOR=xtensa"]
    printed = project.configure("mlpack_add_model(net MODEL net.onnx)", *machine, status=1)
    assert '"xtensa". Give TARGET' in printed


# ---- FetchContent


def test_fetched_with_a_given_command(tmp_path, repository, prefix):
    project = fetching(tmp_path, repository)
    project.write("net.onnx", dense_model(1))
    project.configure(NET + APP, f"-DMLPK_COMMAND={prefix}/bin/mlpack")
    project.check(result(dense_model(1)))
    project.write("net.onnx", dense_model(2, columns=3))
    project.check(result(dense_model(2, columns=3)))
    assert "CMAKE_CXX_COMPILER:" not in (project.binary / "CMakeCache.txt").read_text()

    assert "no such program" in project.configure(DIGITS_APP, "-DMLPK_COMMAND=/absent", status=1)


def test_fetched_uses_an_installed_command_of_its_version(tmp_path, repository, prefix):
    project = fetching(tmp_path, repository)
    project.write("old/mlpack", "#!/bin/sh\necho mlpack 0.0.1\n")
    (project.source / "old/mlpack").chmod(0o755)
    project.environment["PATH"] = f"{project.source}/old:{prefix}/bin:{os.environ['PATH']}"
    assert f"mlpack: using {prefix}/bin/mlpack" in project.configure(DIGITS_APP)
    project.build()
    assert execute(project.binary / "app").stdout == classified()

    assert "the command will be built" in project.configure(DIGITS_APP, "-DMLPK_BUILD_COMMAND=ON")
    planned = project.build("--", "-n")
    assert planned.index("build step for 'mlpk_host_command'") < planned.index("Packaging")


@pytest.mark.full
def test_fetched_builds_the_command_for_the_host(tmp_path, repository):
    # The sources lie beside their build as in a checkout, so that the compiler's cache has every object.
    fetched = tmp_path / "fetched"
    after_cloning = "PATCH_COMMAND mkdir -p build"
    project = fetching(
        tmp_path, repository, f"SOURCE_DIR {fetched} BINARY_DIR {fetched}/build", after_cloning
    )
    names = [f"CMAKE_{language}_COMPILER{end}" for language in ("C", "CXX") for end in ("", "_LAUNCHER")]
    same = ";".join(
        f"-D{name}={build_setting(name)}" for name in [*names, "MLPK_LLVM_ROOT", "CMAKE_CXX_FLAGS"]
    )
    project.arguments = ["-DMLPK_BUILD_COMMAND=ON", f"-DMLPK_HOST_CMAKE_ARGS={same}"]
    project.environment |= {"CCACHE_BASEDIR": str(fetched), "CFLAGS": "-mthumb"}
    check_on_board(project, BOARDS["cortex-m4"], "-mcpu=cortex-m4 -mfloat-abi=hard")
    assert (fetched / "build-host/bin/mlpack").exists()
    assert "Packaging" not in project.build()


@pytest.mark.full
def test_fetched_builds_the_loader(tmp_path, repository, digits):
    project = fetching(tmp_path, repository)
    project.write(
        "main.c",
        """#include "mlpk/loader.h"
        int main(int count, char** words) {
          mlpk_package* package;
          mlpk_runner* runner;
          return mlpk_open(words[count - 1], NULL, &package) || mlpk_runner_create(package, NULL, &runner);
        }""",
    )
    text = "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE mlpk::loader)"
    project.configure(text, "-DMLPK_LOADER=ON", "-DCMAKE_BUILD_TYPE=None")
    project.build("--target", "app")
    execute(project.binary / "app", digits)
    execute(project.binary / "app", DIGITS / "sample.npy", status=1)
