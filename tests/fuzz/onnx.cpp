// ONNX models, through import, folding at import and the verifier.
#include "formats/onnx/model.h"
#include "packager/import/import.h"
#include "packager/import/onnx/translate.h"
#include "tests/fuzz/model_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk;  // NOLINT(google-build-using-namespace)
  return fuzz::may_refuse([&] {
    const Bytes bytes = Bytes::borrow(data, size);
    const std::string path = fuzz::scratch_file("model.onnx", bytes);
    import::import_models({path},
                          fuzz::with_free_sizes(import::declared_inputs(onnx::read_model(bytes, path))));
  });
}
