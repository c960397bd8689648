// The packed functions, which check their tensors and call the typed ones. registry.h writes the tables.
#include <algorithm>

#include "packager/ctext/c_text.h"
#include "packager/interface/identity.h"
#include "packager/interface/interface_parts.h"

namespace mlpk::interface {
namespace {

// One function's two packed functions. They share an array `dims`, which holds the arguments, then the
// state's dimensions as they are before the call, then the results.
class PackedFunctions {
 public:
  PackedFunctions(CText& out, const PackageApi& package, size_t index)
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

  void write() {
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

  // The start that both packed functions have: it checks the inputs and works out the outputs' bounds.
  void write_opening(std::string_view verb) {
    out_.line("{} {{", packed_head(verb, index_));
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
        if (bound_of(function_, shape[axis]) == shape[axis]) continue;  // the data does not decide it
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

void write_bind(CText& out, const PackageApi& package) {
  out.line(R"(
int {0}_bind({0}_instance* instance, uint32_t index, const mlpk_slot* slot) {{
  if (!instance || !instance->base.workspace) return MLPK_ERROR_INSTANCE;
  if (index >= {1}) return MLPK_ERROR_ARGUMENT;
  if (instance->busy) return MLPK_ERROR_IMPORT;
  return mlpk_fill_slot(&instance->imports[index], slot, mlpk_imports[index].function);
}})",
           package.name, package.imports.size());
}

}  // namespace

std::string emit_metadata(const PackageApi& package, const manifest::Descriptor& listed) {
  CText out(fmt::format("The metadata module of {} for {}: its descriptor, packed functions and registry.",
                        package.name, package.target->name));
  include_own_header(out, package.name);
  out.line("#include \"mlpk_entry.h\"\n#include \"mlpk_frame.h\"\n{}",
           package.imports.empty() ? "" : "#include \"mlpk_import.h\"\n");
  write_descriptor(out, listed);
  for (size_t i = 0; i < listed.functions.size(); ++i) {
    write_function_entry(out, listed.functions[i], i);
    PackedFunctions(out, package, i).write();
  }
  write_module(out, listed, *package.target,
               {package.workspace_bytes, package.scratch_bytes, package.weights_bytes});
  if (!package.imports.empty()) write_bind(out, package);
  return out.text();
}

}  // namespace mlpk::interface
