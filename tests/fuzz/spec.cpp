// An mlpack.yaml, up to the program that would be compiled. Beside it lie add.onnx, f.c and k.npy.
#include <algorithm>

#include "formats/data/npy.h"
#include "packager/compose/program.h"
#include "packager/compose/signatures.h"
#include "tests/fuzz/fields.h"
#include "tests/fuzz/fuzzing.h"

namespace mlpk::fuzz {
namespace {

// (x: f32[n,4], s: f32[n,4]) -> (y: f32[n,4]) in ONNX, by its field numbers.
std::string add_model() {
  const std::string shape = field(1, field(2, "n")) + field(1, field(1, 4));
  const auto port = [&](const std::string& name) {
    return field(1, name) + field(2, field(1, field(1, 1) + field(2, shape)));
  };
  const std::string node = field(1, "x") + field(1, "s") + field(2, "y") + field(4, "Add");
  const std::string graph =
      field(1, node) + field(11, port("x")) + field(11, port("s")) + field(12, port("y"));
  return field(1, 10) + field(7, graph) + field(8, field(2, 17));
}

bool write_neighbours() {
  scratch_file("add.onnx", Bytes(add_model()));
  scratch_file("f.c", Bytes("#include <math.h>\n#include \"f.c\"\n"));
  scratch_file("k.npy", join(write_npy(Tensor::zeros(DType::F32, {1, 4}))));
  return true;
}

// A real mlpack.yaml may name any file. A made-up one is kept to those beside it.
bool may_leave_its_folder(const value::Node& node) {
  const bool climbs = node.text.find("..") == 0 || node.text.find("/..") != std::string::npos ||
                      node.text.find('\\') != std::string::npos;
  return node.text.starts_with('/') || climbs || std::ranges::any_of(node.items, may_leave_its_folder);
}

void read_spec(const Bytes& text) {
  [[maybe_unused]] static const bool has_neighbours = write_neighbours();
  const compose::SpecFile file(scratch_file("mlpack.yaml", text), {});
  if (may_leave_its_folder(to_node(file.spec))) return;
  import::Options options;
  options.dims = compose::with_own_dims({}, file.spec.dims, file.root());
  compose::from_spec(file, options, "package");
}

}  // namespace
}  // namespace mlpk::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return mlpk::fuzz::may_refuse([&] { mlpk::fuzz::read_spec(mlpk::Bytes::borrow(data, size)); });
}
