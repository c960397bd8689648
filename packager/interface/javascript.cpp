#include "packager/interface/javascript.h"

#include <cmath>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/text.h"
#include "formats/package/preprocessing.h"
#include "formats/package/strings.h"
#include "formats/tensor/dlpack.h"
#include "formats/value/building.h"
#include "formats/value/json.h"
#include "packager/ctext/names.h"

namespace mlpk {

std::string_view js_source(std::string_view name);

namespace interface {
namespace {

using manifest::Port;
using Ports = std::vector<Port>;

std::string literal(const std::string& text) {
  return value::print_json(json::string(text), value::JsonStyle::Compact);
}

// The others are reached through call(). An object with `then` would pass for a promise.
bool is_method(const manifest::Function& function) {
  return !contains(std::vector<std::string>{"call", "reset", "functions", "then", "__proto__"},
                   function.name);
}

// Floats that JavaScript lacks go as their bits.
std::string array_type(DType dtype) {
  const int64_t bits = 8 * byte_size(dtype);
  if (is_float(dtype) && !is_storage_only(dtype)) return fmt::format("Float{}Array", bits);
  return fmt::format("{}{}{}Array", bits == 64 ? "Big" : "", is_signed(dtype) ? "Int" : "Uint", bits);
}

json::Node port_node(const Port& port) {
  const auto extent = [](const manifest::Extent& size) {
    const auto* name = std::get_if<std::string>(&size);
    return name != nullptr ? json::string(*name) : json::integer(std::get<int64_t>(size));
  };
  const mlpk_dtype dtype = to_dlpack(port.dtype);
  json::Node node =
      json::object({{"name", json::string(port.name)},
                    {"type", json::string(manifest::type_text(port))},
                    {"shape", json::array(mapped<json::Node>(port.shape, extent))},
                    {"array", json::string(array_type(port.dtype))},
                    {"dtype", json::integer(dtype.code | dtype.bits << 8 | dtype.lanes << 16)}});
  if (port.picture) node.add("picture", json::boolean(true));
  if (port.fallback) node.add("fallback", json::real(*port.fallback));
  if (is_one_text(port)) {
    node.add("text", json::boolean(true));
  } else if (port.text) {
    node.add(holds_strings(port) ? "strings" : "bytes", json::boolean(true));
  } else if (!is_float(port.dtype)) {
    const int bits = port.dtype == DType::Bool ? 1 : info(port.dtype).bits - (is_signed(port.dtype) ? 1 : 0);
    node.add("min", json::real(is_signed(port.dtype) ? -std::ldexp(1, bits) : 0));
    node.add("end", json::real(std::ldexp(1, bits)));
  } else if (is_storage_only(port.dtype)) {
    node.add("bits", json::boolean(true));
  }
  if (!port.labels.empty()) node.add("labels", json::array(mapped<json::Node>(port.labels, json::string)));
  return node;
}

json::Node function_node(const manifest::Function& function) {
  json::Node ranges = json::object({});
  for (const manifest::Dimension& dim : function.free_dims)
    ranges.add(dim.name, json::array({json::integer(dim.min), json::integer(dim.max)}));
  return json::object({{"name", json::string(function.name)},
                       {"signature", json::string(manifest::signature_text(without_text_bytes(function)))},
                       {"isMethod", json::boolean(is_method(function))},
                       {"inputs", json::array(mapped<json::Node>(function.inputs, port_node))},
                       {"outputs", json::array(mapped<json::Node>(function.outputs, port_node))},
                       {"ranges", std::move(ranges)}});
}

std::string input_type(const Port& port) {
  if (is_one_text(port)) return "string";
  if (port.fallback) return port.labels.empty() ? "number" : joined(port.labels, " | ", literal);
  if (port.picture) return "Input<Uint8Array> | Picture";
  if (holds_strings(port)) return "Input<readonly string[], string>";
  const char* element = port.dtype == DType::Bool ? "boolean | number"
                        : is_float(port.dtype)    ? (is_storage_only(port.dtype) ? "never" : "number")
                                                  : "number | bigint";
  return fmt::format("Input<{}, {}>", array_type(port.dtype), element);
}

std::string output_type(const Port& port) {
  if (is_one_text(port)) return "string";
  return fmt::format("Tensor<{}>", holds_strings(port) ? "string[]" : array_type(port.dtype));
}

std::string by_name(const Ports& ports, std::string (*type)(const Port&)) {
  return "{ " +
         joined(ports, "; ",
                [&](const Port& port) {
                  return literal(port.name) + (port.fallback ? "?: " : ": ") + type(port);
                }) +
         " }";
}

std::string method_types(const manifest::Function& function) {
  NameScope scope;
  const std::string in_order = joined(function.inputs, ", ", [&](const Port& port) {
    const bool is_optional = std::all_of(&port, &function.inputs.back() + 1,
                                         [](const Port& one) { return one.fallback.has_value(); });
    return scope.add(c_identifier("in_" + port.name)) + (is_optional ? "?: " : ": ") + input_type(port);
  });
  const std::string result = function.outputs.size() == 1 ? output_type(function.outputs[0])
                                                          : by_name(function.outputs, output_type);
  std::string about = manifest::signature_text(function);
  for (const Port& port : function.inputs) {
    if (port.preprocessing) about += fmt::format("; {}: {}", port.name, expectation_text(port));
  }
  return fmt::format("  /** {0} */\n  {1}({2}): {4};\n  {1}(inputs: {3}): {4};\n", c_comment_text(about),
                     literal(function.name), in_order, by_name(function.inputs, input_type), result);
}

}  // namespace

std::vector<SourceFile> javascript_module(const manifest::Manifest& manifest) {
  const std::string& name = manifest.name;
  // As JSON's text, since a literal object treats the key __proto__ specially.
  const std::string functions = value::print_json(
      json::array(mapped<json::Node>(manifest.functions, function_node)), value::JsonStyle::Compact);
  std::string methods;
  for (const manifest::Function& function : manifest.functions)
    methods += is_method(function) ? method_types(without_text_bytes(function)) : "";
  return {{name + ".mjs",
           fmt::format(
               "{}\nconst WASM = new URL(\"{}.wasm\", import.meta.url);\nconst FUNCTIONS = JSON.parse({});\n",
               js_source("module.mjs"), name, literal(functions))},
          {name + ".d.mts",
           fmt::format("{}\nexport interface Model {{\n{}}}\n", js_source("module.d.mts"), methods)},
          {"package.json", fmt::format(R"({{
  "name": "{1}",
  "version": "0.0.0",
  "private": true,
  "type": "module",
  "types": "./{0}.d.mts",
  "exports": {{".": "./{0}.mjs", "./{0}.wasm": "./{0}.wasm"}}
}}
)",
                                       name, lower_case(name))}};
}

SourceFile javascript_exports(const std::string& name) {
  return {"exports.c", fmt::format("#define MLPK_QUERY {}_query\n{}", name, js_source("exports.c"))};
}

}  // namespace interface
}  // namespace mlpk
