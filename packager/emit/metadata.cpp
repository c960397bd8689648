// Everything in the metadata module but its two globals is static and starts with mlpk_, which no package's
// name does.
#include "formats/descriptor.h"
#include "formats/dlpack.h"
#include "formats/error.h"
#include "formats/value/json.h"
#include "packager/emit/c_text.h"
#include "packager/emit/interface_parts.h"
#include "packager/emit/names.h"

namespace mlpk::emit {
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

// The JSON that `describe` returns is part of the descriptor, so it is stored once.
void write_descriptor(CText& out, const PackageApi& package, std::span<const manifest::Function> functions) {
  const std::string stored = encode_descriptor({.name = package.name,
                                                .target = package.target->name,
                                                .functions = {functions.begin(), functions.end()}});
  out.line(
      "/* What tools read without running anything: a tag, the JSON's size and digest, and the JSON. */");
  out.line("extern MLPK_HIDDEN const char {}_descriptor[];", package.name);
  out.line("const char {}_descriptor[] ={};\n", package.name, c_string_lines(stored));

  out.line("static const mlpk_text mlpk_descriptions[] = {{");
  out.line("    {{&{}_descriptor[{}], {}}},", package.name, kDescriptorHeaderBytes,
           stored.size() - kDescriptorHeaderBytes);
  size_t offset = 0;
  for (const manifest::Function& function : functions) {
    const std::string json = value::to_json(function, value::JsonStyle::Compact);
    offset = stored.find(json, offset);
    MLPK_ASSERT(offset != std::string::npos);
    out.line("    {{&{}_descriptor[{}], {}}},", package.name, offset, json.size());
  }
  out.line("}};");
}

// One function's part of the registry. Its packed functions share an array `dims`, which holds the arguments,
// then the state's dimensions as they are before the call, then the results.
class RegistryEntry {
 public:
  RegistryEntry(CText& out, const PackageApi& package, size_t index)
      : out_(out), package_(package), function_(package.functions[index]), index_(index) {
    for (const auto* group : {&function_.arguments, &function_.kept, &function_.results}) {
      for (const DimensionApi& dimension : *group) {
        if (position_of(dims_, dimension.symbol) < 0) dims_.push_back(dimension);
      }
    }
    for (const PortApi& output : function_.outputs) {
      for (const ir::Dim& dim : output.port.type.shape) {
        if (!dim.is_constant()) bounds_.push_back(size(bound_of(function_, dim)));
      }
    }
  }

  void write(const manifest::Function& listed) {
    out_.line("\n/* ---- {} ---- */\n", c_comment_text(listed.name));
    const std::string inputs = write_ports("inputs", function_.inputs, true);
    const std::string outputs = write_ports("outputs", function_.outputs, false);
    const std::string dimensions = write_dimensions();
    out_.line("{};\n{};\n", packed_head("call"), packed_head("shapes"));
    out_.line(R"(static const mlpk_function mlpk_function_{0} = {{
    .size = sizeof(mlpk_function),
    .input_count = {1},
    .output_count = {2},
    .dimension_count = {3},
    .name = {4},
    .signature = {5},
    .inputs = {6},
    .outputs = {7},
    .dimensions = {8},
    .call = mlpk_call_{0},
    .output_shapes = mlpk_shapes_{0},
}};
)",
              index_, function_.inputs.size(), function_.outputs.size(), function_.arguments.size(),
              c_string(listed.name), c_text_pointer(manifest::signature_text(listed)), inputs, outputs,
              dimensions);
    write_shapes();
    write_call();
  }

 private:
  std::string size(const ir::Dim& dim) const {
    return ir::to_c(dim, [&](const ir::Symbol& symbol) {
      const int position = position_of(dims_, symbol);
      return position >= 0 ? fmt::format("dims[{}]", position) : fmt::format("INT64_C({})", symbol.min);
    });
  }

  int64_t listed_extent(const ir::Dim& dim, bool is_input) const {
    if (dim.is_constant()) return dim.constant_term();
    if (!is_input) return -1;
    const std::optional<ir::Symbol> symbol = dim.as_symbol();
    if (!symbol) bug("an input has the extent {}, which is not a free dimension", ir::to_string(dim));
    return -1 - position_of(function_.arguments, *symbol);
  }

  // This and the next give the table's name, or NULL for an empty one.
  std::string write_ports(std::string_view kind, const std::vector<PortApi>& ports, bool is_input) {
    if (ports.empty()) return "NULL";
    const std::string table = fmt::format("mlpk_{}_{}", kind, index_);
    out_.line("static const mlpk_port {}[] = {{", table);
    for (const PortApi& api : ports) {
      const ir::Type& type = api.port.type;
      std::string extents;
      for (const ir::Dim& dim : type.shape) {
        extents += fmt::format("{}{}", extents.empty() ? "" : ", ", listed_extent(dim, is_input));
      }
      const mlpk_dtype dtype = to_dlpack(type.dtype);
      out_.line("    {{{}, {}, {}, {{{}, {}, 1}}}}, /* {} */", c_text_pointer(api.port.name),
                extents.empty() ? "NULL" : "(const int64_t[]){" + extents + "}", type.rank(), dtype.code,
                dtype.bits, c_comment_text(ir::to_string(type)));
    }
    out_.line("}};");
    return table;
  }

  std::string write_dimensions() {
    if (function_.arguments.empty()) return "NULL";
    const std::string table = fmt::format("mlpk_dimensions_{}", index_);
    out_.line("static const mlpk_dimension {}[] = {{", table);
    for (const auto& [symbol, c_name] : function_.arguments) {
      out_.line("    {{{}, {}, {}}},", c_string(symbol.name), symbol.min, symbol.max);
    }
    out_.line("}};");
    return table;
  }

  std::string packed_head(std::string_view verb) const {
    return fmt::format("static int mlpk_{}_{}(MLPK_PACKED_PARAMETERS)", verb, index_);
  }

  // The start that both packed functions have: it checks the inputs and works out the outputs' bounds.
  void write_opening(std::string_view verb) {
    out_.line("{} {{", packed_head(verb));
    out_.line("  {0}_instance* const self = ({0}_instance*)instance;", package_.name);
    out_.line("  if (!self || !self->base.workspace) return MLPK_ERROR_INSTANCE;");
    out_.line("  int64_t dims[{}] = {{0}};", std::max<size_t>(dims_.size(), 1));
    out_.line("  int status = mlpk_bind_inputs(&mlpk_function_{}, inputs, input_count, dims);", index_);
    out_.line("  if (status != MLPK_OK) return status;");
    for (const auto& [symbol, c_name] : function_.kept) {
      if (position_of(function_.arguments, symbol) >= 0) continue;
      out_.line("  dims[{}] = self->{}.{};", position_of(dims_, symbol), state_member(function_), c_name);
    }
    out_.line("{}", c_list("  const int64_t bounds[] = {",
                           bounds_.empty() ? std::vector<std::string>{"0"} : bounds_, "};"));
  }

  void write_shapes() {
    write_opening("shapes");
    out_.line("  return mlpk_shape_outputs(&mlpk_function_{}, outputs, output_count, bounds);\n}}\n", index_);
  }

  void write_call() {
    write_opening("call");
    out_.line("  status = mlpk_check_outputs(&mlpk_function_{}, outputs, output_count, bounds);", index_);
    out_.line("  if (status != MLPK_OK) return status;");

    std::vector<std::string> arguments = {"self"};
    for (size_t k = 0; k < function_.arguments.size(); ++k) arguments.push_back(fmt::format("dims[{}]", k));
    for (size_t i = 0; i < function_.inputs.size(); ++i) {
      arguments.push_back(fmt::format("mlpk_value_data(&inputs[{}])", i));
    }
    for (size_t i = 0; i < function_.outputs.size(); ++i) {
      arguments.push_back(fmt::format("mlpk_value_data(&outputs[{}])", i));
    }
    for (const DimensionApi& result : function_.results) {
      arguments.push_back(fmt::format("&dims[{}]", position_of(dims_, result.symbol)));
    }
    if (function_.results.empty()) {
      out_.line("{}\n}}", c_list("  return " + function_.symbol + "(", arguments, ");"));
      return;
    }
    out_.line("{}", c_list("  status = " + function_.symbol + "(", arguments, ");"));
    out_.line("  if (status != MLPK_OK) return status;");
    write_real_shapes();
    out_.line("  return MLPK_OK;\n}}");
  }

  void write_real_shapes() {
    for (size_t i = 0; i < function_.outputs.size(); ++i) {
      const ir::Shape& shape = function_.outputs[i].port.type.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!depends_on_data(function_, shape[axis])) continue;
        out_.line("  mlpk_value_tensor(&outputs[{}])->shape[{}] = {};", i, axis, size(shape[axis]));
      }
    }
  }

  CText& out_;
  const PackageApi& package_;
  const FunctionApi& function_;
  size_t index_;
  std::vector<DimensionApi> dims_;
  std::vector<std::string> bounds_;  // of each output extent that varies
};

std::string names_json(const PackageApi& package) {
  value::Node names{.kind = value::Node::Kind::Array};
  for (const FunctionApi& function : package.functions) {
    names.items.push_back({.kind = value::Node::Kind::String, .text = function.code->name});
  }
  return value::print_json(names, value::JsonStyle::Compact);
}

void write_module(CText& out, const PackageApi& package) {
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
           package.name, c_string_lines(names_json(package)));

  std::vector<std::string> functions;
  std::vector<std::string> variants;
  for (size_t i = 0; i < package.functions.size(); ++i)
    functions.push_back(fmt::format("&mlpk_function_{}", i));
  for (const target::Variant& variant : package.target->variants) variants.push_back(c_string(variant.name));
  out.line("const mlpk_module* {}_query(uint32_t abi_version) {{", package.name);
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
  }};
  return abi_version == MLPK_ABI_VERSION ? &module : NULL;
}})",
           package.name, functions.size(), variants.size(), c_string(package.target->name),
           package.workspace_bytes, package.scratch_bytes, package.target->alignment, package.weights_bytes);
}

}  // namespace

std::string emit_metadata(const PackageApi& package, std::span<const manifest::Function> functions) {
  CText out(fmt::format("The metadata module of {} for {}: its descriptor, packed functions and registry.",
                        package.name, package.target->name));
  out.line("#include \"{}.h\"\n#include \"mlpk_entry.h\"\n#include \"mlpk_frame.h\"\n", package.name);
  write_descriptor(out, package, functions);
  for (size_t i = 0; i < functions.size(); ++i) RegistryEntry(out, package, i).write(functions[i]);
  write_module(out, package);
  return out.text();
}

}  // namespace mlpk::emit
