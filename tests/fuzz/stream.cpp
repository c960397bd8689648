// ONNX models with a free dimension "n", through import and --stream n.
#include "packager/compose/streams.h"
#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk;  // NOLINT(google-build-using-namespace)
  return fuzz::may_refuse([&] {
    import::Options options;
    options.stream = "n";
    options.dims["n"] = {size % 2 == 0 ? 1 : 6, 6};  // blocks of one size have other clocks
    std::vector<import::Model> models =
        import::import_models({fuzz::scratch_file("model.onnx", Bytes::borrow(data, size))}, options);
    std::vector<std::string> dimensions;
    compose::apply_stream(models[0], options, dimensions);
  });
}
