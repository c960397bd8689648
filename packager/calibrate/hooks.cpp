#include "packager/calibrate/hooks.h"

#include <exception>

#include "packager/passes/rebuild.h"

namespace mlpk::calibrate {
namespace {

constexpr int64_t kKinds = 4;
constexpr const char* kWord = "mlpk_hooks";

constexpr const char* kSource = R"(#include <stdint.h>
#define HEAR ((int (*)(int64_t, const float*, int64_t)){}u)
int watch(int64_t count, const int64_t* hook, const float* x) {{ return HEAR(*hook, x, count); }}
int alter(int64_t count, const int64_t* hook, const float* x, float* y) {{
  __builtin_memcpy(y, x, count * sizeof *x);
  return HEAR(*hook, y, count);
}}
)";

struct Listening {
  const Listener& listener;
  std::exception_ptr failure;  // which must not pass through C
};

thread_local Listening* listening = nullptr;

int hear(int64_t number, float* x, int64_t count) {
  try {
    const Hook hook{static_cast<Hook::Kind>(number % kKinds), static_cast<size_t>(number / kKinds)};
    if (count > 0) listening->listener(hook, {x, static_cast<size_t>(count)});
    return 0;
  } catch (...) {
    listening->failure = std::current_exception();
    return 1;
  }
}

ir::FunctionPtr declared(const std::string& name, bool gives_result) {
  constexpr int64_t kMostElements = int64_t{1} << 48;
  const ir::Symbol count = {0, std::string(ir::kLeadingAxes), 0, kMostElements};
  const ir::Type floats = {DType::F32, {ir::Dim(count)}};
  ir::Graph graph{{{count}, 1, {{"hook", {DType::I64}}, {"x", floats}}}};
  if (gives_result) graph.signature.outputs.push_back({"y", floats});
  return std::make_shared<const ir::Function>(
      ir::Function{.name = fmt::format("{}_{}", kWord, name),
                   .convention = ir::Convention::Extern,
                   .graph = std::make_shared<const ir::Graph>(std::move(graph)),
                   .symbol = compose::CModule{kWord}.symbol_prefix() + name});
}

const ir::FunctionPtr& watcher() {
  static const ir::FunctionPtr function = declared("watch", false);
  return function;
}

const ir::FunctionPtr& alterer() {
  static const ir::FunctionPtr function = declared("alter", true);
  return function;
}

ir::Value number_of(ir::Builder& b, Hook hook) {
  const Extents number = {static_cast<int64_t>(hook.index) * kKinds + static_cast<int64_t>(hook.kind)};
  return b.constant(Tensor::from_ints(DType::I64, {}, number));
}

}  // namespace

void watch(ir::Builder& b, Hook hook, ir::Value x) {
  b.call(watcher(), {number_of(b, hook), b.cast(x, DType::F32)});
}

ir::Value alter(ir::Builder& b, Hook hook, ir::Value x) {
  return b.call(alterer(), {number_of(b, hook), x})[0];
}

compose::CModule hook_module() {
  const std::string name = fmt::format("{}.c", kWord);
  return {.word = kWord,
          .units = {{name, {name, fmt::format(kSource, reinterpret_cast<uintptr_t>(&hear))}}},
          .exports = {{"watch", watcher()}, {"alter", alterer()}}};
}

void listen(const Listener& listener, const std::function<void()>& call) {
  Listening own{listener};
  const std::shared_ptr<void> until_return(listening = &own, [](void*) { listening = nullptr; });
  try {
    call();
  } catch (...) {
    if (own.failure) std::rethrow_exception(own.failure);
    throw;
  }
}

ir::Module without_hooks(const ir::Module& module) {
  const passes::Edit removal{
      .node = [](ir::Builder&, passes::Copier& copier, const ir::Node& node) -> std::optional<ir::Values> {
        const auto* call = node.as<ir::Call>();
        if (call == nullptr || (call->callee != watcher() && call->callee != alterer())) return std::nullopt;
        return ir::Values(node.types.size(), copier.at(node.inputs[1]));
      }};
  return passes::rebuild(module, [&](const ir::FunctionPtr& function) {
    if (!function->is_opaque) return function;
    // The second pass drops what only the hooks used.
    return define_function(function->name, function->convention,
                           rewrite(rewrite(*function->graph, removal), passes::Edit()));
  });
}

}  // namespace mlpk::calibrate
