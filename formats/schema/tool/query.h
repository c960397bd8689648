// Questions about the IR that the front end, the back ends and the compatibility check share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/schema/tool/generated/ir.h"

namespace mlpk::schema {

using Declarations = std::vector<const Declaration*>;

// A scalar type of C, and what other languages call it.
struct Scalar {
  std::string_view name;
  int bytes;  // 0 for void; -1 for the width of a pointer
  bool is_integer;
  std::string_view python;
  std::string_view rust;
};

std::span<const Scalar> all_scalars();
const Scalar* find_scalar(std::string_view name);

const Declaration* find(const Schema& schema, std::string_view name);
const Declaration& declaration_of(const Schema& schema, const Type& named);
const Module& module_of(const Schema& schema, const Declaration& declaration);

// An object, its parent, and so on up to the root.
Declarations lineage(const Schema& schema, const Declaration& object);

// Whether `object` is `base` or one of its descendants.
bool is_a(const Schema& schema, const Declaration& object, const Declaration& base);

// The objects that a document may hold where `base` is asked for, in the order of their declaration.
Declarations concrete_types(const Schema& schema, const Declaration& base);

// Inherited fields first.
std::vector<Field> all_fields(const Schema& schema, const Declaration& declaration);

// Whether documents say which type of the hierarchy an object has.
bool is_tagged(const Declaration& declaration);

// Whether it is a struct, handle, callback or function, or a constant or alias of a C type.
bool belongs_to_c(const Schema& schema, const Declaration& declaration);

bool is_void(const Type& type);
const Type& without_const(const Type& type);

// As the schema writes it, with aliases replaced: "Map[String, Array[Port]]".
std::string spell(const Type& type);

// The names of the declarations and aliases that it mentions, its parent among them.
std::vector<std::string> references(const Declaration& declaration);

// The kind of node that stands for the type in a document; Null where there is no single one.
value::Node::Kind node_kind(const Schema& schema, const Type& type);

// These fail where there is none.
const Type& alternative_for(const Schema& schema, const Type& choice, value::Node::Kind kind);
const EnumValue& value_with_key(const Declaration& enumeration, std::string_view key);

// A constant's or a field's value, which the IR holds as JSON.
value::Node parse_value(const std::string& json);

}  // namespace mlpk::schema
