#include "packager/check/host_code.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <functional>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/memory_file.h"
#include "packager/interface/interface.h"
#include "packager/toolchain/compiler.h"
#include "packager/toolchain/linker.h"

namespace mlpk::check {
namespace {

constexpr int64_t kAlignment = 64;  // a multiple of every target's

// Pages that are never touched cost nothing, and an arena is sized for the bounds.
std::shared_ptr<uint8_t> allocate(int64_t bytes) {
  const auto size = static_cast<size_t>(round_up(checked_add(bytes, 1), kAlignment));
  void* data =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) fail("--check cannot get {} bytes of memory: {}", bytes, std::strerror(errno));
  return {static_cast<uint8_t*>(data), [size](uint8_t* start) { munmap(start, size); }};
}

std::string_view processor(const target::Target& target) {
  const std::string_view name = std::string_view(target.triple).substr(0, target.triple.find('-'));
  return name == "arm64" ? "aarch64" : name;
}

Bytes link_for_host(const emit::TargetCode& code, const target::Target& target, int jobs) {
  std::vector<SourceFile> sources = code.sources;
  for (SourceFile& header : interface::emit_interface("checked", {&target, 1}, {&code, 1}).headers)
    sources.push_back(std::move(header));
  sources.push_back({"exported.c", fmt::format("#include \"mlpk_frame.h\"\nint {0}(const mlpk_frame*);\n"
                                               "int body(const mlpk_frame* frame) {{ return {0}(frame); }}\n",
                                               code.functions[0].body)});
  toolchain::FileTree files;
  std::vector<toolchain::Unit> units;
  for (const SourceFile& source : sources) {
    if (!source.name.ends_with(".c")) {
      files[source.name] = Bytes(source.text);
      continue;
    }
    const bool is_native = std::ranges::any_of(target.variants, [&](const target::Variant& variant) {
      return variant.flags == source.flags && runs_natively(target, variant);
    });
    units.push_back({source.name, Bytes(source.text), is_native ? source.flags : std::vector<std::string>()});
  }
  toolchain::compile_units(files, target::default_target().triple, units, jobs);
  return toolchain::link_shared(mapped<Bytes>(units, &toolchain::Unit::object), {});
}

// Gives where each row of a tensor lies in it and in a cache, and its length, all in bytes.
void for_each_row(const Tensor& tensor, const plan::Cache& cache,
                  const std::function<void(int64_t, int64_t, int64_t)>& visit) {
  const int64_t size = byte_size(tensor.dtype());
  const int64_t length = tensor.rank() == 0 ? 1 : tensor.shape().back();
  for (int64_t first = 0; first < tensor.size(); first += length) {
    int64_t place = 0;
    int64_t stride = size;
    for (int64_t rest = first, axis = tensor.rank() - 1; axis >= 0; rest /= tensor.shape()[axis--]) {
      place += rest % tensor.shape()[axis] * stride;
      stride *= cache.capacity[axis];
    }
    visit(first * size, place, length * size);
  }
}

}  // namespace

bool runs_natively(const target::Target& target, const target::Variant& variant) {
  return processor(target) == processor(target::default_target()) && target::host_has_features(variant);
}

// The file stays open as long as the library, because the dynamic linker knows a library by its path.
std::shared_ptr<void> load_library(const Bytes& library) {
  const int descriptor = create_memory_file("library");
  if (descriptor < 0) fail("cannot make a file in memory: {}", std::strerror(errno));
  const std::shared_ptr<void> file(nullptr, [descriptor](void*) { close(descriptor); });
  write_all(descriptor, library.span(), "the compiled code");
  void* handle = dlopen(fmt::format("/proc/self/fd/{}", descriptor).c_str(), RTLD_NOW);
  if (handle == nullptr) fail("cannot load the compiled code: {}", dlerror());
  return {handle, [file](void* open) { dlclose(open); }};
}

HostCode::HostCode(emit::TargetCode code, const target::Target& target, int jobs)
    : code_(std::move(code)),
      weights_(allocate(code_.weights.size)),
      library_(load_library(link_for_host(code_, target, jobs))),
      body_(reinterpret_cast<decltype(body_)>(dlsym(library_.get(), "body"))) {
  MLPK_ASSERT(body_ != nullptr && kAlignment % target.alignment == 0);
  for (const auto& [offset, data] : code_.weights.pieces)
    std::copy_n(data.data<uint8_t>(), data.byte_count(), weights_.get() + offset);
  code_.weights = {};
  code_.sources = {};
}

Outcome HostCode::run(size_t variant, std::span<const Tensor> inputs) const {
  const ir::Signature& signature = function().signature;
  Extents dims(signature.symbols.size());
  std::vector<const void*> input_data;
  for (size_t i = 0; i < inputs.size(); ++i) {
    input_data.push_back(inputs[i].bytes().data());
    for (int axis = 0; axis < inputs[i].rank(); ++axis) {
      if (const auto symbol = signature.inputs[i].type.shape[axis].as_symbol())
        dims[symbol->id] = inputs[i].shape()[axis];
    }
  }

  // The outputs lie in one mapping, each with room for its bound.
  std::vector<int64_t> offsets = {0};
  for (const ir::Port& port : signature.outputs) {
    const int64_t bytes =
        checked_mul(std::max<int64_t>(port.type.size().upper(), 0), byte_size(port.type.dtype));
    const auto cache = std::ranges::find(function().caches, std::ssize(offsets) - 1, &plan::Cache::output);
    offsets.push_back(checked_add(
        offsets.back(), round_up(cache != function().caches.end() ? cache->bytes : bytes, kAlignment)));
  }
  const std::shared_ptr<uint8_t> outputs = allocate(offsets.back());
  std::vector<void*> output_data;
  for (size_t i = 0; i < signature.outputs.size(); ++i) output_data.push_back(outputs.get() + offsets[i]);

  const std::shared_ptr<uint8_t> arena = allocate(function().arena_bytes);
  const std::shared_ptr<uint8_t> scratch = allocate(function().scratch_bytes);
  const mlpk_options options{.threads = 1};
  const mlpk_frame frame{.options = &options,
                         .variant = static_cast<uint32_t>(variant),
                         .weights = weights_.get(),
                         .arena = arena.get(),
                         .scratch = scratch.get(),
                         .inputs = input_data.data(),
                         .outputs = output_data.data(),
                         .dims = dims.data()};
  // The first call leaves its results behind, so that the second shows up code that counts on zeros.
  Outcome outcome;
  for (int call = 0; call < 2 && outcome.status == MLPK_OK; ++call) {
    for (const plan::Cache& cache : function().caches) {
      auto* memory = static_cast<std::byte*>(output_data[cache.output]);
      for_each_row(inputs[cache.input], cache, [&](int64_t dense, int64_t place, int64_t bytes) {
        std::copy_n(inputs[cache.input].data<std::byte>() + dense, bytes, memory + place);
      });
      if (cache.journal > 0) std::fill_n(memory + cache.journal, sizeof(int64_t), std::byte{0});
    }
    outcome.status = body_(&frame);
  }
  for (size_t i = 0; outcome.status == MLPK_OK && i < output_data.size(); ++i) {
    const ir::Type& type = signature.outputs[i].type;
    Extents shape;
    for (const ir::Dim& dim : type.shape) shape.push_back(dim.evaluate(dims));
    outcome.outputs.emplace_back(
        type.dtype, shape,
        std::shared_ptr<const std::byte>(outputs, static_cast<std::byte*>(output_data[i])));
    const auto cache = std::ranges::find(function().caches, static_cast<int>(i), &plan::Cache::output);
    if (cache == function().caches.end()) continue;
    Tensor& result = outcome.outputs.back() = Tensor::zeros(type.dtype, shape);
    for_each_row(result, *cache, [&](int64_t dense, int64_t place, int64_t bytes) {
      std::copy_n(static_cast<std::byte*>(output_data[i]) + place, bytes,
                  result.mutable_data<std::byte>() + dense);
    });
  }
  return outcome;
}

}  // namespace mlpk::check
