#include "tests/packager/compile/compiled.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "packager/check/host_code.h"
#include "packager/interface/interface.h"
#include "packager/toolchain/compiler.h"
#include "packager/toolchain/linker.h"
#include "tests/packager/public_module.h"

namespace mlpk::testing {
namespace {

class GuardedBuffer {
 public:
  GuardedBuffer(int64_t bytes, bool guard_start) : inner_bytes_(round_up(bytes, kGuardBytes)) {
    void* mapping =
        mmap(nullptr, inner_bytes_ + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MLPK_ASSERT(mapping != MAP_FAILED);
    inner_ = static_cast<uint8_t*>(mapping) + kGuardBytes;
    protect(PROT_READ | PROT_WRITE);
    std::memset(inner_, 0xff, inner_bytes_);
    data_ = guard_start ? inner_ : inner_ + inner_bytes_ - bytes;
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(inner_ - kGuardBytes, inner_bytes_ + 2 * kGuardBytes); }

  uint8_t* data() const { return data_; }
  void protect(int access) const { MLPK_ASSERT(mprotect(inner_, inner_bytes_, access) == 0); }
  void put(const Tensor& tensor, int64_t offset = 0) const {
    std::copy_n(tensor.data<uint8_t>(), tensor.byte_count(), data_ + offset);
  }

 private:
  static constexpr int64_t kGuardBytes = 65536;  // whole pages on every host

  int64_t inner_bytes_;
  uint8_t* inner_ = nullptr;
  uint8_t* data_ = nullptr;
};

// Gives each thread two ranges of uneven length, the later one first.
void run_on_threads(void* pool, mlpk_task task, void* argument, int64_t count) {
  const int64_t threads = *static_cast<const uint32_t*>(pool);
  std::vector<std::jthread> workers;
  for (uint32_t thread = 0; thread < threads; ++thread) {
    workers.emplace_back([=] {
      for (const int64_t part : {threads + thread, int64_t{thread}}) {
        const int64_t begin = count * part * part / (4 * threads * threads);
        const int64_t end = count * (part + 1) * (part + 1) / (4 * threads * threads);
        if (begin < end) task(argument, begin, end, thread);
      }
    });
  }
}

SourceFile table_of_bodies(const emit::TargetCode& code) {
  std::string text = "#include \"mlpk_frame.h\"\n";
  std::string names;
  for (const lower::FunctionCode& function : code.functions) {
    text += fmt::format("int {}(const mlpk_frame*);\n", function.body);
    names += function.body + ", ";
  }
  return {"bodies.c", text + "int (*const bodies[])(const mlpk_frame*) = {" + names + "};\n"};
}

void keep(const std::vector<SourceFile>& sources, const std::filesystem::path& parent) {
  static int count = 0;
  const std::filesystem::path folder = parent / std::to_string(count++);
  std::filesystem::create_directories(folder / "mlpk");
  for (const SourceFile& source : sources) std::ofstream(folder / source.name) << source.text;
}

Bytes link(const std::vector<SourceFile>& sources, const target::Target& target) {
  toolchain::FileTree files;
  for (const SourceFile& source : sources) files[source.name] = Bytes(source.text);
  std::vector<Bytes> objects;
  for (const SourceFile& source : sources) {
    if (source.name.ends_with(".c")) {
      objects.push_back(toolchain::compile_c(files, source.name, target.triple, source.flags));
    }
  }
  return toolchain::link_shared(objects, {});
}

}  // namespace

target::Target runnable_target() {
  target::Target target = target::default_target();
  std::erase_if(target.variants, std::not_fn(target::host_has_features));
  return target;
}

Compiled::Compiled(std::span<const ir::Graph* const> graphs, const target::Target& target,
                   CompileOptions options)
    : alignment_(target.alignment) {
  options.prefix = "test";
  code_ = compile(public_module(graphs), target, options);

  std::vector<SourceFile> sources = code_.sources;
  for (SourceFile& header : interface::emit_interface(options.prefix, {&target, 1}, {&code_, 1}).headers) {
    sources.push_back(std::move(header));
  }
  sources.push_back(table_of_bodies(code_));
  if (const char* folder = std::getenv("MLPK_KEEP")) keep(sources, folder);
  library_ = check::load_library(link(sources, target));
  bodies_ = static_cast<const Body*>(dlsym(library_.get(), "bodies"));
  MLPK_ASSERT(bodies_ != nullptr);
}

Outcome Compiled::run(size_t function, std::span<const Tensor> inputs, std::span<const Extents> shapes,
                      const Conditions& conditions) const {
  const lower::FunctionCode& code = code_.functions[function];
  const ir::Signature& signature = code.signature;
  std::deque<GuardedBuffer> buffers;
  const auto allocate = [&](int64_t bytes) -> GuardedBuffer& {
    return buffers.emplace_back(bytes, conditions.guard_start);
  };

  const GuardedBuffer& weights = allocate(round_up(code_.weights.size, alignment_));
  std::memset(weights.data(), 0, code_.weights.size);
  for (const lower::Weights::Piece& piece : code_.weights.pieces) weights.put(piece.data, piece.offset);
  weights.protect(PROT_READ);

  Extents dims(signature.symbols.size());
  std::vector<const void*> input_data;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const GuardedBuffer& buffer = allocate(inputs[i].byte_count());
    buffer.put(inputs[i]);
    buffer.protect(PROT_READ);
    input_data.push_back(buffer.data());
    for (int axis = 0; axis < inputs[i].rank(); ++axis) {
      if (const auto symbol = signature.inputs[i].type.shape[axis].as_symbol())
        dims[symbol->id] = inputs[i].shape()[axis];
    }
  }
  std::vector<void*> output_data;
  for (size_t i = 0; i < shapes.size(); ++i) {
    output_data.push_back(
        allocate(element_count(shapes[i]) * byte_size(signature.outputs[i].type.dtype)).data());
  }

  mlpk_options options{.threads = conditions.threads};
  options.parallel_for = conditions.threads > 1 ? run_on_threads : nullptr;
  options.pool = &options.threads;
  const mlpk_frame frame{.options = &options,
                         .variant = conditions.variant,
                         .weights = weights.data(),
                         .arena = allocate(code.arena_bytes).data(),
                         .scratch = allocate(code.scratch_bytes * conditions.threads).data(),
                         .inputs = input_data.data(),
                         .outputs = output_data.data(),
                         .dims = dims.data()};
  Outcome outcome{bodies_[function](&frame)};
  for (size_t i = 0; outcome.status == MLPK_OK && i < shapes.size(); ++i) {
    const ir::Type& type = signature.outputs[i].type;
    Extents shape;
    for (const ir::Dim& dim : type.shape) shape.push_back(dim.evaluate(dims));
    if (shape != shapes[i])
      bug("output {} is {}, not {}", i, describe(type.dtype, shape), describe(type.dtype, shapes[i]));
    outcome.outputs.push_back(Tensor::from_bytes(type.dtype, shape, output_data[i]));
  }
  return outcome;
}

std::string difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual == expected) return {};
  if (describe(actual) != describe(expected))
    return fmt::format("{}, not {}", describe(actual), describe(expected));
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double a = actual.as_double(i);
    const double b = expected.as_double(i);
    const bool is_close = std::isfinite(b) ? std::fabs(a - b) <= tolerance * std::max(1.0, std::fabs(b))
                                           : a == b || (std::isnan(a) && std::isnan(b));
    if (is_float(actual.dtype()) ? !is_close : actual.as_int(i) != expected.as_int(i)) {
      return fmt::format("element {} of {} is {}, not {}", i, describe(actual), a, b);
    }
  }
  return {};
}

}  // namespace mlpk::testing
