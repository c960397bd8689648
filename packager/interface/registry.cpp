#include "packager/interface/registry.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/descriptor.h"
#include "formats/tensor/dlpack.h"
#include "formats/value/building.h"
#include "formats/value/json.h"
#include "packager/ctext/names.h"

namespace mlpk::interface {
namespace {

// C99 promises no longer literal than this.
constexpr size_t kLongestLiteral = 4095;

std::string c_characters(std::string_view text) {
  std::vector<std::string> characters;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '\'' && c != '\\';
    characters.push_back(is_plain ? fmt::format("'{}'", c)
                                  : fmt::format("'\\{:o}'", static_cast<unsigned char>(c)));
  }
  characters.emplace_back("0");
  return c_list("{", characters, "}");
}

// The initialiser of an array of char: adjacent literals, one a line.
std::string c_string_lines(std::string_view text) {
  if (text.size() > kLongestLiteral) return " " + c_characters(text);
  constexpr size_t kBytesPerLine = 80;
  std::string lines;
  for (size_t start = 0; start < text.size(); start += kBytesPerLine) {
    lines += "\n    " + c_string(text.substr(start, kBytesPerLine));
  }
  return lines;
}

// A pointer to a text of any length, at file scope.
std::string c_text_pointer(std::string_view text) {
  return text.size() > kLongestLiteral ? "(const char[])" + c_characters(text) : c_string(text);
}

int64_t listed_extent(const manifest::Function& function, const manifest::Extent& extent, bool is_input) {
  if (const auto* fixed = std::get_if<int64_t>(&extent)) return *fixed;
  if (!is_input) return -1;
  const auto& name = std::get<std::string>(extent);
  const auto found = std::ranges::find(function.free_dims, name, &manifest::Dimension::name);
  if (found == function.free_dims.end())
    bug("an input has the extent {}, which is not a free dimension", quote(name));
  return -1 - (found - function.free_dims.begin());
}

// This and the next give the table's name, or NULL for an empty one.
std::string write_ports(CText& out, const manifest::Function& function, const std::string& id,
                        bool is_input) {
  const std::vector<manifest::Port>& ports = is_input ? function.inputs : function.outputs;
  if (ports.empty()) return "NULL";
  const std::string table = fmt::format("mlpk_{}_{}", is_input ? "inputs" : "outputs", id);
  out.line("static const mlpk_port {}[] = {{", table);
  for (const manifest::Port& port : ports) {
    const std::string extents = joined(port.shape, ", ", [&](const manifest::Extent& extent) {
      return fmt::format("{}", listed_extent(function, extent, is_input));
    });
    const mlpk_dtype dtype = to_dlpack(port.dtype);
    out.line("    {{{}, {}, {}, {{{}, {}, 1}}}}, /* {} */", c_text_pointer(port.name),
             extents.empty() ? "NULL" : "(const int64_t[]){" + extents + "}", port.shape.size(), dtype.code,
             dtype.bits, c_comment_text(manifest::type_text(port)));
  }
  out.line("}};");
  return table;
}

std::string write_dimensions(CText& out, const manifest::Function& function, const std::string& id) {
  if (function.free_dims.empty()) return "NULL";
  const std::string table = "mlpk_dimensions_" + id;
  out.line("static const mlpk_dimension {}[] = {{", table);
  for (const manifest::Dimension& dim : function.free_dims) {
    out.line("    {{{}, {}, {}}},", c_text_pointer(dim.name), dim.min, dim.max);
  }
  out.line("}};");
  return table;
}

// One mlpk_function and the tables that it points to, all named with the ending `id`. `code` has the
// initialisers of the fields that only a function with code has.
void write_entry(CText& out, const manifest::Function& function, const std::string& id,
                 const std::string& code) {
  const std::string inputs = write_ports(out, function, id, true);
  const std::string outputs = write_ports(out, function, id, false);
  const std::string dimensions = write_dimensions(out, function, id);
  out.line(R"(static const mlpk_function mlpk_function_{} = {{
    .size = sizeof(mlpk_function),
    .input_count = {},
    .output_count = {},
    .dimension_count = {},
    .name = {},
    .signature = {},
    .inputs = {},
    .outputs = {},
    .dimensions = {},
{}}};
)",
           id, function.inputs.size(), function.outputs.size(), function.free_dims.size(),
           c_text_pointer(function.name), c_text_pointer(manifest::signature_text(function)), inputs, outputs,
           dimensions, code);
}

// Gives the initialisers of the module's fields for imports.
std::string write_imports(CText& out, const manifest::Descriptor& descriptor) {
  if (descriptor.imports.empty()) return {};
  out.line("\n/* ---- Imports ---- */\n");
  for (size_t i = 0; i < descriptor.imports.size(); ++i)
    write_entry(out, descriptor.imports[i].function, fmt::format("import_{}", i), "");
  out.line("static const mlpk_import mlpk_imports[] = {{");
  for (size_t i = 0; i < descriptor.imports.size(); ++i)
    out.line("    {{{}, &mlpk_function_import_{}}},", c_string(descriptor.imports[i].package), i);
  out.line(R"(}};

static int mlpk_module_bind(void* instance, uint32_t index, const mlpk_slot* slot) {{
  return {0}_bind(({0}_instance*)instance, index, slot);
}})",
           descriptor.name);
  return fmt::format(
      "      .import_count = {},\n      .imports = mlpk_imports,\n      .bind = mlpk_module_bind,\n",
      descriptor.imports.size());
}

void write_module_functions(CText& out, const manifest::Descriptor& descriptor) {
  const json::Node names = json::array(mapped<json::Node>(names_of(descriptor.functions), json::string));
  out.line(R"(
/* ---- The module ---- */

static int mlpk_module_init(void* instance, void* workspace, size_t bytes, const mlpk_options* options) {{
  return {0}_init(({0}_instance*)instance, workspace, bytes, options);
}}

static void mlpk_module_reset(void* instance) {{ {0}_reset(({0}_instance*)instance); }}

static int mlpk_module_names(MLPK_PACKED_PARAMETERS) {{
  static const char json[] ={1};
  const mlpk_text text = {{json, sizeof json - 1}};
  (void)instance;
  (void)inputs;
  return input_count == 0 ? mlpk_return_text(text, outputs, output_count) : MLPK_ERROR_COUNT;
}}

static int mlpk_module_describe(MLPK_PACKED_PARAMETERS) {{
  const mlpk_module* module = {0}_query(MLPK_ABI_VERSION);
  (void)instance;
  return mlpk_describe(module, mlpk_descriptions, inputs, input_count, outputs, output_count);
}}
)",
           descriptor.name, c_string_lines(value::print_json(names, value::JsonStyle::Compact)));
}

}  // namespace

// The JSON that `describe` returns is part of the descriptor, so it is stored once.
void write_descriptor(CText& out, const manifest::Descriptor& descriptor) {
  const std::string stored = encode_descriptor(descriptor);
  out.line(
      "/* What tools read without running anything: a tag, the JSON's size and digest, and the JSON. */");
  out.line("extern MLPK_HIDDEN const char {}_descriptor[];", descriptor.name);
  out.line("const char {}_descriptor[] ={};\n", descriptor.name, c_string_lines(stored));

  out.line("static const mlpk_text mlpk_descriptions[] = {{");
  out.line("    {{&{}_descriptor[{}], {}}},", descriptor.name, kDescriptorHeaderBytes,
           stored.size() - kDescriptorHeaderBytes);
  size_t offset = 0;
  for (const manifest::Function& function : descriptor.functions) {
    const std::string json = value::to_json(function, value::JsonStyle::Compact);
    offset = stored.find(json, offset);
    MLPK_ASSERT(offset != std::string::npos);
    out.line("    {{&{}_descriptor[{}], {}}},", descriptor.name, offset, json.size());
  }
  out.line("}};");
}

std::string packed_head(std::string_view verb, size_t index) {
  return fmt::format("static int mlpk_{}_{}(MLPK_PACKED_PARAMETERS)", verb, index);
}

void write_function_entry(CText& out, const manifest::Function& function, size_t index) {
  out.line("\n/* ---- {} ---- */\n", c_comment_text(function.name));
  out.line("{};\n{};\n", packed_head("call", index), packed_head("shapes", index));
  std::string code =
      fmt::format("    .call = mlpk_call_{0},\n    .output_shapes = mlpk_shapes_{0},\n", index);
  if (!function.imports.empty()) {
    std::vector<std::string> positions;
    for (const int64_t position : function.imports) positions.push_back(std::to_string(position));
    code += fmt::format("    .import_count = {},\n{}\n", positions.size(),
                        c_list("    .imports = (const uint32_t[]){", positions, "},"));
  }
  write_entry(out, function, std::to_string(index), code);
}

void write_module(CText& out, const manifest::Descriptor& descriptor, const target::Target& target,
                  const ModuleSizes& sizes) {
  const std::string imports = write_imports(out, descriptor);
  write_module_functions(out, descriptor);
  std::vector<std::string> functions;
  std::vector<std::string> variants;
  for (size_t i = 0; i < descriptor.functions.size(); ++i)
    functions.push_back(fmt::format("&mlpk_function_{}", i));
  for (const target::Variant& variant : target.variants) variants.push_back(c_string(variant.name));
  out.line("const mlpk_module* {}_query(uint32_t abi_version) {{", descriptor.name);
  out.line("{}", c_list("  static const mlpk_function* const functions[] = {", functions, "};"));
  out.line("{}", c_list("  static const char* const variants[] = {", variants, "};"));
  out.line(R"(  static const mlpk_module module = {{
      .size = sizeof(mlpk_module),
      .abi_version = MLPK_ABI_VERSION,
      .function_count = {1},
      .variant_count = {2},
      .name = "{0}",
      .target = {3},
      .functions = functions,
      .variants = variants,
      .instance_bytes = sizeof({0}_instance),
      .workspace_bytes = {4},
      .scratch_bytes = {5},
      .alignment = {6},
      .weights_bytes = {7},
      .init = mlpk_module_init,
      .reset = mlpk_module_reset,
      .names = mlpk_module_names,
      .describe = mlpk_module_describe,
{8}      .options_bytes = offsetof(mlpk_options, reserved),
  }};
  return abi_version == MLPK_ABI_VERSION ? &module : NULL;
}})",
           descriptor.name, functions.size(), variants.size(), c_string(target.name), sizes.workspace,
           sizes.scratch, target.alignment, sizes.weights, imports);
}

}  // namespace mlpk::interface
