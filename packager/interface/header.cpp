#include <algorithm>
#include <functional>
#include <set>

#include "formats/package/preprocessing.h"
#include "packager/ctext/c_text.h"
#include "packager/ctext/names.h"
#include "packager/interface/identity.h"
#include "packager/interface/interface_parts.h"

namespace mlpk::interface {
namespace {

struct Sizes {
  int64_t workspace = 0;
  int64_t scratch = 0;
  int64_t alignment = 0;

  bool operator==(const Sizes&) const = default;
};

// Enough for each of the targets that `counts` accepts.
Sizes most_of(std::span<const PackageApi> targets, const std::function<bool(const target::Target&)>& counts) {
  Sizes sizes;
  for (const PackageApi& api : targets) {
    if (!counts(*api.target)) continue;
    sizes.workspace = std::max(sizes.workspace, api.workspace_bytes);
    sizes.scratch = std::max(sizes.scratch, api.scratch_bytes);
    sizes.alignment = std::max(sizes.alignment, api.target->alignment);
  }
  return sizes;
}

// Tests for the preprocessor, in order. A target that none can tell, such as plain C, may be the one in use
// on any machine.
std::vector<std::pair<std::string, Sizes>> sizes_by_test(std::span<const PackageApi> targets) {
  std::vector<std::pair<std::string, Sizes>> cases;
  for (const PackageApi& api : targets) {
    cases.emplace_back(fmt::format("defined({})", upper_case(api.name + "_FOR_" + c_word(api.target->name))),
                       most_of(targets, [&](const auto& other) { return &other == api.target; }));
  }
  for (const PackageApi& api : targets) {
    const std::string& test = api.target->condition;
    if (test.empty() || std::ranges::count(cases, test, &std::pair<std::string, Sizes>::first) > 0) continue;
    cases.emplace_back(test, most_of(targets, [&](const auto& other) {
                         return other.condition == test || other.condition.empty();
                       }));
  }
  return cases;
}

// Hands out the stems of macros. They join several names, so those of different functions could be alike, as
// for the input c of a_in_b and the input b_in_c of a. A macro could also be spelled like a function.
class Macros {
 public:
  explicit Macros(const PackageApi& package) {
    for (const FunctionApi& function : package.functions) taken_.insert(function.symbol);
  }

  std::string add(const std::string& name, std::initializer_list<const char*> endings) {
    std::string stem = upper_case(name);
    const auto is_taken = [&](const char* ending) { return taken_.contains(stem + ending); };
    for (int number = 2; std::ranges::any_of(endings, is_taken); ++number)
      stem = fmt::format("{}_{}", upper_case(name), number);
    for (const char* ending : endings) taken_.insert(stem + ending);
    return stem;
  }

 private:
  std::set<std::string> taken_;
};

void write_instance(CText& out, const PackageApi& package) {
  out.line("/* For one thread at a time. Callers may read it, and only the functions below write it. */");
  out.line("typedef struct {}_instance {{\n  mlpk_instance base;", package.name);
  for (const FunctionApi& function : package.functions) {
    if (function.states.empty()) continue;
    out.line("  struct {{");
    for (const DimensionApi& dimension : function.kept) {
      const bool is_argument = position_of(function.arguments, dimension.symbol) >= 0;
      out.line(
          "    int64_t {}; /* {} */", dimension.c_name,
          is_argument ? "what the next call must give, or -1 for any value" : "its size at the next call");
    }
    out.line("    uint32_t side; /* which of the two copies the next call reads */");
    out.line("  }} {};", state_member(function));
  }
  if (!package.imports.empty()) {
    out.line("  mlpk_slot imports[{}];", package.imports.size());
    out.line("  uint32_t busy; /* while it waits for an import */");
  }
  out.line("}} {}_instance;\n", package.name);
}

void write_imports(CText& out, const PackageApi& package, std::span<const manifest::Import> imports,
                   Macros& macros) {
  if (imports.empty()) return;
  out.line(
      R"(/* Binds an import, after init, to a function of another package and an instance of that. A null slot unbinds
   it. Gives MLPK_ERROR_IMPORT if the signatures differ, as does a call that reaches an unbound import. */
int {0}_bind({0}_instance* instance, uint32_t index, const mlpk_slot* slot);
)",
      package.name);
  for (size_t i = 0; i < imports.size(); ++i) {
    out.line("/* {}.{} */", c_comment_text(imports[i].package),
             c_comment_text(signature_text(imports[i].function)));
    out.line("#define {} {}\n", macros.add(package.name + "_IMPORT_" + package.imports[i].word, {""}), i);
  }
}

std::string describe_port(const PortApi& api) {
  return c_comment_text(fmt::format("{}: {}", api.port.name, ir::to_string(api.port.type)));
}

void write_constants(CText& out, const FunctionApi& function, Macros& macros) {
  const auto write_range = [&](const DimensionApi& dimension) {
    const std::string macro = macros.add(function.symbol + "_" + dimension.c_name, {"_MIN", "_MAX"});
    out.line("#define {}_MIN {}", macro, dimension.symbol.min);
    out.line("#define {}_MAX {}", macro, dimension.symbol.max);
  };
  for (const DimensionApi& dimension : function.arguments) write_range(dimension);
  for (const DimensionApi& dimension : function.kept) {
    if (position_of(function.arguments, dimension.symbol) < 0) write_range(dimension);
  }
  for (const DimensionApi& dimension : function.results) write_range(dimension);
  for (const auto* ports : {&function.inputs, &function.outputs}) {
    for (const PortApi& api : *ports) {
      const std::string macro =
          macros.add(function.symbol + "_" + api.c_name, {"_COUNT", "_SCALE", "_ZERO_POINT", "_DELAY"});
      out.line("#define {}_COUNT {} /* {} */", macro, api.port.type.size().upper(), describe_port(api));
      for (size_t i = 0; api.port.fallback && i < api.port.labels.size(); ++i)
        out.line("#define {} {}", macros.add(macro + "_" + c_word(api.port.labels[i]), {""}), i);
      if (api.port.stream && ports == &function.outputs)
        out.line("#define {}_DELAY {} /* positions of silence before the signal starts */", macro,
                 api.port.stream->delay);
      if (const std::optional<ir::Affine>& affine = api.port.quantization) {
        out.line("#define {}_SCALE {:.8e}f /* real = (stored - zero point) * scale */", macro, affine->scale);
        out.line("#define {}_ZERO_POINT ({})", macro, affine->zero);
      }
    }
  }
}

// As an initialiser, so that only a program that wants them has them.
void write_labels(CText& out, const FunctionApi& function, Macros& macros) {
  for (const PortApi& api : function.outputs) {
    if (api.port.labels.empty()) continue;
    out.line("#define {}_LABELS {{ \\\n  {}}}", macros.add(function.symbol + "_" + api.c_name, {"_LABELS"}),
             joined(api.port.labels, ", \\\n  ", [](const std::string& label) { return c_string(label); }));
  }
}

void write_function(CText& out, const PackageApi& package, const FunctionApi& function,
                    const manifest::Function& listed, Macros& macros) {
  out.line("/* {}", c_comment_text(manifest::signature_text(listed)));
  const bool streams =
      std::ranges::any_of(listed.inputs, [](const manifest::Port& port) { return port.stream.has_value(); });
  if (streams) out.line("   Successive calls continue one signal, until a reset.");
  for (const StateApi& state : function.states) {
    if (streams || state.input.port.role == ir::Role::Generator) continue;
    out.line("   State: {} becomes {}", describe_port(state.output), describe_port(state.input));
  }
  if (listed.random)
    out.line("   Its random numbers follow from the options' seed, and differ from call to call.");
  for (const auto* ports : {&function.inputs, &function.outputs}) {
    for (const PortApi& api : *ports) {
      if (api.port.role == ir::Role::TextBytes)
        out.line("   Each string {} is an MLPK_SPAN within {}.",
                 ports == &function.inputs ? "input" : "output", api.c_name);
    }
  }
  for (size_t i = 0; i < listed.inputs.size(); ++i) {
    const std::string expected = expectation_text(listed.inputs[i]);
    if (!expected.empty()) out.line("   {}: {}.", function.inputs[i].c_name, c_comment_text(expected));
  }
  if (std::ranges::any_of(listed.inputs,
                          [](const manifest::Port& port) { return port.fallback.has_value(); }))
    out.line("   An input with a default may be null.");
  if (listed.converses) out.line("   The instance keeps the conversation until a reset.");
  out.line("   Each _COUNT is the most elements that a tensor has. */");
  write_constants(out, function, macros);
  write_labels(out, function, macros);
  out.line("{};\n", prototype(package, function));
}

}  // namespace

void write_sizes(CText& out, std::span<const PackageApi> targets) {
  const auto define = [&](const Sizes& sizes) {
    out.line(R"(#define {0}_WORKSPACE_BYTES {1}
#define {0}_WORKSPACE_BYTES_FOR(threads) \
  ({0}_WORKSPACE_BYTES + ((threads) > 1 ? (size_t)(threads) - 1 : 0) * {2})
#define {0}_WORKSPACE_ALIGNMENT {3})",
             upper_case(targets[0].name), sizes.workspace, sizes.scratch, sizes.alignment);
  };
  const Sizes most = most_of(targets, [](const auto&) { return true; });
  const auto cases = sizes_by_test(targets);
  out.line(
      "/* The workspace of one instance: its size for one thread, its size for more, and its alignment. */");
  if (std::ranges::all_of(cases, [&](const auto& one) { return one.second == most; })) {
    define(most);
  } else {
    out.line(
        "/* They are those of the target that a _FOR_ macro names, or else of the compiler's machine. */");
    for (const auto& one : cases) {
      out.line("#{} {}", &one == cases.data() ? "if" : "elif", one.first);
      define(one.second);
    }
    out.line("#else");
    define(most);
    out.line("#endif");
  }
  out.blank();
}

std::string emit_header(std::span<const PackageApi> targets, const manifest::Descriptor& listed) {
  const PackageApi& package = targets[0];
  const std::vector<manifest::Function>& functions = listed.functions;
  CText out(fmt::format(R"(The typed API of {0}. Link with -l{0}.

   Functions return an mlpk_status, and zero is success. Tensors are dense and row-major, need only their
   element's alignment, and an output overlaps no other tensor. Nothing here allocates memory.
)",
                        package.name));
  write_header_guard(out, package.name, package.mark);
  out.line(R"(#include "mlpk/abi.h"
#include "mlpk/registry.h"

#ifdef __cplusplus
extern "C" {{
#endif
)");
  write_mark_reference(out, package.mark);
  write_sizes(out, targets);
  write_instance(out, package);
  out.line(
      R"(/* Picks the instruction set and clears the state. The workspace belongs to the instance for as long as
   that is used. options may be null. There is nothing to undo afterwards. */
int {0}_init({0}_instance* instance, void* workspace, size_t bytes, const mlpk_options* options);

/* Clears the state. */
void {0}_reset({0}_instance* instance);

/* The registry, given MLPK_ABI_VERSION. */
const mlpk_module* {0}_query(uint32_t abi_version);
)",
      package.name);
  Macros macros(package);
  write_imports(out, package, listed.imports, macros);
  for (size_t i = 0; i < functions.size(); ++i)
    write_function(out, package, package.functions[i], functions[i], macros);
  out.line("#ifdef __cplusplus\n}}\n#endif\n\n#endif");
  return out.text();
}

}  // namespace mlpk::interface
