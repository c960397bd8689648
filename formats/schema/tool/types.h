// The front end's reading of types and of values of those types.
#pragma once

#include <string>

#include "formats/schema/tool/query.h"

namespace mlpk::schema {

// Where a type stands, which decides what it may be.
enum class Place : uint8_t { ObjectField, StructField, Parameter, Result, Alias };

// What a type may name: what `schema` holds so far, whose last declaration is the one being read.
struct Scope {
  const Schema& schema;
  const std::vector<std::string>& all_names;  // with those that are declared later
};

// Reads a type such as "Map[String, Array[Tensor]]". Fails at `at` if it is malformed or out of place.
Type read_type(const value::Cursor& at, const Scope& scope, Place place);

// Checks a default or a constant against its type, and gives it as JSON. An Int may name a constant.
std::string read_value(const value::Cursor& at, const Schema& schema, const Type& type);

// Fails at `at` unless the number is in the range of the C integer type, with pointers of either width.
void check_fits(const value::Cursor& at, int64_t number, const Type& integer);

// Fails at `at` for a name that `scope` does not hold, saying what to do.
[[noreturn]] void fail_undeclared(const value::Cursor& at, const Scope& scope, const std::string& name);

// Whether the language itself has a type of this name.
bool is_built_in(std::string_view name);

}  // namespace mlpk::schema
