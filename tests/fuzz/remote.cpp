// Both ends of the remote protocol. The first byte chooses one, and the rest is a script of what the other
// end sends: see scripted_stream.h.
#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/core/extras/mlpk_agent.h"
#include "runtime/core/src/mlpk_entry.h"
#include "runtime/feed/batches.h"
#include "runtime/remote/device.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/scripted_stream.h"

namespace mlpk::fuzz {
namespace {

// ---- The agent serves copy(x: i16[n,3], k: u8[]) -> (y: i16[n,3]), with the checks of generated code. ----

constexpr std::array<int64_t, 2> kShape = {-1, 3};
constexpr std::array<mlpk_port, 2> kPorts = {
    {{"x", kShape.data(), 2, {MLPK_DTYPE_INT, 16, 1}}, {"k", nullptr, 0, {MLPK_DTYPE_UINT, 8, 1}}}};
constexpr mlpk_dimension kRows = {"n", 0, 100};
constexpr int kCallsUntilFull = 3;

const mlpk_function& copy_function();

int output_shapes(void* /*instance*/, const mlpk_value* inputs, size_t input_count, const mlpk_value* outputs,
                  size_t output_count) {
  int64_t rows = 0;
  const int status = mlpk_bind_inputs(&copy_function(), inputs, input_count, &rows);
  return status != MLPK_OK ? status : mlpk_shape_outputs(&copy_function(), outputs, output_count, &rows);
}

int copy(MLPK_PACKED_PARAMETERS) {
  int64_t rows = 0;
  int status = mlpk_bind_inputs(&copy_function(), inputs, input_count, &rows);
  if (status == MLPK_OK) status = mlpk_check_outputs(&copy_function(), outputs, output_count, &rows);
  if (status != MLPK_OK) return status;
  if (++*static_cast<int*>(instance) > kCallsUntilFull) return MLPK_ERROR_STATE;
  std::memcpy(mlpk_value_data(outputs), mlpk_value_data(inputs), rows * 3 * sizeof(int16_t));
  return *static_cast<const uint8_t*>(mlpk_value_data(&inputs[1])) == 1 ? MLPK_ERROR_INDEX : MLPK_OK;
}

const mlpk_function& copy_function() {
  static const mlpk_function function = {
      sizeof function, 2, 1, 1, "copy", "", kPorts.data(), kPorts.data(), &kRows, copy, output_shapes};
  return function;
}

const mlpk_module* query(uint32_t /*abi_version*/) {
  static const mlpk_function* const function = &copy_function();
  static const mlpk_module module = {
      .size = sizeof module,
      .function_count = 1,
      .functions = &function,
      .reset = [](void* instance) { *static_cast<int*>(instance) = 0; },
      .describe = [](void*, const mlpk_value*, size_t, const mlpk_value* outputs,
                     size_t count) { return mlpk_return_text({"{}", 2}, outputs, count); }};
  return &module;
}

void serve(std::string_view script) {
  int calls = 0;
  const mlpk_agent_package package = {query, &calls};
  const size_t bytes = 64 + 3 * take_choice(script, 256);
  const Bytes buffer = Bytes::zeros(bytes);  // exactly, so that a sanitiser sees its end
  size_t flags = 0;
  const mlpk_agent_config config = {
      .packages = &package,
      .package_count = 1,
      .buffer = reinterpret_cast<uint64_t*>(const_cast<std::byte*>(buffer.data())),
      .buffer_bytes = bytes,
      .send = [](void* count,
                 uint8_t byte) { *static_cast<size_t*>(count) += byte == MLPK_REMOTE_FLAG ? 1 : 0; },
      .context = &flags};
  mlpk_agent agent;
  mlpk_agent_start(&agent, &config);
  for (const std::string_view message : split(script, MLPK_REMOTE_FLAG)) {
    const size_t before = flags;
    for (const char byte : frame_of(message, 1)) mlpk_agent_receive(&agent, static_cast<uint8_t>(byte));
    MLPK_ASSERT(flags == before || flags == before + 2);  // at most one frame answers
  }
}

// ---- The host calls each function that the device describes, with one row more than a call takes. ----

void ask(std::string_view script) {
  constexpr int64_t kLongestAxis = 3;
  set_script(script);
  remote::Device device("the script", std::chrono::seconds(10), [](const std::string&) {});
  for (const manifest::Descriptor& package : device.packages()) {
    for (const manifest::Function& function : package.functions) {
      feed::Tensors inputs;
      for (const manifest::Port& port : function.inputs) {
        Extents shape = port.max_shape;
        const auto is_long = [](int64_t extent) { return extent > kLongestAxis; };
        if (shape.size() > 4 || std::ranges::any_of(shape, is_long)) return;
        if (!shape.empty()) ++shape[0];
        inputs.push_back(Tensor::zeros(port.dtype, shape));
      }
      const auto call = [&](const feed::Tensors& tensors) {
        return device.call(package, function, tensors).outputs;
      };
      feed::Batches(function, inputs, {.splits_rows = true}).run({call, [&] { device.reset(); }});
    }
  }
}

}  // namespace
}  // namespace mlpk::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk::fuzz;  // NOLINT(google-build-using-namespace)
  std::string_view input = text_of(data, size);
  return may_refuse([&] { take_choice(input, 2) == 0 ? serve(input) : ask(input); });
}
