"""A package's static library in users' programs: the typed API and the registry, with nothing else linked."""

import json

import pytest
from c_programs import WARNINGS, compile_c, dense_model, library, linking, random, run_c
from harness import HOST_TARGET, Mlpack, execute, make_model, onnx_runtime

X = random(0, 2, 8)
on_x86 = pytest.mark.skipif(HOST_TARGET != "x86-64", reason="this machine is not x86-64")


def answer(seed):
    return onnx_runtime(dense_model(seed), {"x": X})["y"]


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """The unpacked package `net`, of dense_model(1)."""
    mlpack = Mlpack(tmp_path_factory.mktemp("net"))
    return mlpack.unpack(mlpack.build(dense_model(1), name="net", every_variant=True))


@pytest.fixture(scope="module")
def arrays():
    return {"x": X, "expected": answer(1)}


WITH_NET = """
#include "net.h"
static net_instance net;
static unsigned char workspace[NET_WORKSPACE_BYTES + 64] __attribute__((aligned(NET_WORKSPACE_ALIGNMENT)));
static float y[NET_PREDICT_OUT_Y_COUNT];
#line 1
"""

BY_SYMBOL = f"""{WITH_NET}
int main(void) {{
  CHECK(net_init(&net, workspace, NET_WORKSPACE_BYTES, NULL) == 0);
  CHECK(COUNT(x) == NET_PREDICT_IN_X_COUNT && COUNT(y) == COUNT(expected));
  CHECK(net_predict(&net, x, y) == 0);
  CHECK(AGREES(y, expected));
  puts(net.base.options.variant);
  return 0;
}}"""


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang-19"])
def test_by_symbol(tmp_path, net, arrays, compiler):
    standard = "-std=c++11" if "++" in compiler else "-std=c99"
    flags = [standard, "-pedantic", "-Wl,--gc-sections"]
    assert run_c(tmp_path, BY_SYMBOL, *linking(net), *flags, arrays=arrays, compiler=compiler)


def test_by_registry(tmp_path, net, arrays):
    source = """
    #include "mlpk/registry.h"
    const mlpk_module* net_query(uint32_t abi_version);

    int main(void) {
      const mlpk_module* module = net_query(MLPK_ABI_VERSION);
      CHECK(module && !net_query(0) && !net_query(MLPK_ABI_VERSION + 1));
      CHECK(module->function_count == 1 && strcmp(module->name, "net") == 0);
      CHECK(!mlpk_find_function(module, "predcit"));
      size_t best[3];
      CHECK(mlpk_suggest_functions(module, "predcit", best, 3) == 1);
      const mlpk_function* function = mlpk_find_function(module, module->functions[best[0]]->name);
      puts(function->signature);

      void* instance = malloc(module->instance_bytes);
      void* workspace = aligned_alloc(module->alignment, module->workspace_bytes);
      CHECK(module->init(instance, workspace, module->workspace_bytes, NULL) == MLPK_OK);
      float y[10];
      TENSOR(in, x, F32, 2, 8);
      TENSOR(out, y, F32, 0, 0);
      CHECK(function->output_shapes(instance, &in, 1, &out, 1) == MLPK_OK);
      CHECK(mlpk_tensor_bytes(&out_tensor) == sizeof y);
      CHECK(function->call(instance, &in, 1, &out, 1) == MLPK_OK);
      CHECK(AGREES(y, expected));
      return 0;
    }"""
    printed = run_c(tmp_path, source, *linking(net), "-Wl,--gc-sections", arrays=arrays)
    assert printed == "predict(x: f32[2,8]) -> (y: f32[2,5])\n"


def test_set_up_and_typed_calls_check_their_arguments(tmp_path, net, arrays):
    source = """
    int main(void) {
      mlpk_options options = {0};
      CHECK(net_predict(&net, x, y) == MLPK_ERROR_INSTANCE);
      CHECK(net_predict(NULL, x, y) == MLPK_ERROR_INSTANCE);
      CHECK(net_init(NULL, workspace, sizeof workspace, NULL) == MLPK_ERROR_INSTANCE);
      net_reset(NULL);
      net_reset(&net);

      CHECK(net_init(&net, workspace, NET_WORKSPACE_BYTES, &options) == MLPK_OK);
      CHECK(net_predict(&net, NULL, y) == MLPK_ERROR_ARGUMENT);
      CHECK(net_predict(&net, x, NULL) == MLPK_ERROR_ARGUMENT);
      CHECK(net_predict(&net, x, (float*)(void*)(workspace + 1)) == MLPK_ERROR_ALIGNMENT);

      CHECK(net_init(&net, workspace, NET_WORKSPACE_BYTES - 1, NULL) == MLPK_ERROR_WORKSPACE);
      CHECK(net_predict(&net, x, y) == MLPK_ERROR_INSTANCE);
      CHECK(net_init(&net, NULL, NET_WORKSPACE_BYTES, NULL) == MLPK_ERROR_WORKSPACE);
      CHECK(net_init(&net, workspace + 4, NET_WORKSPACE_BYTES, NULL) == MLPK_ERROR_ALIGNMENT);
      options.variant = "abacus";
      CHECK(net_init(&net, workspace, sizeof workspace, &options) == MLPK_ERROR_NAME);
      options.variant = NULL;
      options.reserved[0] = &options;
      CHECK(net_init(&net, workspace, sizeof workspace, &options) == MLPK_ERROR_ARGUMENT);

      /* Tensors need only their element's alignment, and the workspace may hold anything. */
      _Alignas(64) float shifted[1 + COUNT(x) + COUNT(y)];
      memcpy(shifted + 1, x, sizeof x);
      memset(workspace, 0xff, sizeof workspace);
      CHECK(net_init(&net, workspace, NET_WORKSPACE_BYTES, NULL) == MLPK_OK);
      CHECK(net_predict(&net, shifted + 1, shifted + 1 + COUNT(x)) == MLPK_OK);
      CHECK(AGREES(shifted + 1 + COUNT(x), expected));
      CHECK(memcmp(shifted + 1, x, sizeof x) == 0 && workspace[NET_WORKSPACE_BYTES] == 0xff);
      return 0;
    }"""
    run_c(tmp_path, WITH_NET + source, *linking(net), arrays=arrays)


def test_packed_calls_check_their_arguments(tmp_path, net, arrays):
    source = """
    /* Changes one thing for one call. */
    #define WITH(place, value, status) do { \\
        __typeof__(place) before = place; \\
        place = value; \\
        CHECK(call(&net, &in, 1, &out, 1) == status); \\
        place = before; \\
      } while (0)

    int main(void) {
      const mlpk_packed call = net_query(MLPK_ABI_VERSION)->functions[0]->call;
      int64_t dense[] = {8, 1};
      int64_t transposed[] = {1, 2};
      TENSOR(in, x, F32, 2, 8);
      TENSOR(out, y, F32, 2, 5);
      CHECK(call(&net, &in, 1, &out, 1) == MLPK_ERROR_INSTANCE);
      CHECK(net_init(&net, workspace, sizeof workspace, NULL) == MLPK_OK);
      CHECK(call(&net, &in, 0, &out, 1) == MLPK_ERROR_COUNT);
      CHECK(call(&net, &in, 1, &out, 2) == MLPK_ERROR_COUNT);
      CHECK(call(&net, NULL, 1, &out, 1) == MLPK_ERROR_ARGUMENT);
      WITH(in.kind, MLPK_VALUE_BYTES, MLPK_ERROR_ARGUMENT);
      WITH(out.pointer, NULL, MLPK_ERROR_ARGUMENT);
      WITH(in_tensor.data, NULL, MLPK_ERROR_ARGUMENT);
      WITH(in_tensor.shape, NULL, MLPK_ERROR_ARGUMENT);
      WITH(in_tensor.dtype.code, MLPK_DTYPE_INT, MLPK_ERROR_DTYPE);
      WITH(out_tensor.dtype.bits, 64, MLPK_ERROR_DTYPE);
      WITH(in_tensor.dtype.lanes, 4, MLPK_ERROR_DTYPE);
      WITH(in_tensor.ndim, 1, MLPK_ERROR_SHAPE);
      WITH(in_shape[1], 7, MLPK_ERROR_SHAPE);
      WITH(out_shape[0], 1, MLPK_ERROR_SHAPE);
      WITH(in_tensor.device_type, 2, MLPK_ERROR_LAYOUT);
      WITH(in_tensor.strides, transposed, MLPK_ERROR_LAYOUT);
      WITH(in_tensor.byte_offset, 2, MLPK_ERROR_ALIGNMENT);

      float padded[3 + COUNT(x)] = {0};
      memcpy(padded + 3, x, sizeof x);
      in_tensor.data = padded;
      in_tensor.byte_offset = 3 * sizeof(float);
      WITH(in_tensor.strides, dense, MLPK_OK);
      CHECK(AGREES(y, expected));
      return 0;
    }"""
    run_c(tmp_path, WITH_NET + source, *linking(net), arrays=arrays)


def test_the_registry_agrees_with_the_manifest(tmp_path, net):
    source = """
    #include "net.h"
    static void print(mlpk_packed function, const mlpk_value* inputs, size_t count) {
      mlpk_bytes text;
      const mlpk_value result = {MLPK_VALUE_BYTES, &text};
      CHECK(function(NULL, inputs, count, &result, 1) == MLPK_OK);
      CHECK(text.free == NULL);
      printf("%.*s\\n", (int)text.size, text.data);
      mlpk_bytes_release(&text);
    }

    int main(void) {
      const mlpk_module* module = net_query(MLPK_ABI_VERSION);
      mlpk_bytes name = {"predict, unterminated", 7, NULL, NULL};
      const mlpk_value argument = {MLPK_VALUE_BYTES, &name};
      print(module->names, NULL, 0);
      print(module->describe, NULL, 0);
      print(module->describe, &argument, 1);
      name.size = 6;
      CHECK(module->describe(NULL, &argument, 1, &argument, 1) == MLPK_ERROR_NAME);
      CHECK(module->workspace_bytes == NET_WORKSPACE_BYTES);
      CHECK(mlpk_workspace_bytes(module, 5) == NET_WORKSPACE_BYTES_FOR(5));
      printf("%zu\\n", module->workspace_bytes);
      return 0;
    }"""
    names, package, function, workspace = map(json.loads, run_c(tmp_path, source, *linking(net)).splitlines())
    functions = json.loads((net / "manifest.json").read_text())["functions"]
    assert names == ["predict"]
    assert (package["name"], package["target"], package["functions"]) == ("net", HOST_TARGET, functions)
    assert (function, workspace) == (functions[0], functions[0]["workspace_bytes"])


def test_two_versions_and_another_model_in_one_program(mlpack, net, arrays):
    newer = mlpack.unpack(mlpack.build(dense_model(2), name="net_v2"))
    other = mlpack.unpack(mlpack.build(dense_model(3, columns=9), name="other"))
    source = """
    #include "net.h"
    #include "net_v2.h"
    #include "other.h"
    #define SET_UP(name, NAME) \\
      name##_instance name; \\
      static _Alignas(NAME##_WORKSPACE_ALIGNMENT) char name##_workspace[NAME##_WORKSPACE_BYTES]; \\
      CHECK(name##_init(&name, name##_workspace, NAME##_WORKSPACE_BYTES, NULL) == MLPK_OK)

    int main(void) {
      float y[OTHER_PREDICT_OUT_Y_COUNT];
      SET_UP(net, NET);
      SET_UP(net_v2, NET_V2);
      SET_UP(other, OTHER);
      CHECK(net_predict(&net, x, y) == MLPK_OK && AGREES(y, expected));
      CHECK(net_v2_predict(&net_v2, x, y) == MLPK_OK && AGREES(y, from_newer) && !AGREES(y, expected));
      CHECK(other_predict(&other, x, y) == MLPK_OK && AGREES(y, from_other));
      return 0;
    }"""
    from_other = onnx_runtime(dense_model(3, columns=9), {"x": X})["y"]
    arrays = arrays | {"from_newer": answer(2), "from_other": from_other}
    run_c(mlpack.folder, source, *linking(net, newer, other), "-Wl,--gc-sections", arrays=arrays)

    # The program never mentions a registry, and has lost its symbols.
    execute("strip", mlpack.folder / "app")
    linked = mlpack.manifest("app")
    assert [package["name"] for package in linked["packages"]] == ["net", "net_v2", "other"]
    assert [each["symbol"] for each in linked["functions"]] == [
        "net_predict",
        "net_v2_predict",
        "other_predict",
    ]
    listed = mlpack("inspect", "app").stdout
    assert "net_v2" in listed and "other" in listed
    assert (listed.count("-> (y: f32[2,5])"), listed.count("-> (y: f32[2,9])")) == (2, 1)


def test_threads(mlpack):
    """Ten threads with an instance each, and one instance on the pool in extras/, give one thread's bytes."""
    model = dense_model(4, rows=96, inner=256, columns=200)
    x = random(5, 96, 256)
    folder = mlpack.unpack(mlpack.build(model, name="big"))
    source = """
    #include <pthread.h>
    #include "big.h"
    #include "mlpk_pool.h"

    static float alone[BIG_PREDICT_OUT_Y_COUNT];
    static int jobs;

    static void counted(void* pool, mlpk_task task, void* argument, int64_t count) {
      ++jobs;
      mlpk_pool_run(pool, task, argument, count);
    }

    static void run(const mlpk_options* options, float* y) {
      const size_t bytes = BIG_WORKSPACE_BYTES_FOR(options->threads);
      void* workspace = aligned_alloc(BIG_WORKSPACE_ALIGNMENT, bytes);
      big_instance big;
      CHECK(big_init(&big, workspace, bytes - 1, options) == MLPK_ERROR_WORKSPACE);
      CHECK(big_init(&big, workspace, bytes, options) == MLPK_OK);
      for (int round = 0; round < 20; ++round) {
        CHECK(big_predict(&big, x, y) == MLPK_OK);
        CHECK(memcmp(y, alone, sizeof alone) == 0);
      }
      free(workspace);
    }

    static void* compare(void* options) {
      float* y = malloc(sizeof alone);
      run(options, y);
      free(y);
      return NULL;
    }

    int main(void) {
      mlpk_options options = {0};
      run(&options, alone);
      CHECK(AGREES(alone, expected));
      pthread_t threads[10];
      for (int i = 0; i < 10; ++i) CHECK(pthread_create(&threads[i], NULL, compare, &options) == 0);
      for (int i = 0; i < 10; ++i) pthread_join(threads[i], NULL);

      options.threads = 3;
      options.pool = mlpk_pool_create(3);
      options.parallel_for = counted;
      compare(&options);
      CHECK(jobs > 0);
      mlpk_pool_destroy(options.pool);
      return 0;
    }"""
    extras = [f"-I{folder}/extras", folder / "extras/mlpk_pool.c", "-pthread"]
    arrays = {"x": x, "expected": onnx_runtime(model, {"x": x})["y"]}
    run_c(mlpack.folder, source, *linking(folder), *extras, arrays=arrays)


def test_the_library_links_into_a_plugin(tmp_path, net, arrays):
    plugin = BY_SYMBOL.replace("int main(", "int plugin_main(")
    flags = ["-shared", "-fPIC", "-Wl,-z,defs,-z,text"]
    compile_c(tmp_path / "plugin.so", plugin, *linking(net), *flags, arrays=arrays)
    host = """
    #include <dlfcn.h>
    int main(void) {
      void* plugin = dlopen("./plugin.so", RTLD_NOW);
      CHECK(plugin);
      return ((int (*)(void))dlsym(plugin, "plugin_main"))();
    }"""
    assert run_c(tmp_path, host)


EACH_VARIANT = """
int main(void) {
  const mlpk_module* module = net_query(MLPK_ABI_VERSION);
  mlpk_options options = {0};
  for (uint32_t i = 0; i <= module->variant_count; ++i) {
    options.variant = i < module->variant_count ? module->variants[i] : NULL;
    const int status = net_init(&net, workspace, sizeof workspace, &options);
    if (status == MLPK_ERROR_CPU) continue;
    memset(y, 0, sizeof y);
    CHECK(status == MLPK_OK && net_predict(&net, x, y) == MLPK_OK && AGREES(y, expected));
    puts(net.base.options.variant);
  }
  return 0;
}"""


@on_x86
def test_the_variant_suits_the_cpu(tmp_path, net, arrays):
    """The program prints each variant that it may ask for, and then the default."""
    app = compile_c(tmp_path / "app", WITH_NET + EACH_VARIANT, *linking(net), arrays=arrays)
    for cpu, variants in [
        ("Nehalem", ["sse2", "sse2"]),
        ("SandyBridge", ["sse2", "sse2"]),
        ("Haswell,-xsave", ["sse2", "sse2"]),
        ("Haswell", ["avx2", "sse2", "avx2"]),
    ]:
        assert execute("qemu-x86_64", "-cpu", cpu, app).stdout.split() == variants, cpu

    with open("/proc/cpuinfo") as cpuinfo:
        flags = set(cpuinfo.read().replace("_", "").split())
    variants = json.loads((net / "manifest.json").read_text())["targets"][0]["variants"]
    usable = [variant["name"] for variant in variants if flags.issuperset(variant["features"])]
    assert execute(app).stdout.split() == [*usable, usable[0]]


def test_libraries_describe_themselves(mlpack):
    package = mlpack.build(dense_model(1), "--target", "x86-64", "--target", "aarch64", name="net")
    functions = mlpack.manifest(package)["functions"]
    folder = mlpack.unpack(package)
    mlpack("extract", package, "-C", "alone", "--shared")
    shared = mlpack.folder / "alone/libnet.so"
    execute("strip", shared, "-o", mlpack.folder / "stripped.so")
    for file in [library(folder, "x86-64"), library(folder, "aarch64"), shared, "stripped.so"]:
        assert mlpack.manifest(file)["functions"] == functions, file
        assert "predict(x: f32[2,8]) -> (y: f32[2,5])" in mlpack("inspect", file).stdout

    (mlpack.folder / "damaged.a").write_bytes(
        library(folder).read_bytes().replace(b'"predict"', b'"predicT"')
    )
    assert "checksum" in mlpack("inspect", "damaged.a", status=1).stderr


def test_any_names_give_clean_c(mlpack):
    names = ['a*/ #error "', "a/*\n??/", "A_b", "a.b", "int", "instance", "größe %s\\"]
    inputs = ", ".join(f"float[n] x{i}" for i in range(len(names)))
    summed = ", ".join(f"x{i}" for i in range(len(names)))
    model = make_model(f"odd ({inputs}) => (float[n] y) {{ y = Sum({summed}) }}")
    node = model.graph.node[0]
    for i, name in enumerate(names):
        model.graph.input[i].name = node.input[i] = name
    model.graph.output[0].name = node.output[0] = "__LINE__"
    node.name = "*/ oops"
    paths = [mlpack.save(model, stem) for stem in ("init", "a-b", "a_b")]
    mlpack("build", *paths, "--name", "odd", "--dim", "n=1..4", "-o", "odd.mlpk")

    folder = mlpack.unpack(mlpack.folder / "odd.mlpk")
    symbols = [function["symbol"] for function in mlpack.manifest("odd.mlpk")["functions"]]
    assert len(set(symbols) - {"odd_init"}) == 3
    sources = folder / "targets" / HOST_TARGET / "src"
    for compiler in ("gcc", "clang-19"):
        files = [sources / "odd_entry.c", sources / "odd_metadata.c"]
        execute(
            compiler, "-std=c99", "-O2", *WARNINGS, f"-I{folder}/include", "-c", *files, cwd=mlpack.folder
        )

    source = f"""
    #include "odd.h"
    int main() {{
      alignas(ODD_WORKSPACE_ALIGNMENT) static char workspace[ODD_WORKSPACE_BYTES];
      odd_instance odd;
      const float v[] = {{1, 2, 4, 8, 16, 32, 64}};
      float y = 0;
      CHECK(odd_init(&odd, workspace, sizeof workspace, nullptr) == MLPK_OK);
      CHECK({symbols[0]}(&odd, 1, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, &y) == MLPK_OK && y == 127);
      const mlpk_function* function = odd_query(MLPK_ABI_VERSION)->functions[0];
      for (uint32_t i = 0; i < function->input_count; ++i) printf("%s|", function->inputs[i].name);
    }}"""
    assert run_c(mlpack.folder, source, *linking(folder), compiler="g++").split("|")[:-1] == names
