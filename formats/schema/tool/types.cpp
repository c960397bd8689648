#include "formats/schema/tool/types.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/value/json.h"

namespace mlpk::schema {
namespace {

using value::Cursor;
using value::Node;

struct BuiltIn {
  std::string_view name;
  TypeKind kind;
  size_t least;  // type arguments
  size_t most;
  std::string_view example;
};

constexpr auto kBuiltIns = std::to_array<BuiltIn>({
    {"Bool", TypeKind::Bool, 0, 0, "Bool"},
    {"Int", TypeKind::Int, 0, 0, "Int"},
    {"Float", TypeKind::Float, 0, 0, "Float"},
    {"String", TypeKind::String, 0, 0, "String"},
    {"Array", TypeKind::Array, 1, 1, "Array[Int]"},
    {"Map", TypeKind::Map, 2, 2, "Map[String, Int]"},
    {"Optional", TypeKind::Optional, 1, 1, "Optional[Int]"},
    {"Union", TypeKind::Union, 2, 6, "Union[Int, String]"},
    {"Ptr", TypeKind::Ptr, 1, 1, "Ptr[void]"},
    {"Const", TypeKind::Const, 1, 1, "Ptr[Const[char]]"},
    {"Fixed", TypeKind::Fixed, 1, 1, "Fixed[uint8_t, 16]"},
});

// Each level of a type is two levels of the IR's JSON, which has to stay readable.
constexpr int kMaxNesting = (value::kMaxDepth - 8) / 2;
constexpr int64_t kMaxLength = 1 << 20;

// An alias of aliases may double a type at each level.
constexpr int kMaxParts = 256;

const BuiltIn* find_built_in(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltIns, name, &BuiltIn::name);
  return found == kBuiltIns.end() ? nullptr : found;
}

class Parser {
 public:
  Parser(const Cursor& at, const Scope& scope)
      : at_(at), scope_(scope), rest_(at.expect(Node::Kind::String).text) {}

  Type parse() {
    Type result = type(0);
    if (!rest_.empty()) expected("nothing more");
    return result;
  }

 private:
  void count_part(int depth) {
    if (depth > kMaxNesting) at_.fail(fmt::format("the type nests deeper than {} levels", kMaxNesting));
    if (++parts_ > kMaxParts)
      at_.fail(fmt::format("the type has more than {} parts, with those of its aliases", kMaxParts));
  }

  void count_arguments(const Type& aliased, int depth) {
    for (const Type& argument : aliased.arguments) {
      count_part(depth + 1);
      count_arguments(argument, depth + 1);
    }
  }

  Type type(int depth) {
    count_part(depth);
    const std::string name = word();
    if (const BuiltIn* built_in = find_built_in(name)) return applied(*built_in, depth);
    if (find_scalar(name) != nullptr) return {.kind = TypeKind::Scalar, .name = name};
    const Declaration* declared = find(scope_.schema, name);
    if (declared == nullptr) fail_undeclared(at_, scope_, name);
    if (declared->kind == DeclarationKind::Constant || declared->kind == DeclarationKind::Function) {
      at_.fail(fmt::format("{} is a {}, not a type", quote(name), value::key_of(declared->kind)));
    }
    if (declared->kind != DeclarationKind::Alias) return {.kind = TypeKind::Named, .name = name};
    if (!declared->type) at_.fail(fmt::format("the alias {} does not stand for a type", quote(name)));
    count_arguments(*declared->type, depth);
    Type aliased = *declared->type;
    aliased.alias = name;
    return aliased;
  }

  Type applied(const BuiltIn& built_in, int depth) {
    Type result{.kind = built_in.kind};
    if (take('[')) {
      result.arguments.push_back(type(depth + 1));
      while (!result.length && take(',')) {
        if (result.kind == TypeKind::Fixed) {
          result.length = length();
        } else {
          result.arguments.push_back(type(depth + 1));
        }
      }
      if (!take(']')) expected("\"]\"");
    }
    const size_t count = result.arguments.size();
    if (count < built_in.least || count > built_in.most ||
        (result.kind == TypeKind::Fixed && !result.length)) {
      at_.fail(
          fmt::format("{} has the wrong arguments\n  write it like {}", built_in.name, built_in.example));
    }
    return result;
  }

  int64_t length() {
    const std::string digits = word();
    const int64_t number = parse_all<int64_t>(digits).value_or(0);
    if (number < 1 || number > kMaxLength) {
      at_.fail(fmt::format("expected a length from 1 to {}, found {}", kMaxLength, quote(digits)));
    }
    return number;
  }

  std::string word() {
    std::string text;
    while (!rest_.empty() && (std::isalnum(static_cast<unsigned char>(rest_[0])) != 0 || rest_[0] == '_')) {
      text += rest_[0];
      rest_.remove_prefix(1);
    }
    if (text.empty()) expected("a name");
    return text;
  }

  bool take(char punctuation) {
    if (!rest_.starts_with(punctuation)) return false;
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' ', 1), rest_.size()));
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    at_.fail(fmt::format("in the type {}, expected {} at {}", quote(at_->text), what,
                         rest_.empty() ? "the end" : quote(rest_)));
  }

  const Cursor& at_;
  const Scope& scope_;
  std::string_view rest_;
  int parts_ = 0;
};

bool is_current(const Schema& schema, const Type& type) {
  return type.kind == TypeKind::Named && type.name == schema.declarations.back().name;
}

void check_document_type(const Cursor& at, const Schema& schema, const Type& type, bool in_array) {
  const bool is_choice = type.kind == TypeKind::Optional || type.kind == TypeKind::Union;
  if (!is_choice && node_kind(schema, type) == Node::Kind::Null) {
    at.fail(
        fmt::format("{} is a C type, which a document cannot hold\n  use Bool, Int, Float, String, Array, "
                    "Map, Optional, Union, an enum or an object",
                    spell(type)));
  }
  if (is_current(schema, type) && !in_array) {
    at.fail(fmt::format("{0} would contain itself\n  use Array[{0}]", spell(type)));
  }
  if (type.kind == TypeKind::Map && type.arguments[0].kind != TypeKind::String) {
    at.fail(fmt::format("the keys of a Map are String, not {}", spell(type.arguments[0])));
  }
  if (type.kind == TypeKind::Optional && type.arguments[0].kind == TypeKind::Optional) {
    at.fail("a document cannot tell the two levels of Optional[Optional[...]] apart");
  }
  std::set<Node::Kind> kinds = {Node::Kind::Null};
  for (const Type& argument : type.arguments) {
    check_document_type(at, schema, argument, type.kind == TypeKind::Array);
    if (type.kind == TypeKind::Union && !kinds.insert(node_kind(schema, argument)).second) {
      at.fail(fmt::format("a document cannot tell {} from the other alternatives of {}", spell(argument),
                          spell(type)));
    }
  }
}

// A type that has a size: that of a field, a parameter or an element.
void check_c_type(const Cursor& at, const Schema& schema, const Type& type) {
  if (type.kind == TypeKind::Const)
    at.fail("Const goes directly inside Ptr\n  write it like Ptr[Const[char]]");
  if (type.kind == TypeKind::Fixed) {
    if (type.arguments[0].kind == TypeKind::Fixed)
      at.fail("Fixed arrays do not nest\n  use one longer array");
    return check_c_type(at, schema, type.arguments[0]);
  }
  const Type& inner = type.kind == TypeKind::Ptr ? without_const(type.arguments[0]) : type;
  const Declaration* named = inner.kind == TypeKind::Named ? &declaration_of(schema, inner) : nullptr;
  if (is_current(schema, inner) && named->kind != DeclarationKind::Struct) {
    at.fail(fmt::format("{} cannot refer to itself", spell(inner)));
  }
  const bool has_no_size = is_void(inner) || is_current(schema, inner) ||
                           (named != nullptr && named->kind == DeclarationKind::Handle);
  if (type.kind == TypeKind::Ptr) {
    if (inner.kind == TypeKind::Fixed)
      at.fail("a pointer to an array is written as a pointer to its element");
    if (!has_no_size) check_c_type(at, schema, inner);
  } else if (has_no_size) {
    at.fail(fmt::format("{0} has no size here\n  use Ptr[{0}]", spell(type)));
  } else if (named == nullptr ? type.kind != TypeKind::Scalar : named->kind == DeclarationKind::Object) {
    at.fail(fmt::format("{} has no fixed layout\n  use a C type such as int64_t, CString or a struct",
                        spell(type)));
  }
}

Node checked_value(const Cursor& at, const Schema& schema, const Type& type);

Node checked_named(const Cursor& at, const Schema& schema, const Declaration& declared) {
  if (declared.kind == DeclarationKind::Enum) {
    const std::string& key = at.expect(Node::Kind::String).text;
    const auto keys = mapped<std::string_view>(declared.values, &EnumValue::key);
    if (!contains(keys, key)) at.fail_unknown("value", key, keys);
    return {.kind = Node::Kind::String, .text = key};
  }
  if (!at.expect(Node::Kind::Object).items.empty() || is_tagged(declared) ||
      std::ranges::any_of(all_fields(schema, declared), &Field::required)) {
    at.fail("the only default of an object is {}, and only if it has no tag and no required field");
  }
  return {.kind = Node::Kind::Object};
}

Node checked_value(const Cursor& at, const Schema& schema, const Type& type) {
  switch (type.kind) {
    case TypeKind::Named: return checked_named(at, schema, declaration_of(schema, type));
    case TypeKind::Optional:
      return at->kind == Node::Kind::Null ? Node{} : checked_value(at, schema, type.arguments[0]);
    case TypeKind::Union:
      for (const Type& alternative : type.arguments) {
        if (node_kind(schema, alternative) == at->kind) return checked_value(at, schema, alternative);
      }
      at.fail_expecting(spell(type));
    case TypeKind::Scalar: check_fits(at, at.expect(Node::Kind::Int).integer, type); return *at;
    case TypeKind::Int:
      if (const Declaration* constant = find(schema, at->text); constant != nullptr && constant->value) {
        const Node named = parse_value(*constant->value);
        if (named.kind == Node::Kind::Int) return named;
      }
      break;
    default: break;
  }
  Node node = at.expect(node_kind(schema, type));
  if (type.kind == TypeKind::Float && node.kind == Node::Kind::Int)
    node.real = static_cast<double>(node.integer);
  node.kind = node_kind(schema, type);
  for (size_t i = 0; i < node.items.size(); ++i) {
    node.items[i] = checked_value(at.child(at->items[i]), schema, type.arguments.back());
    node.items[i].key = at->items[i].key;
  }
  return node;
}

}  // namespace

Type read_type(const Cursor& at, const Scope& scope, Place place) {
  Type type = Parser(at, scope).parse();
  if (place == Place::Alias) {
    const bool is_c = belongs_to_c(scope.schema, {.kind = DeclarationKind::Alias, .type = type});
    place = is_c ? Place::StructField : Place::ObjectField;
  }
  if (place == Place::ObjectField) {
    check_document_type(at, scope.schema, type, false);
  } else if (place != Place::Result || !is_void(type)) {
    check_c_type(at, scope.schema, type);
    if (place != Place::StructField && type.kind == TypeKind::Fixed) {
      at.fail(fmt::format("C does not pass arrays\n  use Ptr[{}]", spell(type.arguments[0])));
    }
  }
  return type;
}

std::string read_value(const Cursor& at, const Schema& schema, const Type& type) {
  return value::print_json(checked_value(at, schema, type), value::JsonStyle::Compact);
}

void check_fits(const Cursor& at, int64_t number, const Type& integer) {
  const Scalar* scalar = integer.kind == TypeKind::Scalar ? find_scalar(*integer.name) : nullptr;
  if (scalar == nullptr || !scalar->is_integer) {
    at.fail(fmt::format("{} is not one of C's integer types", spell(integer)));
  }
  const bool is_signed = scalar->name.starts_with("int");
  const int bits = 8 * (scalar->bytes < 0 ? 4 : scalar->bytes) - (is_signed ? 1 : 0);
  const int64_t magnitude = number < 0 ? ~number : number;
  if ((number < 0 && !is_signed) || (bits < 63 && (magnitude >> bits) != 0)) {
    at.fail(fmt::format("{} does not fit in {}", number, scalar->name));
  }
}

void fail_undeclared(const Cursor& at, const Scope& scope, const std::string& name) {
  std::vector<std::string> names = scope.all_names;
  if (contains(names, name)) {
    at.fail(fmt::format("{} is declared later\n  move it above this declaration", quote(name)));
  }
  for (const BuiltIn& built_in : kBuiltIns) names.emplace_back(built_in.name);
  for (const Scalar& scalar : all_scalars()) names.emplace_back(scalar.name);
  at.fail(fmt::format("unknown type {}{}", quote(name), did_you_mean(name, names)));
}

bool is_built_in(std::string_view name) {
  return find_built_in(name) != nullptr || find_scalar(name) != nullptr;
}

}  // namespace mlpk::schema
