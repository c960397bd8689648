#include "packager/emit/kernel_library.h"

#include <algorithm>

#include "formats/error.h"
#include "packager/emit/names.h"
#include "packager/emit/prelude.h"
#include "packager/kernels/select.h"

namespace mlpk::emit {
namespace {

using Parameter = kernels::Kernel::Parameter;

// Files of about this much C compile side by side. The split depends on the kernels alone, not on -j.
constexpr size_t kFileBytes = 160'000;

std::string passed(const Parameter& parameter, kir::Type type) {
  switch (parameter.kind) {
    case Parameter::Kind::Size: return fmt::format("dims[{}]", parameter.position);
    case Parameter::Kind::Argument: return fmt::format("({})arguments[{}]", to_c(type), parameter.position);
    case Parameter::Kind::Scratch: return fmt::format("({})(scratch + {})", to_c(type), parameter.position);
    case Parameter::Kind::Begin: return "begin";
    case Parameter::Kind::End: break;
  }
  return "end";
}

// "conv_add_max": the generator, then the first few things that are computed around its anchor.
std::string describe_call(std::string_view generator, const plan::Call& call) {
  constexpr int kNamed = 3;
  std::string name(generator);
  int named = 0;
  for (const ir::Node* node : call.nodes) {
    const bool hidden = node == call.anchor || (call.anchor != nullptr && plan::is_view(*node));
    if (!hidden && named++ < kNamed) name += fmt::format("_{}", ir::name(node->op));
  }
  return call.nodes.empty() ? "copy" : name;
}

}  // namespace

KernelLibrary::KernelLibrary(std::string prefix, const target::Target& target, kernels::Choices choices)
    : prefix_(std::move(prefix)), target_(target), choices_(choices) {}

KernelUse KernelLibrary::add(const plan::Call& call, std::span<const ir::Symbol> symbols,
                             const std::string& sources) {
  KernelUse use;
  kernels::Arguments arguments;
  std::vector<Definition> definitions;
  std::vector<bool> needed;
  std::string_view generator;
  std::string header;
  for (const target::Variant& variant : target_.variants) {
    const kernels::Settings settings{target_, variant, choices_};
    kernels::Kernel kernel(call, symbols, settings, arguments);
    generator = generate(kernel);
    const kernels::Kernel::Result result = kernel.done();
    MLPK_ASSERT(definitions.empty() || use.shared == result.shared);
    use.shared = result.shared;
    use.work = result.work;
    header = result.header;
    use.scratch_bytes = std::max(use.scratch_bytes, result.scratch_bytes);

    Definition& definition = definitions.emplace_back(Definition{to_c(result.function)});
    needed.resize(arguments.all().size());
    for (size_t i = 0; i < result.parameters.size(); ++i) {
      const Parameter& parameter = result.parameters[i];
      definition.arguments +=
          (i == 0 ? "" : ", ") +
          passed(parameter, result.function.variables[result.function.parameters[i]].type);
      if (parameter.kind == Parameter::Kind::Argument) needed[parameter.position] = true;
    }
  }
  for (size_t i = 0; i < needed.size(); ++i)
    use.arguments.push_back(needed[i] ? std::optional(arguments.all()[i]) : std::nullopt);

  const auto [found, is_new] = numbers_.emplace(definitions, static_cast<int>(entries_.size()));
  if (is_new) {
    entries_.push_back({fmt::format("{}_{}", describe_call(generator, call), entries_.size()),
                        fmt::format("{}, first for {}", to_string(call.results[0].type()), sources),
                        std::move(definitions), header});
  }
  use.number = found->second;
  use.name = entries_[found->second].name;
  return use;
}

size_t KernelLibrary::owner(const Entry& entry, size_t variant) const {
  for (size_t base = 0; base < target_.variants.size(); ++base) {
    if (target_.variants[base].name == target_.variants[variant].extends &&
        entry.definitions[base] == entry.definitions[variant])
      return base;
  }
  return variant;
}

std::string KernelLibrary::symbol(const Entry& entry, size_t variant) const {
  return fmt::format("{}_k{}_{}", prefix_, target_.variants[variant].name, entry.name);
}

std::string KernelLibrary::define(const Entry& entry, size_t variant) const {
  const Definition& definition = entry.definitions[variant];
  return fmt::format(
      "\n/* {} */\nMLPK_INLINE int {}{}\n"
      "MLPK_HIDDEN int {}(const void* const* arguments, const int64_t* dims, uint8_t* scratch, int64_t "
      "begin, int64_t end) {{\n"
      "  (void)arguments, (void)dims, (void)scratch, (void)begin, (void)end;\n"
      "  return {}({});\n}}\n",
      c_comment_text(entry.comment), entry.name, definition.code, symbol(entry, variant), entry.name,
      definition.arguments);
}

std::string KernelLibrary::table() const {
  if (entries_.empty()) return "";
  std::string numbers;
  std::string declarations;
  std::string rows;
  for (const Entry& entry : entries_) numbers += fmt::format("  {},\n", entry.name);
  for (size_t variant = 0; variant < target_.variants.size(); ++variant) {
    rows += "  {\n";
    for (const Entry& entry : entries_) {
      if (owner(entry, variant) == variant)
        declarations += fmt::format("MLPK_HIDDEN mlpk_kernel {};\n", symbol(entry, variant));
      rows += fmt::format("    {},\n", symbol(entry, owner(entry, variant)));
    }
    rows += "  },\n";
  }
  return fmt::format("enum {{\n{}}};\n\n{}\nstatic mlpk_kernel* const kernel_table[][{}] = {{\n{}}};\n",
                     numbers, declarations, entries_.size(), rows);
}

std::vector<SourceFile> KernelLibrary::sources() const {
  std::vector<SourceFile> files;
  std::string includes = "#include \"mlpk_kernel.h\"";
  for (size_t index = 0; index < target_.variants.size(); ++index) {
    const target::Variant& variant = target_.variants[index];
    int parts = 0;
    for (const Entry& entry : entries_) {
      if (owner(entry, index) != index) continue;
      if (parts == 0 || files.back().text.size() > kFileBytes) {
        files.push_back({fmt::format("{}_kernels_{}_{}.c", prefix_, variant.name, parts++),
                         fmt::format("/* Kernels of {} for {}.\n   SPDX-License-Identifier: 0BSD */\n"
                                     "#define MLPK_LANES {}\n#include \"mlpk_kernel.h\"\n",
                                     prefix_, variant.name, variant.lanes),
                         variant.flags});
      }
      if (const std::string include = fmt::format("\n#include \"{}\"\n", entry.header);
          !entry.header.empty() && files.back().text.find(include) == std::string::npos) {
        files.back().text += include;
        includes += include;
      }
      files.back().text += define(entry, index);
    }
  }
  add_prelude_headers(includes, files);
  return files;
}

}  // namespace mlpk::emit
