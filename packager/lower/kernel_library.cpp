#include "packager/lower/kernel_library.h"

#include <algorithm>

#include "formats/base/error.h"
#include "packager/ir/operands.h"

namespace mlpk::lower {
namespace {

// "conv_add_max": the family, then the first few things that are computed around its anchor.
std::string describe_call(std::string_view family, const plan::Call& call) {
  constexpr int kNamed = 3;
  std::string name(family);
  int named = 0;
  for (const ir::Node* node : call.nodes) {
    const bool hidden = node == call.anchor || (call.anchor != nullptr && is_view(*node));
    if (!hidden && named++ < kNamed) name += fmt::format("_{}", ir::name(node->op));
  }
  return call.nodes.empty() ? "copy" : name;
}

// Equal for versions that differ only in the numbers of their variables.
std::string identity(const Version& version) {
  std::string text = to_c(version.code);
  for (const auto [kind, position] : version.parameters)
    text += fmt::format(" {}:{}", static_cast<int>(kind), position);
  return text;
}

void describe_shapes(const plan::Call& call, Kernel& kernel) {
  if (call.anchor != nullptr && call.scores == nullptr) {
    for (const ir::Value input : call.anchor->inputs) kernel.operands.push_back(input.type());
  } else {
    for (const auto& [value, view] : call.memory) kernel.operands.push_back(value.type());
  }
  for (const ir::Value result : call.results) kernel.results.push_back(result.type());
}

// The position of the variant that this one extends, or the count of variants.
size_t base_of(const target::Target& target, size_t variant) {
  return std::ranges::find(target.variants, target.variants[variant].extends, &target::Variant::name) -
         target.variants.begin();
}

// A base comes after the variants that extend it.
void find_owners(const target::Target& target, const std::vector<std::string>& identities, Kernel& kernel) {
  for (size_t i = kernel.versions.size(); i-- > 0;) {
    const size_t base = base_of(target, i);
    const bool is_same = base < identities.size() && identities[base] == identities[i];
    kernel.versions[i].owner = is_same ? kernel.versions[base].owner : i;
    if (is_same) kernel.versions[i].code = {};
  }
}

// Only these can use what a variant adds to its base.
bool has_narrow_products(const plan::Call& call) {
  return std::ranges::any_of(call.nodes, [](const ir::Node* node) {
    return node->is<ir::QuantizedConv>() ||
           (node->is<ir::MatMul, ir::Conv>() && operands_of(*node) != ir::Operands::Plain);
  });
}

}  // namespace

KernelUse KernelLibrary::add(const plan::Call& call, std::span<const ir::Symbol> symbols,
                             const std::vector<std::string>& nodes,
                             const std::vector<const Override*>& overrides) {
  KernelUse use;
  Kernel made{.nodes = nodes, .symbols = {symbols.begin(), symbols.end()}};
  std::vector<kernels::Argument> arguments;
  const target::Target& target = *program_.target;
  std::vector<std::string> identities(target.variants.size());
  std::string_view family;
  made.versions.resize(target.variants.size());
  for (size_t i = target.variants.size(); i-- > 0;) {
    Version& version = made.versions[i];
    if (const size_t base = base_of(target, i); base < identities.size() && !has_narrow_products(call)) {
      const Version& same = made.versions[base];
      version = {.costs = same.costs, .schedule = same.schedule, .parameters = same.parameters};
      identities[i] = identities[base];
      continue;
    }
    kernels::Settings settings{target, target.variants[i], choices_};
    kernels::Kernel kernel(call, symbols, settings, arguments);
    const Choice choice = choose(kernel, settings, overrides, version);
    followed_.insert(choice.override);
    family = choice.generator->family;
    choice.generator->write(kernel);

    kernels::Kernel::Result result = kernel.done();
    MLPK_ASSERT(i + 1 == identities.size() || use.shared == result.shared);
    use.shared = result.shared;
    use.work = result.work;
    use.scratch_bytes = std::max(use.scratch_bytes, result.scratch_bytes);
    use.arguments.resize(arguments.size());
    for (const auto [kind, position] : result.parameters) {
      if (kind == kernels::Kernel::Parameter::Kind::Argument) use.arguments[position] = arguments[position];
    }
    made.headers.merge(result.headers);
    version.code = std::move(result.function);
    version.parameters = std::move(result.parameters);
    identities[i] = identity(version);
  }

  const auto [found, is_new] = numbers_.emplace(identities, static_cast<int>(program_.kernels.size()));
  use.number = found->second;
  if (!is_new) return use;
  made.name = fmt::format("{}_{}", describe_call(family, call), use.number);
  describe_shapes(call, made);
  find_owners(target, identities, made);
  program_.kernels.push_back(std::move(made));
  return use;
}

}  // namespace mlpk::lower
