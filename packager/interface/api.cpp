#include "packager/interface/api.h"

#include <algorithm>
#include <set>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "packager/ctext/c_text.h"
#include "packager/ctext/names.h"

namespace mlpk::interface {
namespace {

int64_t most_bytes(const ir::Type& type) { return checked_mul(type.size().upper(), byte_size(type.dtype)); }

std::string distinct(const std::string& base, std::set<std::string>& taken) {
  std::string name = base;
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}_{}", base, number);
  return name;
}

// Names that differ stay apart, and those that can be stored as they are stay so.
void store_names(std::vector<ir::Port>& ports) {
  std::set<std::string> taken;
  for (const ir::Port& port : ports) taken.insert(port.name);
  for (ir::Port& port : ports) {
    if (const std::string stored = stored_name(port.name); stored != port.name)
      port.name = distinct(stored, taken);
  }
}

// The manifest refers to dimensions by name, so no two may have the same one.
ir::Signature with_public_names(ir::Signature signature) {
  store_names(signature.inputs);
  store_names(signature.outputs);
  std::set<std::string> taken;
  for (ir::Symbol& symbol : signature.symbols) symbol.name = distinct(stored_name(symbol.name), taken);
  const auto renamed = [&](const ir::Symbol& symbol) { return ir::Dim(signature.symbols.at(symbol.id)); };
  for (auto* ports : {&signature.inputs, &signature.outputs}) {
    for (ir::Port& port : *ports) {
      for (ir::Dim& dim : port.type.shape) dim = dim.substitute(renamed);
    }
  }
  return signature;
}

void add_symbols(const ir::Port& port, std::set<int>& ids) {
  for (const ir::Dim& dim : port.type.shape) {
    for (const ir::Symbol& symbol : dim.symbols()) ids.insert(symbol.id);
  }
}

std::vector<PortApi> name_ports(const std::vector<ir::Port>& ports, const std::string& prefix,
                                NameScope& scope) {
  std::vector<PortApi> named;
  named.reserve(ports.size());
  for (const ir::Port& port : ports) {
    named.push_back({port, static_cast<int>(named.size()), scope.add(prefix + port.name)});
  }
  return named;
}

void sort_ports(const ir::Signature& signature, NameScope& scope, FunctionApi& function) {
  function.inputs = name_ports(signature.inputs, "in_", scope);
  function.outputs = name_ports(signature.outputs, "out_", scope);
  for (const ir::State& state : signature.states) {
    function.states.push_back({function.inputs.at(state.input), function.outputs.at(state.output)});
  }
  for (const ir::State& state : signature.states) {
    std::erase_if(function.inputs, [&](const PortApi& port) { return port.position == state.input; });
    std::erase_if(function.outputs, [&](const PortApi& port) { return port.position == state.output; });
  }
}

void sort_dimensions(const ir::Signature& signature, NameScope& scope, FunctionApi& function) {
  std::set<int> in_inputs;
  std::set<int> in_state;
  std::set<int> in_outputs;
  for (const PortApi& input : function.inputs) add_symbols(input.port, in_inputs);
  for (const StateApi& state : function.states) add_symbols(state.input.port, in_state);
  for (const PortApi& output : function.outputs) add_symbols(output.port, in_outputs);

  for (const ir::Symbol& symbol : signature.symbols) {
    const bool is_result = symbol.id >= signature.free_symbols && in_outputs.contains(symbol.id);
    const bool is_argument = in_inputs.contains(symbol.id);
    const bool is_kept = in_state.contains(symbol.id);
    if (!is_result && !is_argument && !is_kept) continue;
    const DimensionApi dimension{symbol, scope.add("dim_" + symbol.name)};
    if (is_argument) function.arguments.push_back(dimension);
    if (is_kept) function.kept.push_back(dimension);
    if (is_result) function.results.push_back(dimension);
  }
}

void lay_out_state(FunctionApi& function, int64_t alignment) {
  const auto at_first_call = [&](const ir::Symbol& symbol) {
    return ir::Dim(position_of(function.arguments, symbol) >= 0 ? symbol.max : symbol.min);
  };
  for (StateApi& state : function.states) {
    const ir::Type& read = state.input.port.type;
    const ir::Type& written = state.output.port.type;
    MLPK_ASSERT(read.dtype == written.dtype && read.rank() == written.rank());
    const auto cache = std::ranges::find(function.code->caches, state.input.position, &plan::Cache::input);
    if (cache != function.code->caches.end()) state.cache = &*cache;
    state.initial_bytes = checked_mul(read.size().substitute(at_first_call).upper(), byte_size(read.dtype));
    if (state.cache != nullptr) continue;
    state.offset = function.copy_bytes;
    function.copy_bytes =
        round_up(checked_add(state.offset, std::max(most_bytes(read), most_bytes(written))), alignment);
  }
  function.state_bytes = checked_mul(2, function.copy_bytes);
  for (StateApi& state : function.states) {
    if (state.cache == nullptr) continue;
    state.offset = function.state_bytes;
    if (state.initial_bytes > 0) state.initial_bytes = state.cache->bytes;
    function.state_bytes = round_up(checked_add(state.offset, state.cache->bytes), alignment);
  }
}

// NAME_WORD must not be one of the package's other symbols or macros.
NameScope package_scope(const std::string& name, const emit::TargetCode& code) {
  NameScope scope;
  for (const char* word : {"init", "reset", "query", "instance", "weights", "descriptor", "workspace_bytes",
                           "workspace_bytes_for", "workspace_alignment"}) {
    scope.add_exactly(name + "_" + word);
  }
  for (const lower::FunctionCode& function : code.functions) scope.add_exactly(function.body);
  for (const auto& [symbol, prototype] : code.externs) scope.add_exactly(symbol);
  if (!code.imports.empty()) scope.add_exactly(name + "_bind");
  // The packed functions' parameters would hide these.
  for (const char* parameter : {"input_count", "output_count"}) scope.add_exactly(parameter);
  return scope;
}

// Kernels are NAME_kVARIANT_..., and a function has one symbol whichever targets are built.
std::string function_word(const std::string& function) {
  const std::string word = c_word(function);
  for (const target::Target& target : target::all_targets()) {
    for (const target::Variant& variant : target.variants) {
      if (word.starts_with("k" + variant.name + "_")) return "f_" + word;
    }
  }
  return word;
}

FunctionApi describe_ports(const lower::FunctionCode& code) {
  FunctionApi function{.code = &code};
  const ir::Signature signature = with_public_names(code.signature);
  NameScope parameters;
  parameters.add_exactly(code.body);  // which a parameter must not hide
  sort_ports(signature, parameters, function);
  sort_dimensions(signature, parameters, function);
  return function;
}

int64_t checked_largest_array(const PackageApi& package) {
  std::pair<int64_t, std::string> largest = {package.weights_bytes, "the weights"};
  for (const FunctionApi& function : package.functions) {
    const std::string name = quote(function.code->name);
    largest = std::max(largest, {function.workspace_bytes, "the workspace of " + name});
    for (const auto* ports : {&function.inputs, &function.outputs}) {
      for (const PortApi& one : *ports)
        largest = std::max(largest, {most_bytes(one.port.type), quote(one.port.name) + " of " + name});
    }
  }
  const int64_t most = target::largest_array(*package.target);
  if (largest.first > most) {
    fail(
        "{} would take {} bytes, and {} can address {} in one array\n"
        "  give smaller sizes with --dim or --shape, or choose a 64-bit target",
        largest.second, largest.first, package.target->name, most);
  }
  return largest.first;
}

}  // namespace

PackageApi describe_api(const std::string& name, const target::Target& target, const emit::TargetCode& code) {
  PackageApi package{.name = name, .target = &target, .weights_bytes = code.weights.size};
  for (const lower::FunctionCode& function : code.functions)
    package.kept.insert(function.kept.begin(), function.kept.end());
  for (const auto& [offset, bytes] : package.kept) package.state_bytes = offset + bytes;
  NameScope scope = package_scope(name, code);
  for (const lower::FunctionCode& function_code : code.functions) {
    FunctionApi function = describe_ports(function_code);
    function.symbol = scope.add_exactly(unreserved(name + "_" + function_word(function_code.name)));
    function.word = function.symbol.substr(name.size() + 1);
    lay_out_state(function, target.alignment);
    function.state_offset = package.state_bytes;
    package.state_bytes = checked_add(package.state_bytes, function.state_bytes);
    for (const auto& [offset, bytes] : function_code.kept) function.state_bytes += bytes;
    package.functions.push_back(std::move(function));
  }

  NameScope words;
  for (const lower::FunctionCode& import : code.imports) {
    package.imports.push_back(describe_ports(import));
    package.imports.back().word = words.add_exactly(c_word(import.package + "_" + import.name));
  }

  for (FunctionApi& function : package.functions) {
    const int64_t own = checked_add(function.code->arena_bytes, function.code->scratch_bytes);
    // Never zero, so that a caller can always declare an array of this size.
    function.workspace_bytes = std::max(checked_add(package.state_bytes, own), target.alignment);
    package.workspace_bytes = std::max(package.workspace_bytes, function.workspace_bytes);
    package.scratch_bytes = std::max(package.scratch_bytes, function.code->scratch_bytes);
  }
  package.largest_array = checked_largest_array(package);
  return package;
}

int position_of(const std::vector<DimensionApi>& dimensions, const ir::Symbol& symbol) {
  for (size_t i = 0; i < dimensions.size(); ++i) {
    if (dimensions[i].symbol.id == symbol.id) return static_cast<int>(i);
  }
  return -1;
}

ir::Dim bound_of(const FunctionApi& function, const ir::Dim& dim) {
  return bound_of(
      dim, [&](const ir::Symbol& symbol) { return symbol.id >= function.code->signature.free_symbols; });
}

std::string prototype(const PackageApi& package, const FunctionApi& function) {
  std::vector<std::string> parameters = {package.name + "_instance* instance"};
  for (const DimensionApi& dimension : function.arguments)
    parameters.push_back("int64_t " + dimension.c_name);
  for (const PortApi& input : function.inputs) {
    parameters.push_back(fmt::format("const {}* {}", info(input.port.type.dtype).c_type, input.c_name));
  }
  for (const PortApi& output : function.outputs) {
    parameters.push_back(fmt::format("{}* {}", info(output.port.type.dtype).c_type, output.c_name));
  }
  for (const DimensionApi& dimension : function.results) parameters.push_back("int64_t* " + dimension.c_name);
  return c_list("int " + function.symbol + "(", parameters, ")");
}

}  // namespace mlpk::interface
