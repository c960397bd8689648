// The JSON Schema back end (draft 2020-12), for one declaration and all that it uses. Like the readers, the
// schema allows members and type keys that it does not know.
#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/schema/tool/backend.h"
#include "formats/value/building.h"
#include "formats/value/json.h"

namespace mlpk::schema {
namespace {

using json::array;
using json::object;
using json::string;
using value::Node;

Node reference(const std::string& name) { return object({{"$ref", string("#/$defs/" + name)}}); }

Node type_schema(const Type& type) {
  if (type.alias) return reference(*type.alias);
  const auto arguments = mapped<Node>(type.arguments, type_schema);
  switch (type.kind) {
    case TypeKind::Bool: return object({{"type", string("boolean")}});
    case TypeKind::Int: return object({{"type", string("integer")}});
    case TypeKind::Float: return object({{"type", string("number")}});
    case TypeKind::String: return object({{"type", string("string")}});
    case TypeKind::Array: return object({{"type", string("array")}, {"items", arguments.at(0)}});
    case TypeKind::Map:
      return object({{"type", string("object")}, {"additionalProperties", arguments.at(1)}});
    case TypeKind::Optional:
      return object({{"anyOf", array({arguments.at(0), object({{"type", string("null")}})})}});
    case TypeKind::Union: return object({{"anyOf", array(arguments)}});
    default: return reference(type.name.value());
  }
}

// Descendants that add fields: the rest differ from `record` only in their key.
Declarations richer_types(const Schema& schema, const Declaration& record) {
  Declarations types = is_tagged(record) ? concrete_types(schema, record) : Declarations();
  const size_t own = all_fields(schema, record).size();
  std::erase_if(types, [&](const Declaration* type) { return all_fields(schema, *type).size() == own; });
  return types;
}

Node object_schema(const Schema& schema, const Declaration& record) {
  Node properties = object({});
  Node required = array();
  const std::optional<std::string>& tag = record.hierarchy.value().tag;
  if (tag) {
    Node keys = array();
    for (const Declaration* type : concrete_types(schema, record))
      keys.items.push_back(string(type->hierarchy->key));
    properties.add(
        *tag, object({{"type", string("string")},
                      {"description", string("The key of the object's type. Later releases may add keys.")},
                      {"examples", keys}}));
    required.items.push_back(string(*tag));
  }
  for (const Field& field : all_fields(schema, record)) {
    Node property = type_schema(field.type);
    property.add("description", string(field.doc));
    if (field.required) required.items.push_back(string(field.name));
    if (!field.required && field.initial) property.add("default", parse_value(*field.initial));
    properties.add(field.name, std::move(property));
  }
  Node result = object({{"type", string("object")}, {"properties", properties}, {"required", required}});
  Node cases = array();
  for (const Declaration* type : richer_types(schema, record)) {
    const Node has_key =
        object({{"properties", object({{*tag, object({{"const", string(type->hierarchy->key)}})}})}});
    cases.items.push_back(object({{"if", has_key}, {"then", reference(type->name)}}));
  }
  if (!cases.items.empty()) result.add("allOf", std::move(cases));
  return result;
}

Node declaration_schema(const Schema& schema, const Declaration& declaration) {
  if (declaration.kind == DeclarationKind::Object) return object_schema(schema, declaration);
  if (declaration.kind == DeclarationKind::Alias) return type_schema(declaration.type.value());
  if (declaration.value) return object({{"const", parse_value(*declaration.value)}});
  Node keys = array();
  for (const EnumValue& value : declaration.values) keys.items.push_back(string(value.key));
  return object({{"enum", keys}});
}

void reach(const Schema& schema, const Declaration& declaration, std::set<std::string>& reached) {
  if (!reached.insert(declaration.name).second) return;
  for (const std::string& name : references(declaration)) {
    if (const Declaration* used = find(schema, name)) reach(schema, *used, reached);
  }
  for (const Declaration* type : richer_types(schema, declaration)) reach(schema, *type, reached);
}

}  // namespace

std::string write_json_schema(const Request& request) {
  if (request.declarations.size() != 1) fail("a JSON Schema has one root\n  select a single declaration");
  const Declaration& root = *request.declarations.front();
  std::set<std::string> reached;
  reach(request.schema, root, reached);
  Node definitions = object({});
  for (const Declaration& declaration : request.schema.declarations) {
    if (!reached.contains(declaration.name)) continue;
    Node definition = declaration_schema(request.schema, declaration);
    definition.add("description", string(declaration.doc));
    std::rotate(definition.items.begin(), definition.items.end() - 1, definition.items.end());
    definitions.add(declaration.name, std::move(definition));
  }
  // The root is spelled out, so that a script finds `properties` and `required` at the top.
  Node document = object({{"$schema", string("https://json-schema.org/draft/2020-12/schema")},
                          {"$comment", string(std::string(kBanner))},
                          {"title", string(root.name)}});
  const Node& top = *definitions.find(root.name);
  document.items.insert(document.items.end(), top.items.begin(), top.items.end());
  if (value::print_json(definitions).find("\"#/$defs/" + root.name + "\"") == std::string::npos) {
    std::erase_if(definitions.items, [&](const Node& definition) { return definition.key == root.name; });
  }
  document.add("$defs", std::move(definitions));
  return value::print_json(document);
}

}  // namespace mlpk::schema
