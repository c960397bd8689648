#include "formats/schema/tool/query.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/value/json.h"

namespace mlpk::schema {
namespace {

// Rust's core::ffi has no c_int or c_char before 1.64. int is 32 bits on every target that we build for.
constexpr auto kScalars = std::to_array<Scalar>({
    {"void", 0, false, "None", "core::ffi::c_void"},
    {"char", 1, false, "ctypes.c_char", "u8"},
    {"CString", -1, false, "ctypes.c_char_p", "*const u8"},
    {"int", 4, true, "ctypes.c_int", "i32"},
    {"int8_t", 1, true, "ctypes.c_int8", "i8"},
    {"int16_t", 2, true, "ctypes.c_int16", "i16"},
    {"int32_t", 4, true, "ctypes.c_int32", "i32"},
    {"int64_t", 8, true, "ctypes.c_int64", "i64"},
    {"uint8_t", 1, true, "ctypes.c_uint8", "u8"},
    {"uint16_t", 2, true, "ctypes.c_uint16", "u16"},
    {"uint32_t", 4, true, "ctypes.c_uint32", "u32"},
    {"uint64_t", 8, true, "ctypes.c_uint64", "u64"},
    {"size_t", -1, true, "ctypes.c_size_t", "usize"},
    {"float", 4, false, "ctypes.c_float", "f32"},
    {"double", 8, false, "ctypes.c_double", "f64"},
});

const Declaration& get(const Schema& schema, std::string_view name) {
  const Declaration* found = find(schema, name);
  if (found == nullptr) fail("the IR refers to {}, which it does not declare", quote(name));
  return *found;
}

void add_references(const Type& type, std::vector<std::string>& names) {
  if (type.alias) names.push_back(*type.alias);
  if (type.kind == TypeKind::Named) names.push_back(type.name.value());
  for (const Type& argument : type.arguments) add_references(argument, names);
}

}  // namespace

std::span<const Scalar> all_scalars() { return kScalars; }

const Scalar* find_scalar(std::string_view name) {
  const auto* found = std::ranges::find(kScalars, name, &Scalar::name);
  return found == kScalars.end() ? nullptr : found;
}

const Declaration* find(const Schema& schema, std::string_view name) {
  return find_named(schema.declarations, name);
}

const Declaration& declaration_of(const Schema& schema, const Type& named) {
  return get(schema, named.name.value());
}

const Module& module_of(const Schema& schema, const Declaration& declaration) {
  if (const Module* module = find_named(schema.modules, declaration.module)) return *module;
  fail("the IR has no module {}", quote(declaration.module));
}

Declarations lineage(const Schema& schema, const Declaration& object) {
  Declarations line = {&object};
  while (line.back()->hierarchy && line.back()->hierarchy->parent) {
    if (line.size() > schema.declarations.size()) fail("in the IR, {} extends itself", quote(object.name));
    line.push_back(&get(schema, *line.back()->hierarchy->parent));
  }
  return line;
}

bool is_a(const Schema& schema, const Declaration& object, const Declaration& base) {
  return contains(lineage(schema, object), &base);
}

Declarations concrete_types(const Schema& schema, const Declaration& base) {
  Declarations types;
  for (const Declaration& other : schema.declarations) {
    if (other.hierarchy && !other.hierarchy->abstract && is_a(schema, other, base)) types.push_back(&other);
  }
  return types;
}

std::vector<Field> all_fields(const Schema& schema, const Declaration& declaration) {
  std::vector<Field> fields;
  for (const Declaration* level : lineage(schema, declaration))
    fields.insert(fields.begin(), level->fields.begin(), level->fields.end());
  return fields;
}

bool is_tagged(const Declaration& declaration) { return declaration.hierarchy && declaration.hierarchy->tag; }

bool belongs_to_c(const Schema& schema, const Declaration& declaration) {
  if (declaration.kind == DeclarationKind::Enum || declaration.kind == DeclarationKind::Object) return false;
  if (declaration.kind != DeclarationKind::Constant && declaration.kind != DeclarationKind::Alias)
    return true;
  switch (const Type& type = declaration.type.value(); type.kind) {
    case TypeKind::Scalar:
    case TypeKind::Ptr:
    case TypeKind::Const:
    case TypeKind::Fixed: return true;
    case TypeKind::Named: return belongs_to_c(schema, declaration_of(schema, type));
    default: return false;
  }
}

bool is_void(const Type& type) { return type.kind == TypeKind::Scalar && type.name == "void"; }

const Type& without_const(const Type& type) {
  return type.kind == TypeKind::Const ? type.arguments.at(0) : type;
}

std::string spell(const Type& type) {
  if (type.name) return *type.name;
  std::string text(value::key_of(type.kind));
  text[0] = static_cast<char>(text[0] - 'a' + 'A');
  if (type.arguments.empty()) return text;
  return fmt::format("{}[{}{}]", text, joined(type.arguments, ", ", spell),
                     type.length ? fmt::format(", {}", *type.length) : "");
}

std::vector<std::string> references(const Declaration& declaration) {
  std::vector<std::string> names;
  if (declaration.hierarchy && declaration.hierarchy->parent) names.push_back(*declaration.hierarchy->parent);
  if (declaration.type) add_references(*declaration.type, names);
  for (const Field& field : declaration.fields) add_references(field.type, names);
  return names;
}

value::Node::Kind node_kind(const Schema& schema, const Type& type) {
  switch (type.kind) {
    case TypeKind::Bool: return value::Node::Kind::Bool;
    case TypeKind::Int: return value::Node::Kind::Int;
    case TypeKind::Float: return value::Node::Kind::Float;
    case TypeKind::String: return value::Node::Kind::String;
    case TypeKind::Array: return value::Node::Kind::Array;
    case TypeKind::Map: return value::Node::Kind::Object;
    case TypeKind::Named:
      if (declaration_of(schema, type).kind == DeclarationKind::Enum) return value::Node::Kind::String;
      return declaration_of(schema, type).kind == DeclarationKind::Object ? value::Node::Kind::Object
                                                                          : value::Node::Kind::Null;
    default: return value::Node::Kind::Null;
  }
}

const Type& alternative_for(const Schema& schema, const Type& choice, value::Node::Kind kind) {
  for (const Type& alternative : choice.arguments) {
    if (node_kind(schema, alternative) == kind) return alternative;
  }
  fail("{} cannot be {}", spell(choice), describe(kind));
}

const EnumValue& value_with_key(const Declaration& enumeration, std::string_view key) {
  for (const EnumValue& value : enumeration.values) {
    if (value.key == key) return value;
  }
  fail("{} has no value {}", enumeration.name, quote(key));
}

value::Node parse_value(const std::string& json) { return value::parse_json(json, "a value in the IR"); }

}  // namespace mlpk::schema
