// The JSON Schema back end (draft 2020-12), for one declaration and all that it uses. Like the readers, the
// schema allows members and type keys that it does not know.
#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "formats/schema/tool/backend.h"
#include "formats/value/json.h"

namespace mlpk::schema {
namespace {

using value::Node;

Node text(std::string content) { return {.kind = Node::Kind::String, .text = std::move(content)}; }
Node list(std::vector<Node> items = {}) { return {.kind = Node::Kind::Array, .items = std::move(items)}; }

Node map(std::initializer_list<std::pair<std::string_view, Node>> members = {}) {
  Node node{.kind = Node::Kind::Object};
  for (const auto& [key, member] : members) node.add(key, member);
  return node;
}

Node reference(const std::string& name) { return map({{"$ref", text("#/$defs/" + name)}}); }

Node type_schema(const Type& type) {
  if (type.alias) return reference(*type.alias);
  std::vector<Node> arguments;
  for (const Type& argument : type.arguments) arguments.push_back(type_schema(argument));
  switch (type.kind) {
    case TypeKind::Bool: return map({{"type", text("boolean")}});
    case TypeKind::Int: return map({{"type", text("integer")}});
    case TypeKind::Float: return map({{"type", text("number")}});
    case TypeKind::String: return map({{"type", text("string")}});
    case TypeKind::Array: return map({{"type", text("array")}, {"items", arguments.at(0)}});
    case TypeKind::Map: return map({{"type", text("object")}, {"additionalProperties", arguments.at(1)}});
    case TypeKind::Optional: return map({{"anyOf", list({arguments.at(0), map({{"type", text("null")}})})}});
    case TypeKind::Union: return map({{"anyOf", list(arguments)}});
    default: return reference(type.name.value());
  }
}

// Descendants that add fields: the rest differ from `object` only in their key.
Declarations richer_types(const Schema& schema, const Declaration& object) {
  Declarations types;
  if (!is_tagged(object)) return types;
  for (const Declaration* type : concrete_types(schema, object)) {
    if (all_fields(schema, *type).size() > all_fields(schema, object).size()) types.push_back(type);
  }
  return types;
}

Node object_schema(const Schema& schema, const Declaration& object) {
  Node properties = map();
  Node required = list();
  const std::optional<std::string>& tag = object.hierarchy.value().tag;
  if (tag) {
    Node keys = list();
    for (const Declaration* type : concrete_types(schema, object))
      keys.items.push_back(text(type->hierarchy->key));
    properties.add(*tag,
                   map({{"type", text("string")},
                        {"description", text("The key of the object's type. Later releases may add keys.")},
                        {"examples", keys}}));
    required.items.push_back(text(*tag));
  }
  for (const Field* field : all_fields(schema, object)) {
    Node property = type_schema(field->type);
    property.add("description", text(field->doc));
    if (field->required) required.items.push_back(text(field->name));
    if (!field->required && field->initial) property.add("default", parse_value(*field->initial));
    properties.add(field->name, std::move(property));
  }
  Node result = map({{"type", text("object")}, {"properties", properties}, {"required", required}});
  Node cases = list();
  for (const Declaration* type : richer_types(schema, object)) {
    const Node has_key = map({{"properties", map({{*tag, map({{"const", text(type->hierarchy->key)}})}})}});
    cases.items.push_back(map({{"if", has_key}, {"then", reference(type->name)}}));
  }
  if (!cases.items.empty()) result.add("allOf", std::move(cases));
  return result;
}

Node declaration_schema(const Schema& schema, const Declaration& declaration) {
  if (declaration.kind == DeclarationKind::Object) return object_schema(schema, declaration);
  if (declaration.kind == DeclarationKind::Alias) return type_schema(declaration.type.value());
  if (declaration.value) return map({{"const", parse_value(*declaration.value)}});
  Node keys = list();
  for (const EnumValue& value : declaration.values) keys.items.push_back(text(value.key));
  return map({{"enum", keys}});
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
  Node definitions = map();
  for (const Declaration& declaration : request.schema.declarations) {
    if (!reached.contains(declaration.name)) continue;
    Node definition = declaration_schema(request.schema, declaration);
    definition.add("description", text(declaration.doc));
    std::rotate(definition.items.begin(), definition.items.end() - 1, definition.items.end());
    definitions.add(declaration.name, std::move(definition));
  }
  // The root is spelled out, so that a script finds `properties` and `required` at the top.
  Node document = map({{"$schema", text("https://json-schema.org/draft/2020-12/schema")},
                       {"$comment", text(std::string(kBanner))},
                       {"title", text(root.name)}});
  const Node& top = *definitions.find(root.name);
  document.items.insert(document.items.end(), top.items.begin(), top.items.end());
  if (value::print_json(definitions).find("\"#/$defs/" + root.name + "\"") == std::string::npos) {
    std::erase_if(definitions.items, [&](const Node& definition) { return definition.key == root.name; });
  }
  document.add("$defs", std::move(definitions));
  return value::print_json(document);
}

}  // namespace mlpk::schema
