#include "packager/emit/builtins.h"

#include <set>

#include "formats/base/lists.h"
#include "packager/ctext/c_text.h"
#include "packager/ctext/names.h"

namespace mlpk::emit {
namespace {

using Texts = std::vector<std::string>;

std::string part_case(const lower::Program& program, const lower::Function& builtin, size_t index) {
  const lower::PartCall& call = builtin.parts[index];
  const lower::FunctionCode& part = program.functions[call.function].summary;
  const ir::Signature& signature = part.signature;
  const auto stored = [&](const ir::Port& port, int64_t offset = 0) {
    return fmt::format("frame->{} + {}", builtin.summary.kept.empty() ? "arena" : "kept",
                       builtin.stored.at(port.name) + offset);
  };
  const auto addresses = [&](const std::vector<ir::Port>& ports, const char* given) {
    return mapped<std::string>(ports, [&](const ir::Port& port) {
      return &port == ports.data() && port.role != ir::Role::Stored ? given : stored(port);
    });
  };
  Texts dims(std::max<size_t>(signature.symbols.size(), 1), "0");
  for (int id = 0; id < signature.free_symbols; ++id) dims[id] = "sizes->" + signature.symbols[id].name;

  std::string text =
      fmt::format("    case {}: {{ /* {} */\n", builtin.first_part + index, c_comment_text(part.name));
  text += c_list("      const void* const inputs[] = {", addresses(signature.inputs, "input"), "};\n");
  text += c_list("      void* const outputs[] = {", addresses(signature.outputs, "output"), "};\n");
  text += c_list("      int64_t dims[] = {", dims, "};\n");
  text += fmt::format(
      "      const mlpk_frame inner = mlpk_enter(frame, {}, frame->arena + {}, inputs, outputs, dims);\n",
      call.first_step, call.arena);
  // Nothing is ever undone, since only positions beyond the cache's length are written.
  for (const plan::Cache& cache : part.caches) {
    if (cache.journal > 0)
      text += fmt::format("      mlpk_clear_journal({});\n",
                          stored(signature.inputs[cache.input], cache.journal));
  }
  return text + fmt::format("      return {}(&inner);\n    }}\n", part.body);
}

}  // namespace

std::string builtin_includes(const lower::Program& program) {
  std::set<std::string> headers;
  for (const lower::Function& function : program.functions) {
    if (function.source->convention == ir::Convention::Builtin) headers.insert(function.source->symbol);
    if (!function.parts.empty()) headers.insert("mlpk_journal");
  }
  return joined(headers, "",
                [](const std::string& stem) { return fmt::format("#include \"{}.h\"\n", stem); });
}

std::string part_dispatch(const lower::Program& program) {
  if (builtin_includes(program).empty()) return "";
  std::string cases;
  for (const lower::Function& function : program.functions) {
    for (size_t i = 0; i < function.parts.size(); ++i) cases += part_case(program, function, i);
  }
  return fmt::format(R"(
MLPK_OUT_OF_LINE int mlpk_call_part(const mlpk_frame* frame, int part, const mlpk_sizes* sizes, const void* input,
                                    void* output) {{
  (void)frame, (void)sizes, (void)input, (void)output;
  switch (part) {{
{}    default: return MLPK_ERROR_INTERNAL;
  }}
}}
)",
                     cases);
}

}  // namespace mlpk::emit
