#include "packager/emit/invoke.h"

#include <set>

#include "formats/base/error.h"
#include "packager/ctext/c_text.h"
#include "packager/ctext/names.h"

namespace mlpk::emit {
namespace {

using Texts = std::vector<std::string>;

constexpr std::string_view kPassOnFailure = "if (status != MLPK_OK) return status;\n";

// C has no empty arrays.
std::string array(const std::string& declaration, const Texts& items) {
  return c_list(declaration + "[] = {", items.empty() ? Texts{"0"} : items, "};\n");
}

std::string check_range(const CallSite& site, const ir::Symbol& symbol, std::string_view status) {
  return fmt::format("if ({0} < {1} || {0} > {2}) return {3};\n", site.places.of(symbol), symbol.min,
                     symbol.max, status);
}

std::string marked(const CallSite& site, const std::string& statement) {
  return fmt::format("mlpk_mark(frame, {0}, 0);\n{1}\nmlpk_mark(frame, {0}, 1);\n", site.step, statement);
}

}  // namespace

// `run` has the statements that set `status` from the frame `inner`.
static std::string call_in_frame(const CallSite& site, const std::string& run) {
  const ir::Call& call = *site.node.as<ir::Call>();
  Texts dims(call.callee->signature().symbols.size(), "0");
  for (size_t id = 0; id < call.dims.size(); ++id) dims[id] = site.places.size(call.dims[id]);

  std::string text =
      array("const void* const inputs", site.inputs) + array("void* const outputs", site.outputs);
  if (!dims.empty()) text += array("int64_t dims", dims);
  text += fmt::format("mlpk_frame inner = mlpk_enter(frame, {}, {}, inputs, outputs, {});\n", site.step,
                      site.workspace, dims.empty() ? "NULL" : "dims");
  text += fmt::format("{}{}", run, kPassOnFailure);
  for (const auto& [id, symbol] : call.binds)
    text += fmt::format("{} = dims[{}];\n", site.places.of(symbol), id);
  return text;
}

std::string internal_call(const CallSite& site, const std::string& body) {
  return call_in_frame(site, fmt::format("const int status = {}(&inner);\n", body));
}

// Parts mark their own steps.
std::string builtin_call(const CallSite& site, const lower::Function& builtin) {
  std::string run;
  for (const auto& [offset, bytes] : builtin.summary.kept) run = fmt::format("inner.kept += {};\n", offset);
  run += fmt::format("const int status = {}(&inner, {});", builtin.summary.body, builtin.first_part);
  return call_in_frame(site, builtin.parts.empty() ? marked(site, run) : run + "\n");
}

std::string extern_call(const CallSite& site, const std::string& symbol) {
  const ir::Call& call = *site.node.as<ir::Call>();
  Texts arguments;
  for (const ir::Dim& dim : call.dims) arguments.push_back(site.places.size(dim));
  for (size_t i = 0; i < site.inputs.size(); ++i)
    arguments.push_back(
        fmt::format("(const {}*)({})", info(site.node.inputs[i].dtype()).c_type, site.inputs[i]));
  for (size_t i = 0; i < site.outputs.size(); ++i)
    arguments.push_back(fmt::format("({}*)({})", info(site.node.types[i].dtype).c_type, site.outputs[i]));
  std::string text;
  for (const auto& [id, own] : call.binds) {
    text += fmt::format("{} = -1;\n", site.places.of(own));
    arguments.push_back("&" + site.places.of(own));
  }
  if (call.callee->workspace_bytes > 0) arguments.push_back(site.workspace);

  text += marked(site, c_list("const int failure = " + symbol + "(", arguments, ");"));
  text += "if (failure != 0) return MLPK_ERROR_EXTERN;\n";
  for (const auto& [id, own] : call.binds) text += check_range(site, own, "MLPK_ERROR_BOUND");
  return text;
}

std::string import_call(const CallSite& site, int slot) {
  const ir::Call& call = *site.node.as<ir::Call>();
  std::set<int> unset;
  for (const auto& [id, symbol] : call.binds) unset.insert(symbol.id);
  Texts data = site.inputs;
  data.insert(data.end(), site.outputs.begin(), site.outputs.end());

  Texts room;
  for (const ir::Value input : site.node.inputs) {
    for (const ir::Dim& dim : input.shape()) room.push_back(site.places.size(dim));
  }
  std::vector<std::pair<size_t, ir::Dim>> varying;
  for (const ir::Type& type : site.node.types) {
    for (const ir::Dim& dim : type.shape) {
      if (!dim.is_constant()) varying.emplace_back(room.size(), dim);
      room.push_back(site.places.size(
          bound_of(dim, [&](const ir::Symbol& symbol) { return unset.contains(symbol.id); })));
    }
  }

  std::string text = array("const void* const data", data) + array("const int64_t room", room);
  text += fmt::format("int64_t extents[{0}];\nmlpk_tensor tensors[{1}];\nmlpk_value values[{1}];\n",
                      std::max<size_t>(room.size(), 1), std::max<size_t>(data.size(), 1));
  text += marked(
      site, fmt::format(
                "const int status = mlpk_call_slot(&frame->slots[{}], data, extents, room, tensors, values);",
                slot));
  text += kPassOnFailure;

  std::string checks;
  for (const auto& [position, dim] : varying) {
    const std::optional<ir::Symbol> symbol = dim.as_symbol();
    if (symbol && unset.erase(symbol->id) > 0) {
      text += fmt::format("{} = extents[{}];\n", site.places.of(*symbol), position);
      text += check_range(site, *symbol, "MLPK_ERROR_IMPORT");
    } else {
      checks +=
          fmt::format("if (extents[{}] != {}) return MLPK_ERROR_IMPORT;\n", position, site.places.size(dim));
    }
  }
  MLPK_ASSERT(unset.empty());
  return text + checks;
}

std::string extern_prototype(const ir::Function& function, const std::string& symbol) {
  const ir::Signature& signature = function.signature();
  NameScope names;
  const auto dimension = [&](const ir::Symbol& one) {
    return names.add(one.name == ir::kLeadingAxes ? "count" : one.name);
  };
  Texts parameters;
  for (int id = 0; id < signature.free_symbols; ++id)
    parameters.push_back("int64_t " + dimension(signature.symbols[id]));
  for (const ir::Port& port : signature.inputs)
    parameters.push_back(fmt::format("const {}* {}", info(port.type.dtype).c_type, names.add(port.name)));
  for (const ir::Port& port : signature.outputs)
    parameters.push_back(fmt::format("{}* {}", info(port.type.dtype).c_type, names.add(port.name)));
  for (size_t id = signature.free_symbols; id < signature.symbols.size(); ++id)
    parameters.push_back("int64_t* " + dimension(signature.symbols[id]));
  if (function.workspace_bytes > 0) parameters.push_back("void* " + names.add("workspace"));
  return c_list("int " + symbol + "(", parameters.empty() ? Texts{"void"} : parameters, ")");
}

}  // namespace mlpk::emit
