#include "packager/lower/kernel_library.h"

#include <algorithm>

#include "formats/base/error.h"

namespace mlpk::lower {
namespace {

// "conv_add_max": the family, then the first few things that are computed around its anchor.
std::string describe_call(std::string_view family, const plan::Call& call) {
  constexpr int kNamed = 3;
  std::string name(family);
  int named = 0;
  for (const ir::Node* node : call.nodes) {
    const bool hidden = node == call.anchor || (call.anchor != nullptr && plan::is_view(*node));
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

void find_owners(const target::Target& target, const std::vector<std::string>& identities, Kernel& kernel) {
  for (size_t i = 0; i < kernel.versions.size(); ++i) {
    const auto base = static_cast<size_t>(
        std::ranges::find(target.variants, target.variants[i].extends, &target::Variant::name) -
        target.variants.begin());
    const bool is_same = base < identities.size() && identities[base] == identities[i];
    kernel.versions[i].owner = is_same ? base : i;
    if (is_same) kernel.versions[i].code = {};
  }
}

}  // namespace

KernelUse KernelLibrary::add(const plan::Call& call, std::span<const ir::Symbol> symbols,
                             const std::vector<std::string>& nodes,
                             const std::vector<const Override*>& overrides) {
  KernelUse use;
  Kernel made{.nodes = nodes, .symbols = {symbols.begin(), symbols.end()}};
  kernels::Arguments arguments;
  std::vector<std::string> identities;
  std::string_view family;
  for (const target::Variant& variant : program_.target->variants) {
    kernels::Settings settings{*program_.target, variant, choices_};
    kernels::Kernel kernel(call, symbols, settings, arguments);
    Version& version = made.versions.emplace_back();
    const Choice choice = choose(kernel, settings, overrides, version);
    followed_.insert(choice.override);
    family = choice.generator->family;
    choice.generator->write(kernel);

    kernels::Kernel::Result result = kernel.done();
    MLPK_ASSERT(identities.empty() || use.shared == result.shared);
    use.shared = result.shared;
    use.work = result.work;
    use.scratch_bytes = std::max(use.scratch_bytes, result.scratch_bytes);
    use.arguments.resize(arguments.all().size());
    for (const auto [kind, position] : result.parameters) {
      if (kind == kernels::Kernel::Parameter::Kind::Argument)
        use.arguments[position] = arguments.all()[position];
    }
    made.header = result.header;
    version.code = std::move(result.function);
    version.parameters = std::move(result.parameters);
    identities.push_back(identity(version));
  }

  const auto [found, is_new] = numbers_.emplace(identities, static_cast<int>(program_.kernels.size()));
  use.number = found->second;
  if (!is_new) return use;
  made.name = fmt::format("{}_{}", describe_call(family, call), use.number);
  describe_shapes(call, made);
  find_owners(*program_.target, identities, made);
  program_.kernels.push_back(std::move(made));
  return use;
}

}  // namespace mlpk::lower
