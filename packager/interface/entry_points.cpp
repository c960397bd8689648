#include <algorithm>
#include <map>

#include "formats/base/lists.h"
#include "formats/base/triple.h"
#include "packager/ctext/c_text.h"
#include "packager/ctext/names.h"
#include "packager/interface/identity.h"
#include "packager/interface/interface_parts.h"
#include "packager/prelude/mlpk_settings.h"

namespace mlpk::interface {
namespace {

void write_init(CText& out, const PackageApi& package) {
  open_init(out, package.name, *package.target, {package.workspace_bytes, package.scratch_bytes}, true);
  if (!package.imports.empty())
    out.line("  MLPK_ZERO(instance->imports, sizeof instance->imports);\n  instance->busy = 0;");
  out.line("  {}_reset(instance);\n  return status;\n}}\n", package.name);
}

void write_reset(CText& out, const PackageApi& package) {
  out.line("void {0}_reset({0}_instance* instance) {{", package.name);
  out.line("  if (!instance || !instance->base.workspace) return;");
  if (!package.imports.empty()) {
    out.line(R"(  if (instance->busy) return;
  instance->busy = 1;
  for (int i = 0; i < {}; ++i) {{
    if (instance->imports[i].reset) instance->imports[i].reset(instance->imports[i].instance);
  }}
  instance->busy = 0;)",
             package.imports.size());
  }
  for (const auto& [offset, bytes] : package.kept)
    out.line("  MLPK_ZERO(instance->base.workspace + {}, {}); /* a conversation */", offset,
             MLPK_KEPT_HEAD_BYTES);
  for (const FunctionApi& function : package.functions) {
    if (function.states.empty()) continue;
    out.line("  instance->{}.side = 0;", state_member(function));
    for (const DimensionApi& dimension : function.kept) {
      const bool is_argument = position_of(function.arguments, dimension.symbol) >= 0;
      out.line("  instance->{}.{} = {};", state_member(function), dimension.c_name,
               is_argument ? -1 : dimension.symbol.min);
    }
    for (const StateApi& state : function.states) {
      if (state.input.port.role == ir::Role::Generator) {
        out.line("  mlpk_seed(&instance->base, {});", function.state_offset + state.offset);
        continue;
      }
      if (state.initial_bytes == 0) continue;
      out.line("  MLPK_ZERO(instance->base.workspace + {}, {}); /* {} */",
               function.state_offset + state.offset, state.initial_bytes,
               c_comment_text(state.input.port.name));
    }
  }
  out.line("}}");
}

// One typed function: check, fill the frame, call the body, then hand on the state and the sizes.
class TypedFunction {
 public:
  TypedFunction(CText& out, const PackageApi& package, const FunctionApi& function)
      : out_(out),
        package_(package),
        function_(function),
        signature_(function.code->signature),
        state_("instance->" + state_member(function)) {}

  void write() {
    out_.line("\n{} {{", prototype(package_, function_));
    out_.line("  if (!instance || !instance->base.workspace) return MLPK_ERROR_INSTANCE;");
    if (!package_.imports.empty()) out_.line("  if (instance->busy) return MLPK_ERROR_IMPORT;");
    check_dimensions();
    check_pointers();
    fill_frame();
    const bool calls_out = !function_.code->imports.empty();
    if (function_.states.empty() && function_.results.empty() && !calls_out) {
      out_.line("  return {}(&frame);\n}}", function_.code->body);
      return;
    }
    if (calls_out) out_.line("  instance->busy = 1;");
    for_each_journal("  mlpk_clear_journal({1});");
    out_.line("  int status = {}(&frame);", function_.code->body);
    if (calls_out) out_.line("  instance->busy = 0;");
    const std::map<int, ir::Dim> next = check_new_state();
    out_.line("  if (status != MLPK_OK) {{");
    for_each_journal("    mlpk_undo({0}, {1});");
    out_.line("    return status;\n  }}\n");
    advance_state(next);
    for (const DimensionApi& result : function_.results) {
      out_.line("  *{} = dims[{}];", result.c_name, result.symbol.id);
    }
    out_.line("  return MLPK_OK;\n}}");
  }

 private:
  static std::string size(const ir::Dim& dim) {
    return ir::to_c(dim, [](const ir::Symbol& symbol) { return fmt::format("dims[{}]", symbol.id); });
  }

  std::string cache_address(const StateApi& state, int64_t offset) const {
    return fmt::format("workspace + {}", function_.state_offset + state.offset + offset);
  }

  // The statement gets the addresses of a cache and of its journal.
  void for_each_journal(std::string_view statement) {
    for (const StateApi& state : function_.states) {
      if (state.cache == nullptr || state.cache->journal == 0) continue;
      out_.line("{}", fmt::format(fmt::runtime(statement), cache_address(state, 0),
                                  cache_address(state, state.cache->journal)));
    }
  }

  std::string value_at_entry(const ir::Symbol& symbol) const {
    if (const int k = position_of(function_.arguments, symbol); k >= 0) return function_.arguments[k].c_name;
    if (const int k = position_of(function_.kept, symbol); k >= 0)
      return state_ + "." + function_.kept[k].c_name;
    return std::to_string(symbol.min);
  }

  void check_dimensions() {
    for (const auto& [symbol, c_name] : function_.arguments) {
      out_.line("  if ({0} < {1} || {0} > {2}) return MLPK_ERROR_RANGE;", c_name, symbol.min, symbol.max);
    }
    for (const auto& [symbol, c_name] : function_.kept) {
      const std::string kept = state_ + "." + c_name;
      if (position_of(function_.arguments, symbol) >= 0) {
        out_.line("  if ({0} >= 0 && {0} != {1}) return MLPK_ERROR_SHAPE;", kept, c_name);
      } else {
        out_.line("  if ({0} < {1} || {0} > {2}) return MLPK_ERROR_STATE;", kept, symbol.min, symbol.max);
      }
    }
    std::vector<std::string> values;
    for (const ir::Symbol& symbol : signature_.symbols) values.push_back(value_at_entry(symbol));
    if (!values.empty()) out_.line("{}", c_list("  int64_t dims[] = {", values, "};"));
  }

  void check_pointer(const PortApi& api) {
    const ir::Type& type = api.port.type;
    const ir::Dim count = bound_of(function_, type.size());
    if (api.port.fallback) {
      out_.line("  static const {0} usual_{1} = {2};\n  if (!{1}) {1} = &usual_{1};", info(type.dtype).c_type,
                api.c_name, *api.port.fallback);
    } else if (count.lower() > 0) {
      out_.line("  if (!{}) return MLPK_ERROR_ARGUMENT;", api.c_name);
    } else if (count.upper() > 0) {
      out_.line("  if (!{} && {} > 0) return MLPK_ERROR_ARGUMENT;", api.c_name, size(count));
    }
    if (byte_size(type.dtype) > 1) {
      out_.line("  if ((uintptr_t){} % {} != 0) return MLPK_ERROR_ALIGNMENT;", api.c_name,
                byte_size(type.dtype));
    }
  }

  void check_pointers() {
    for (const PortApi& input : function_.inputs) check_pointer(input);
    for (const PortApi& output : function_.outputs) check_pointer(output);
    for (const DimensionApi& result : function_.results) {
      out_.line("  if (!{}) return MLPK_ERROR_ARGUMENT;", result.c_name);
    }
  }

  void fill_frame() {
    std::vector<std::string> inputs(signature_.inputs.size());
    std::vector<std::string> outputs(signature_.outputs.size());
    for (const PortApi& input : function_.inputs) inputs[input.position] = input.c_name;
    for (const PortApi& output : function_.outputs) outputs[output.position] = output.c_name;
    for (const StateApi& state : function_.states) {
      const auto in = [&](std::string_view copy) {
        return state.cache != nullptr ? cache_address(state, 0) : fmt::format("{} + {}", copy, state.offset);
      };
      inputs[state.input.position] = in("old_state");
      outputs[state.output.position] = in("new_state");
    }

    out_.line("\n  uint8_t* const workspace = instance->base.workspace;");
    if (contains(function_.states, nullptr, &StateApi::cache)) {
      const int64_t first = function_.state_offset;
      const int64_t second = first + function_.copy_bytes;
      out_.line("  const uint8_t* const old_state = workspace + ({}.side ? {} : {});", state_, second, first);
      out_.line("  uint8_t* const new_state = workspace + ({}.side ? {} : {});", state_, first, second);
    }
    if (!inputs.empty()) out_.line("{}", c_list("  const void* const inputs[] = {", inputs, "};"));
    if (!outputs.empty()) out_.line("{}", c_list("  void* const outputs[] = {", outputs, "};"));
    out_.line(R"(  const mlpk_frame frame = {{
      .options = &instance->base.options,
      .variant = instance->base.variant,
      .weights = (const uint8_t*)instance->base.options.weights,
      .arena = workspace + {},
      .scratch = workspace + {},
      .inputs = {},
      .outputs = {},
      .dims = {},
      .slots = {},
      .kept = workspace,
  }};)",
              package_.state_bytes, package_.state_bytes + function_.code->arena_bytes,
              inputs.empty() ? "NULL" : "inputs", outputs.empty() ? "NULL" : "outputs",
              signature_.symbols.empty() ? "NULL" : "dims",
              package_.imports.empty() ? "NULL" : "instance->imports");
  }

  // What was written must have a shape that can be read back: each fixed extent as it was, and one value for
  // each dimension. That the value is in range is for the next call to check, since this one has succeeded.
  std::map<int, ir::Dim> check_new_state() {
    std::map<int, ir::Dim> next;
    for (const StateApi& state : function_.states) {
      for (int axis = 0; axis < state.input.port.type.rank(); ++axis) {
        const ir::Dim& written = state.output.port.type.shape[axis];
        ir::Dim expected = state.input.port.type.shape[axis];
        if (const std::optional<ir::Symbol> symbol = expected.as_symbol()) {
          expected = next.try_emplace(symbol->id, written).first->second;
        }
        if (written != expected)
          out_.line("  if (status == MLPK_OK && {} != {}) status = MLPK_ERROR_SHAPE;", size(written),
                    size(expected));
      }
    }
    return next;
  }

  void advance_state(const std::map<int, ir::Dim>& next) {
    if (function_.states.empty()) return;
    for (const auto& [symbol, c_name] : function_.kept) {
      out_.line("  {}.{} = {};", state_, c_name, size(next.at(symbol.id)));
    }
    out_.line("  {}.side ^= 1;", state_);
  }

  CText& out_;
  const PackageApi& package_;
  const FunctionApi& function_;
  const ir::Signature& signature_;
  std::string state_;
};

}  // namespace

void open_init(CText& out, const std::string& name, const target::Target& target, const ModuleSizes& sizes,
               bool has_weights) {
  std::vector<std::string> names;
  std::vector<std::string> masks;
  const auto flag = [](const std::string& feature) { return "MLPK_CPU_" + upper_case(c_word(feature)); };
  for (const target::Variant& variant : target.variants) {
    names.push_back(c_string(variant.name));
    masks.push_back(variant.features.empty() ? "MLPK_CPU_BASELINE" : joined(variant.features, " | ", flag));
  }
  out.line(
      "int {0}_init({0}_instance* instance, void* workspace, size_t bytes, const mlpk_options* options) {{",
      name);
  out.line("{}", c_list("  static const char* const variants[] = {", names, "};"));
  out.line("{}", c_list("  static const uint32_t features[] = {", masks, "};"));
  std::string weights = has_weights ? fmt::format("&{}_weights", name) : "NULL";
  if (has_weights && is_linux(target.triple)) {
    out.line(
        "  /* The weights may lie further away than an instruction reaches, so their address is data. */");
    out.line("  static const void* const weights = {};", weights);
    weights = "*(const void* const volatile*)&weights";
  }
  out.line(R"(  const mlpk_needs needs = {{
      .variants = variants,
      .features = features,
      .variant_count = {},
      .workspace_bytes = {},
      .scratch_bytes = {},
      .alignment = {},
      .weights = {},
      .descriptor = {}_descriptor,
  }};
  if (!instance) return MLPK_ERROR_INSTANCE;
  int status = mlpk_set_up(&instance->base, workspace, bytes, options, &needs);)",
           names.size(), sizes.workspace, sizes.scratch, target.alignment, weights, name);
}

std::string emit_entry_points(const PackageApi& package) {
  CText out(fmt::format("The typed entry points of {} for {}.", package.name, package.target->name));
  include_own_header(out, package.name);
  const auto has_journal = [](const FunctionApi& function) {
    return std::ranges::any_of(function.code->caches, &plan::Cache::journal);
  };
  if (std::ranges::any_of(package.functions, has_journal)) out.line("#include \"mlpk_journal.h\"");
  out.line(R"(#include "mlpk_entry.h"
#include "mlpk_frame.h"

extern MLPK_HIDDEN const union {0}_weights {0}_weights;
extern MLPK_HIDDEN const char {0}_descriptor[];)",
           package.name);
  for (const FunctionApi& function : package.functions) {
    out.line("MLPK_HIDDEN int {}(const mlpk_frame* frame);", function.code->body);
  }
  out.blank();
  if (package.target->system == target::System::PlainC) {
    out.line(
        "#if PTRDIFF_MAX < {0}\n#error \"{1} needs an array of {0} bytes, which this machine cannot "
        "address\"\n#endif",
        package.largest_array, package.name);
    out.blank();
  }
  write_mark_definition(out, package.mark);
  write_init(out, package);
  write_reset(out, package);
  for (const FunctionApi& function : package.functions) TypedFunction(out, package, function).write();
  return out.text();
}

}  // namespace mlpk::interface
