#include "packager/import/import.h"
#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk;  // NOLINT(google-build-using-namespace)
  return fuzz::may_refuse(
      [&] { import::import_models({fuzz::scratch_file("model.onnx", Bytes::borrow(data, size))}, {}); });
}
