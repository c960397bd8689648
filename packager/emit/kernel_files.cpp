#include "packager/emit/kernel_files.h"

#include <fmt/format.h>

#include "formats/base/lists.h"
#include "packager/ctext/names.h"
#include "packager/emit/prelude.h"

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

std::string symbol(const lower::Program& program, const lower::Kernel& kernel, size_t variant) {
  return fmt::format("{}_k{}_{}", program.prefix, program.target->variants[variant].name, kernel.name);
}

// The kernel, and around it the entry that all kernels have alike.
std::string define(const lower::Program& program, const lower::Kernel& kernel, size_t variant) {
  const lower::Version& version = kernel.versions[variant];
  NameScope scope;
  const auto sizes = mapped<std::string>(
      kernel.symbols, [&](const ir::Symbol& size) { return scope.add_exactly("dim_" + c_word(size.name)); });
  std::vector<std::string> arguments;
  for (size_t i = 0; i < version.parameters.size(); ++i)
    arguments.push_back(
        passed(version.parameters[i], version.code.variables[version.code.parameters[i]].type));
  return fmt::format(
      "\n/* {}\n   schedule: {}\n   first for: {} */\nMLPK_INLINE int {}{}\n"
      "MLPK_HIDDEN int {}(const void* const* arguments, const int64_t* dims, uint8_t* scratch, int64_t "
      "begin, int64_t end) {{\n"
      "  (void)arguments, (void)dims, (void)scratch, (void)begin, (void)end;\n"
      "  return {}({});\n}}\n",
      c_comment_text(shapes_text(kernel)), to_string(version.schedule), c_comment_text(joined(kernel.nodes)),
      kernel.name, to_c(version.code, sizes), symbol(program, kernel, variant), kernel.name,
      fmt::join(arguments, ", "));
}

}  // namespace

std::string kernel_table(const lower::Program& program) {
  if (program.kernels.empty()) return "";
  std::string numbers;
  std::string declarations;
  std::string rows;
  for (const lower::Kernel& kernel : program.kernels) numbers += fmt::format("  {},\n", kernel.name);
  for (size_t variant = 0; variant < program.target->variants.size(); ++variant) {
    rows += "  {\n";
    for (const lower::Kernel& kernel : program.kernels) {
      if (kernel.versions[variant].owner == variant)
        declarations += fmt::format("MLPK_HIDDEN mlpk_kernel {};\n", symbol(program, kernel, variant));
      rows += fmt::format("    {},\n", symbol(program, kernel, kernel.versions[variant].owner));
    }
    rows += "  },\n";
  }
  return fmt::format("enum {{\n{}}};\n\n{}\nstatic mlpk_kernel* const kernel_table[][{}] = {{\n{}}};\n",
                     numbers, declarations, program.kernels.size(), rows);
}

std::vector<SourceFile> kernel_files(const lower::Program& program) {
  std::vector<SourceFile> files;
  std::string includes = "#include \"mlpk_kernel.h\"";
  for (size_t index = 0; index < program.target->variants.size(); ++index) {
    const target::Variant& variant = program.target->variants[index];
    int parts = 0;
    for (const lower::Kernel& kernel : program.kernels) {
      if (kernel.versions[index].owner != index) continue;
      if (parts == 0 || files.back().text.size() > kFileBytes) {
        files.push_back({fmt::format("{}_kernels_{}_{}.c", program.prefix, variant.name, parts++),
                         fmt::format("/* Kernels of {} for {}.\n   SPDX-License-Identifier: 0BSD */\n"
                                     "#define MLPK_LANES {}\n#include \"mlpk_kernel.h\"\n",
                                     program.prefix, variant.name, variant.lanes),
                         variant.flags});
      }
      for (const std::string& header : kernel.headers) {
        const std::string include = fmt::format("\n#include \"{}\"\n", header);
        if (files.back().text.find(include) != std::string::npos) continue;
        files.back().text += include;
        includes += include;
      }
      files.back().text += define(program, kernel, index);
    }
  }
  add_prelude_headers(includes, files);
  return files;
}

}  // namespace mlpk::emit
