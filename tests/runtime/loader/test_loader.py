"""The loader's C API and C++ wrapper, from programs that run under AddressSanitizer."""

import json
import re
import shutil
import tarfile

import pytest
from c_programs import compile_c, dense_model, library, linking, random, run_with_loader
from harness import BUILD, HOST_TARGET, MLPACK, ROOT, Mlpack, execute, make_model, onnx_runtime

X = random(0, 2, 8)

HELPERS = r"""
#define FAILS(call, status) (CHECK((call) == (status)), printf("%s\n--\n", mlpk_last_error()))

/* Whether a package, which this closes, gives these values for x. */
__attribute__((unused)) static int gives(mlpk_package* package, const float* expected) {
  float y[10];
  mlpk_runner* runner;
  TENSOR(in, x, F32, 2, 8);
  TENSOR(out, y, F32, 2, 5);
  CHECK(mlpk_runner_create(package, NULL, &runner) == MLPK_OK);
  mlpk_close(package);
  CHECK(mlpk_runner_call(runner, "predict", &in, 1, &out, 1) == MLPK_OK);
  mlpk_runner_destroy(runner);
  return agrees(y, expected, 10);
}

__attribute__((unused)) static mlpk_package* open_with(const char* path, uint32_t flags) {
  const mlpk_open_options options = {.flags = flags};
  mlpk_package* package;
  if (mlpk_open(path, &options, &package) != MLPK_OK) fprintf(stderr, "%s\n", mlpk_last_error());
  CHECK(package);
  return package;
}

__attribute__((unused)) static int mappings_of(const char* name) {
  char line[4096];
  int count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) count += strstr(line, name) != NULL;
  fclose(maps);
  return count;
}

__attribute__((unused)) static const float *const a_values = from_a, *const b_values = from_b;
"""


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A folder with a.mlpk and b.mlpk: two versions of the package `net`."""
    mlpack = Mlpack(tmp_path_factory.mktemp("pair"))
    for seed, name in [(1, "a"), (2, "b")]:
        mlpack.build(dense_model(seed), name="net", every_variant=True).rename(mlpack.folder / f"{name}.mlpk")
    return mlpack.folder


@pytest.fixture
def program(mlpack, pair):
    """Runs statements beside the pair. Gives the messages that FAILS printed, or else all output."""
    shutil.copytree(pair, mlpack.folder, dirs_exist_ok=True)
    arrays = {"x": X} | {
        name: onnx_runtime(dense_model(seed), {"x": X})["y"] for seed, name in [(1, "from_a"), (2, "from_b")]
    }

    def run(statements, declarations=""):
        source = f"{HELPERS}{declarations}\nint main(void) {{\n#line 1\n{statements}\nreturn 0;\n}}"
        printed = run_with_loader(mlpack.folder, source, "-D_GNU_SOURCE", arrays=arrays)
        return printed.split("\n--\n")[:-1] or printed

    return run


def test_opening_a_then_b_gives_b(program):
    program("""
    CHECK(gives(open_with("a.mlpk", 0), from_a));
    CHECK(gives(open_with("b.mlpk", 0), from_b));
    CHECK(!gives(open_with("b.mlpk", 0), from_a));

    /* Replacing a file by renaming does not disturb whoever has it open. */
    mlpk_package* old = open_with("a.mlpk", 0);
    CHECK(rename("b.mlpk", "a.mlpk") == 0);
    CHECK(gives(open_with("a.mlpk", 0), from_b));
    CHECK(gives(old, from_a));
    """)


def test_code_that_outlasts_its_package_is_not_taken_for_the_next(mlpack, program):
    """Here the two differ in their code, where a and b differ only in their weights."""
    model = make_model("f (float[2,8] x) => (float[2,8] y) { y = Neg(x) }")
    mlpack.build(model, name="net").rename(mlpack.folder / "negate.mlpk")
    pin = """
    #include <dlfcn.h>
    #include <link.h>
    static int pin(struct dl_phdr_info* library, size_t size, void* path) {
      (void)size;
      if (strstr(library->dlpi_name, "/fd/")) strcpy(path, library->dlpi_name);
      return 0;
    }"""
    statements = """
    for (int pinned = 0; pinned < 2; ++pinned) {
      mlpk_package* package = open_with("negate.mlpk", 0);
      mlpk_runner* runner;
      char path[100] = "";
      CHECK(mlpk_runner_create(package, NULL, &runner) == MLPK_OK);
      dl_iterate_phdr(pin, path);
      CHECK(path[0] && (!pinned || dlopen(path, RTLD_NOW | RTLD_NOLOAD)));
      mlpk_runner_destroy(runner);
      mlpk_close(package);
      CHECK(gives(open_with("a.mlpk", 0), from_a));
    }"""
    program(statements, pin)


def test_opening_from_memory_at_any_address(program):
    program("""
    FILE* file = fopen("a.mlpk", "rb");
    char* memory = aligned_alloc(4096, 4 << 20);
    for (size_t shift = 0; shift < 2; ++shift) {
      mlpk_package* package;
      rewind(file);
      const size_t size = fread(memory + shift, 1, 3 << 20, file);
      CHECK(mlpk_open_memory(memory + shift, size / 2, NULL, &package) == MLPK_ERROR_PACKAGE && !package);
      CHECK(mlpk_open_memory(memory + shift, size, NULL, &package) == MLPK_OK);
      CHECK(gives(package, from_a));
    }
    free(memory);
    fclose(file);
    """)


def test_listing_loads_no_code_and_closing_leaves_nothing(mlpack, program):
    statements = r"""
    const int first_free = dup(0);
    close(first_free);
    for (int round = 0; round < 200; ++round) {
      mlpk_package* package = open_with("a.mlpk", 0);
      CHECK(strcmp(mlpk_package_name(package), "net") == 0 && mlpk_package_function_count(package) == 1);
      CHECK(!mlpk_package_function(package, 0)->call && !mlpk_package_function(package, 1));
      if (round == 0) printf("%s\n", mlpk_package_function(package, 0)->signature);
      if (round == 0) printf("%s", mlpk_package_manifest(package));
      CHECK(mappings_of("memfd:mlpk") == 0);

      const mlpk_options options = {.threads = 2};
      mlpk_runner* runner;
      CHECK(mlpk_runner_create(package, &options, &runner) == MLPK_OK);
      CHECK(mappings_of("memfd:mlpk") > 0 && mappings_of("a.mlpk") == 0);
      CHECK(fcntl(first_free, F_GET_SEALS) & F_SEAL_WRITE);
      mlpk_runner_destroy(runner);
      mlpk_close(package);
    }
    CHECK(mappings_of("memfd:mlpk") == 0 && mappings_of("a.mlpk") == 0 && dup(0) == first_free);
    """
    signature, manifest = program(statements, "#include <fcntl.h>\n#include <unistd.h>").split("\n", 1)
    assert signature == "predict(x: f32[2,8]) -> (y: f32[2,5])"
    assert json.loads(manifest) == mlpack.manifest("a.mlpk")


def test_digests_are_checked_and_trust_skips_only_the_weights(mlpack, program):
    original = mlpack.folder / "a.mlpk"
    weights = mlpack.manifest(original)["targets"][0]["weights"]
    with tarfile.open(original) as archive:
        code = archive.getmember(f"targets/{HOST_TARGET}/code.so").offset_data + 300
    for name, position in [("weights", weights["offset"]), ("code", code)]:
        changed = bytearray(original.read_bytes())
        changed[position] ^= 1
        (mlpack.folder / f"{name}.mlpk").write_bytes(changed)

    messages = program(f"""
    const mlpk_open_options trusting = {{.flags = MLPK_OPEN_TRUST_WEIGHTS}};
    mlpk_package* package;
    mlpk_runner* runner;
    FAILS(mlpk_open("weights.mlpk", NULL, &package), MLPK_ERROR_PACKAGE);
    CHECK(gives(open_with("weights.mlpk", MLPK_OPEN_TRUST_WEIGHTS), from_a));
    FAILS(mlpk_open("code.mlpk", &trusting, &package), MLPK_ERROR_PACKAGE);

    package = open_with("code.mlpk", MLPK_OPEN_LIST_ONLY);
    FAILS(mlpk_runner_create(package, NULL, &runner), MLPK_ERROR_ARGUMENT);
    mlpk_close(package);

    mlpk_package* copied = open_with("a.mlpk", 0);
    package = open_with("a.mlpk", MLPK_OPEN_TRUST_WEIGHTS);
    FILE* file = fopen("a.mlpk", "r+b");
    fseek(file, {code}, SEEK_SET);
    fputs("changed", file);
    fclose(file);
    FAILS(mlpk_runner_create(package, NULL, &runner), MLPK_ERROR_PACKAGE);
    mlpk_close(package);
    CHECK(gives(copied, from_a));
    """)
    for message, cause in zip(
        messages, ["libnet.a", "code.so", "only for listing", "has changed"], strict=True
    ):
        assert cause in message


def test_trusted_weights_are_used_in_place(mlpack, program):
    """A write to the file shows in the results, so the pages are the file's own, which processes share."""
    weights = mlpack.manifest("a.mlpk")["targets"][0]["weights"]
    program(f"""
    mlpk_package* package = open_with("a.mlpk", MLPK_OPEN_TRUST_WEIGHTS);
    mlpk_runner* runner;
    CHECK(mlpk_runner_create(package, NULL, &runner) == MLPK_OK);
    mlpk_runner_destroy(runner);
    FILE* file = fopen("a.mlpk", "r+b");
    fseek(file, {weights["offset"]}, SEEK_SET);
    for (int i = 0; i < {weights["size"]}; ++i) fputc(0, file);
    fclose(file);
    const float zeros[10] = {{0}};
    CHECK(gives(package, zeros));
    """)


def test_messages_about_names_and_files(program):
    messages = program("""
    mlpk_package *package = open_with("a.mlpk", 0), *other;
    mlpk_runner* runner;
    const mlpk_function* function;
    const mlpk_options options = {.variant = "abacus"}, crowd = {.threads = 100000};
    const mlpk_open_options newer = {.flags = 1u << 30};
    size_t index;
    FAILS(mlpk_package_find_function(package, "predcit", &function), MLPK_ERROR_NAME);
    FAILS(mlpk_package_find_function(package, "banana", &function), MLPK_ERROR_NAME);
    CHECK(mlpk_package_find_function(package, NULL, &function) == MLPK_OK);
    FAILS(mlpk_function_find_input(function, "X", &index), MLPK_ERROR_NAME);
    CHECK(mlpk_function_find_output(function, "y", &index) == MLPK_OK && index == 0);
    FAILS(mlpk_runner_create(package, &options, &runner), MLPK_ERROR_NAME);
    FAILS(mlpk_runner_create(package, &crowd, &runner), MLPK_ERROR_ARGUMENT);
    FAILS(mlpk_open("absent.mlpk", NULL, &other), MLPK_ERROR_IO);
    FAILS(mlpk_open("net.onnx", NULL, &other), MLPK_ERROR_PACKAGE);
    FAILS(mlpk_open("a.mlpk", &newer, &other), MLPK_ERROR_ARGUMENT);
    FAILS(mlpk_open(NULL, NULL, &other), MLPK_ERROR_ARGUMENT);
    FAILS(mlpk_runner_call(NULL, "predict", NULL, 0, NULL, 0), MLPK_ERROR_ARGUMENT);
    mlpk_runner_destroy(runner);
    mlpk_close(other);
    mlpk_close(package);
    """)
    listed = "\n  functions: predict(x: f32[2,8]) -> (y: f32[2,5])"
    assert messages[:3] == [
        f'a.mlpk has no function "predcit"\n  did you mean "predict"?{listed}',
        f'a.mlpk has no function "banana"\n  no name is close to it{listed}',
        'predict has no input "X"\n  did you mean "x"?\n  inputs: x: f32[2,8]',
    ]
    causes = [
        "variants: ",
        "the most is",
        "absent.mlpk",
        "an ONNX model",
        "does not know",
        "`path`",
        "`runner`",
    ]
    for message, cause in zip(messages[3:], causes, strict=True):
        assert cause in message


def test_messages_about_calls(mlpack, program):
    model = make_model("""
    log (float[n] a, float[n] b, float[past] before) => (float[n] y, float[?] after) {
        y = Add(a, b)
        after = Concat<axis = 0>(before, y)
    }""")
    mlpack.build(model, "--dim", "n=1..4", "--dim", "past=0..2", "--state", "after=before", name="log")
    messages = program("""
    #define CALL mlpk_runner_call(runner, NULL, inputs, 2, &out, 1)
    mlpk_package* package = open_with("log.mlpk", 0);
    mlpk_runner* runner;
    CHECK(mlpk_runner_create(package, NULL, &runner) == MLPK_OK);
    float y[4];
    int64_t stride = 2;
    TENSOR(a, x, I64, 5);
    TENSOR(b, x, F32, 2);
    TENSOR(out, y, F32, 4);
    const mlpk_value inputs[] = {a, b};
    FAILS(mlpk_runner_call(runner, NULL, inputs, 1, &out, 1), MLPK_ERROR_COUNT);
    FAILS(CALL, MLPK_ERROR_DTYPE);
    a_tensor.dtype = b_tensor.dtype;
    FAILS(CALL, MLPK_ERROR_RANGE);
    a_shape[0] = 3;
    FAILS(CALL, MLPK_ERROR_SHAPE);
    b_shape[0] = 3;
    b_tensor.strides = &stride;
    FAILS(CALL, MLPK_ERROR_LAYOUT);
    b_tensor.strides = NULL;
    FAILS(CALL, MLPK_ERROR_SHAPE);
    CHECK(mlpk_runner_output_shapes(runner, NULL, inputs, 2, &out, 1) == MLPK_OK && out_shape[0] == 3);
    CHECK(CALL == MLPK_OK && y[2] == 2 * x[2]);
    FAILS(CALL, MLPK_ERROR_STATE);
    mlpk_runner_reset(runner);
    CHECK(CALL == MLPK_OK);
    mlpk_runner_destroy(runner);
    mlpk_close(package);
    """)
    starts = [
        "predict takes 2 input(s) and 1 output(s), but was given 1 and 1\n",
        'input "a" of predict must be f32[n], but is i64[5]\n  predict(a: f32[n], b: f32[n]) -> (y: f32[n])',
        'input "a" of predict must be f32[n], but is f32[5]\n  n is 5, outside the range 1..4',
        'input "b" of predict must be f32[n], but is f32[2]\n  n is 2 here, but 3 in input "a"',
        'input "b" of predict must be dense',
        'output "y" of predict must be f32[3], but is f32[4]',
        "predict failed: the state has reached its bound\n  state: before: f32[past] (at most f32[2])",
    ]
    for message, start in zip(messages, starts, strict=True):
        assert message.startswith(start)


def test_calls_allocate_nothing_and_report_their_steps(mlpack, program):
    hooks = """
    #include <sanitizer/allocator_interface.h>
    static int allocations;
    static uint32_t events;
    static void on_malloc(const volatile void* pointer, size_t size) { allocations += pointer || size; }
    static void on_free(const volatile void* pointer) { (void)pointer; }
    static void on_step(void* count, uint32_t step, uint32_t finished) {
      CHECK(2 * step + finished == (*(uint32_t*)count)++);
    }"""
    statements = """
    const mlpk_options options = {.threads = 2, .profile = on_step, .profile_argument = &events};
    mlpk_package* package = open_with("a.mlpk", 0);
    mlpk_runner* runner;
    float y[10];
    TENSOR(in, x, F32, 2, 8);
    TENSOR(out, y, F32, 2, 5);
    CHECK(mlpk_runner_create(package, &options, &runner) == MLPK_OK);
    usleep(100000); /* The sanitiser itself allocates while a thread starts. */
    CHECK(__sanitizer_install_malloc_and_free_hooks(on_malloc, on_free));
    CHECK(mlpk_runner_output_shapes(runner, "predict", &in, 1, &out, 1) == MLPK_OK);
    CHECK(mlpk_runner_call(runner, "predict", &in, 1, &out, 1) == MLPK_OK);
    CHECK(allocations == 0 && AGREES(y, from_a));
    printf("%u", events);
    mlpk_runner_destroy(runner);
    mlpk_close(package);
    """
    events = int(program(statements, "#include <unistd.h>" + hooks))
    assert events == 2 * len(mlpack.manifest("a.mlpk")["targets"][0]["functions"][0]["steps"]) > 0


def test_threads_share_a_package(program):
    worker = """
    #include <pthread.h>
    static void* work(void* package) {
      float y[10];
      mlpk_runner* runner;
      TENSOR(in, x, F32, 2, 8);
      TENSOR(out, y, F32, 2, 5);
      CHECK(mlpk_runner_create(package, NULL, &runner) == MLPK_OK);
      for (int i = 0; i < 1000; ++i) {
        CHECK(mlpk_runner_call(runner, NULL, &in, 1, &out, 1) == MLPK_OK && AGREES(y, from_a));
      }
      CHECK(mlpk_runner_call(runner, "wrong", &in, 1, &out, 1) == MLPK_ERROR_NAME);
      mlpk_runner_destroy(runner);
      return NULL;
    }"""
    statements = """
    mlpk_package* package = open_with("a.mlpk", 0);
    pthread_t threads[10];
    for (int i = 0; i < 10; ++i) CHECK(pthread_create(&threads[i], NULL, work, package) == 0);
    for (int i = 0; i < 10; ++i) pthread_join(threads[i], NULL);
    CHECK(mlpk_last_error()[0] == 0);
    mlpk_close(package);
    """
    program(statements, worker)


def test_libraries_open_too(mlpack, program):
    net = mlpack.unpack(mlpack.folder / "a.mlpk")
    other = mlpack.unpack(mlpack.build(dense_model(2), name="other"))
    mlpack("extract", "a.mlpk", "-C", "alone", "--shared")
    shutil.copy(mlpack.folder / "alone/libnet.so", mlpack.folder)
    shutil.copy(library(net), mlpack.folder)
    shutil.copy(net / "targets" / HOST_TARGET / "code.so", mlpack.folder)
    keep = "-Wl,-u,net_query,-u,other_query"
    compile_c(mlpack.folder / "both.so", "", keep, *linking(net, other), "-shared")

    messages = program("""
    const mlpk_open_options named = {.name = "other"}, mistyped = {.name = "ohter"};
    const mlpk_function* function;
    mlpk_runner* runner;
    mlpk_package* package = open_with("libnet.so", 0);
    FAILS(mlpk_package_find_function(package, "Predict", &function), MLPK_ERROR_NAME);
    CHECK(gives(package, from_a));

    FAILS(mlpk_open("both.so", NULL, &package), MLPK_ERROR_NAME);
    FAILS(mlpk_open("both.so", &mistyped, &package), MLPK_ERROR_NAME);
    CHECK(mlpk_open("both.so", &named, &package) == MLPK_OK && gives(package, from_b));

    package = open_with("libnet.a", 0);
    FAILS(mlpk_runner_create(package, NULL, &runner), MLPK_ERROR_PACKAGE);
    mlpk_close(package);
    package = open_with("code.so", 0);
    FAILS(mlpk_runner_create(package, NULL, &runner), MLPK_ERROR_ARGUMENT);
    mlpk_close(package);
    FAILS(mlpk_open("app", NULL, &package), MLPK_ERROR_PACKAGE);
    """)
    causes = [
        'did you mean "predict"?',
        "packages: net, other",
        'did you mean "other"?',
        "not a shared library",
        "it has no weights",
        "app is not a package",
    ]
    for message, cause in zip(messages, causes, strict=True):
        assert cause in message


def test_an_owned_string_is_freed_exactly_once(mlpack, program):
    """AddressSanitizer fails the program for a leak and for a second free."""
    shutil.copy(library(mlpack.unpack(mlpack.folder / "a.mlpk")), mlpack.folder)
    statements = """
    mlpk_bytes json;
    CHECK(mlpk_describe_file("libnet.a", &json) == MLPK_OK && json.free);
    const char* data = json.data;
    fwrite(json.data, 1, json.size, stdout);
    CHECK(!__asan_address_is_poisoned(data));
    mlpk_bytes_release(&json);
    CHECK(__asan_address_is_poisoned(data));
    mlpk_bytes_release(&json);
    CHECK(mlpk_describe_file("net.onnx", &json) == MLPK_ERROR_PACKAGE && !json.free);
    """
    described = json.loads(program(statements, "#include <sanitizer/asan_interface.h>"))
    assert described["functions"] == mlpack.manifest("a.mlpk")["functions"]


def test_the_wrapper_sizes_its_outputs(mlpack):
    model = make_model("find (float[n] x) => (int64[1,?] y) { y = NonZero(x) }")
    mlpack.build(model, "--dim", "n=0..100", name="find")
    source = r"""
    #include "mlpk/loader.hpp"
    int main() {
      mlpk::Runner runner(mlpk::Package("find.mlpk"));
      mlpk::Call call(runner);
      try {
        call.run();
      } catch (const mlpk::LoaderError& error) {
        puts(error.what());
      }
      std::vector<float> x(100, 1);
      x[0] = 0;
      for (const int64_t n : {3, 100, 0, 1, 2}) {
        call.set_input("x", x.data(), {n});
        call.run();
        const int64_t found = call.output("y").shape[1];
        CHECK(found == std::max<int64_t>(n - 1, 0));
        for (int64_t i = 0; i < found; ++i) CHECK(call.output_data<int64_t>("y")[i] == i + 1);
      }
      try {
        call.output_data<float>("y");
      } catch (const mlpk::LoaderError& error) {
        return error.status() == MLPK_ERROR_DTYPE ? 0 : 1;
      }
      return 1;
    }"""
    printed = run_with_loader(mlpack.folder, source, "-std=c++17", compiler="clang++-19")
    assert printed.startswith('input "x" of predict must be f32[n], but is missing')


def test_a_package_for_another_machine_is_refused(mlpack):
    foreign = "aarch64" if HOST_TARGET == "x86-64" else "x86-64"
    package = mlpack.build(dense_model(1), "--target", foreign)
    message = execute(BUILD / "bin/mlpack-runtime", "run", package, "--bench", status=1).stderr
    assert f"targets: {foreign}" in message and f"--target {HOST_TARGET}" in message


@pytest.mark.unsanitized
@pytest.mark.skipif(HOST_TARGET != "x86-64", reason="this machine is not x86-64")
def test_the_cpu_is_checked_before_any_code_runs(mlpack, pair):
    on_nehalem = ["qemu-x86_64", "-cpu", "Nehalem", MLPACK, "run", "--bench", "--repeat", "1"]
    execute(*on_nehalem, pair / "a.mlpk")
    demanding = mlpack.build(dense_model(1), "--variant", "avx2")
    assert "needs avx2, fma, f16c, which this CPU lacks" in execute(*on_nehalem, demanding, status=1).stderr


def test_the_shared_loader_exports_its_api_and_needs_no_llvm():
    path = BUILD / "lib/libmlpk_loader.so"
    exported = re.findall(r" [TDBRWV] (\w+)", execute("nm", "-D", "--defined-only", path).stdout)
    header = (ROOT / "runtime/loader/include/mlpk/loader.h").read_text()
    exported.remove("_ZN4mlpk6loader24record_current_exceptionEv")  # under a version private to one release
    assert sorted(exported) == sorted(re.findall(r"^MLPK_API [^(]*?(\w+)\(", header, re.MULTILINE))
    assert not re.search("LLVM|clang-cpp|archive", execute("readelf", "-d", path).stdout)
