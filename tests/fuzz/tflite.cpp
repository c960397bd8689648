// TFLite models, through import, folding at import and the verifier.
#include "formats/tflite/model.h"
#include "packager/import/import.h"
#include "packager/import/tflite/translate.h"
#include "tests/fuzz/model_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk;  // NOLINT(google-build-using-namespace)
  return fuzz::may_refuse([&] {
    const Bytes bytes = Bytes::borrow(data, size);
    const tflite::Model model = tflite::read_model(bytes, "model.tflite");
    import::import_models({fuzz::scratch_file("model.tflite", bytes)},
                          fuzz::with_free_sizes(import::lite::declared_inputs(model, model.signatures[0])));
  });
}
