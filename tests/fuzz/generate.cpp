// ONNX models, through import, the passes, the plan and the kernels, as far as the text of the C.
#include <array>

#include "formats/onnx/model.h"
#include "packager/compile.h"
#include "packager/import/onnx/translate.h"
#include "tests/fuzz/model_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk;  // NOLINT(google-build-using-namespace)
  return fuzz::may_refuse([&] {
    const Bytes bytes = Bytes::borrow(data, size);
    const std::string path = fuzz::scratch_file("model.onnx", bytes);
    std::vector<import::Model> models = import::import_models(
        {path}, fuzz::with_free_sizes(import::declared_inputs(onnx::read_model(bytes, path))));

    // The model's size chooses one instruction set.
    constexpr auto kTargets = std::to_array<std::string_view>({"x86-64", "wasm32", "cortex-m4", "aarch64"});
    target::Target target = target::find_target(kTargets[size % kTargets.size()]);
    target.variants = {target.variants[size / kTargets.size() % target.variants.size()]};
    target.variants[0].extends.clear();
    compile(ir::module_of({define_function("f", ir::Convention::Typed, std::move(models[0].graph))}), target,
            {.prefix = "fuzzed"});
  });
}
