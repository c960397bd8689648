#include "formats/schema/tool/front_end.h"

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/suggest.h"
#include "formats/schema/tool/derive.h"
#include "formats/schema/tool/text.h"
#include "formats/schema/tool/types.h"
#include "formats/value/convert.h"
#include "formats/value/yaml.h"

namespace mlpk::schema {
namespace {

using value::Cursor;
using value::Node;
using Keys = std::vector<std::string_view>;

// Declarations are found by searching, once for each of an object's ancestors.
constexpr size_t kMaxDeclarations = 1024;
constexpr size_t kMaxAncestors = 32;

template <class T>
T get(const Cursor& at, std::string_view key, T fallback = {}) {
  if (at->find(key) != nullptr) value::read(at.member(key), fallback);
  return fallback;
}

std::string read_doc(const Cursor& at, std::string_view owner) {
  std::string doc = joined(split_words(get<std::optional<std::string>>(at, "doc").value_or("")), " ");
  if (doc.empty()) at.fail(fmt::format("{} has no doc string\n  add \"doc: ...\" to it", quote(owner)));
  return doc;
}

const std::string& checked_name(const Cursor& at, const std::string& name) {
  if (!is_identifier(name)) {
    at.fail(
        fmt::format("{} is not a valid name\n  start with a letter, go on with letters, digits and "
                    "underscores, and do not end in an underscore",
                    quote(name)));
  }
  return name;
}

// Keys go into string literals of several languages as they are.
std::string read_key(const Cursor& at, const std::string& name) {
  std::string key = get(at, "key", snake_case(name));
  if (!is_identifier(replace_all(replace_all(key, "-", "_"), ".", "_"))) {
    at.fail(fmt::format("{} is not a valid key\n  use letters, digits, \"_\", \"-\" and \".\"", quote(key)));
  }
  return key;
}

// Reads one declaration into the last entry of the schema.
class DeclarationReader {
 public:
  DeclarationReader(const Cursor& at, Schema& schema, const std::vector<std::string>& all_names)
      : at_(at), schema_(schema), scope_{schema, all_names}, self_(schema.declarations.back()) {}

  void read() {
    switch (self_.kind) {
      case DeclarationKind::Constant: read_constant(); break;
      case DeclarationKind::Alias:
        read_common({"type"});
        self_.type = read_type(at_.member("type"), scope_, Place::Alias);
        break;
      case DeclarationKind::Enum: read_enum(); break;
      case DeclarationKind::Object: read_object(); break;
      case DeclarationKind::Struct: read_struct(); break;
      case DeclarationKind::Handle: read_common({}); break;
      case DeclarationKind::Callback:
      case DeclarationKind::Function: read_signature(); break;
    }
    for (const std::string& name : references(self_)) {
      if (!self_.unstable && find(schema_, name)->unstable) {
        at_.fail(fmt::format("{} is stable but uses {}, which is unstable", quote(self_.name), quote(name)));
      }
    }
  }

 private:
  void read_common(Keys keys) {
    keys.insert(keys.begin(), {value::key_of(self_.kind), "doc", "unstable"});
    at_.check_members(keys);
    self_.doc = read_doc(at_, self_.name);
    self_.unstable = get(at_, "unstable", self_.unstable);
    self_.grows = get<bool>(at_, "grows");
  }

  void read_constant() {
    read_common({"type", "value", "grows"});
    const Cursor type = at_.member("type");
    self_.type = read_type(type, scope_, Place::Alias);
    if (self_.type->kind == TypeKind::Named || !self_.type->arguments.empty()) {
      type.fail("a constant is a Bool, an Int, a Float, a String or a C integer");
    }
    self_.value = read_value(at_.member("value"), schema_, *self_.type);
  }

  void read_enum() {
    read_common({"base", "values"});
    const Type c_int{.kind = TypeKind::Scalar, .name = "int"};
    self_.type =
        at_->find("base") != nullptr ? read_type(at_.member("base"), scope_, Place::StructField) : c_int;
    const Cursor values = non_empty("values");
    for (const Node& node : values->items) {
      const Cursor at = values.child(node);
      at.check_members(Keys{"number", "key", "doc"});
      EnumValue value{.name = checked_name(at, node.key), .key = read_key(at, node.key)};
      value::read(at.member("number"), value.number);
      value.doc = read_doc(at, node.key);
      check_fits(at, value.number, *self_.type);
      check_fits(at, value.number, c_int);  // C's enumerators are ints, whatever holds them
      for (const EnumValue& other : self_.values) {
        if (other.number == value.number || other.key == value.key) {
          at.fail(fmt::format("{} has the same {} as {}", quote(value.name),
                              other.key == value.key ? "key" : "number", quote(other.name)));
        }
      }
      self_.values.push_back(std::move(value));
    }
  }

  void read_object() {
    read_common({"extends", "tag", "key", "abstract", "custom", "fields"});
    self_.custom = get<std::vector<Method>>(at_, "custom");
    self_.hierarchy = read_hierarchy();
    for (const Declaration& other : schema_.declarations) {
      if (&other != &self_ && is_tagged(other) && other.hierarchy->key == self_.hierarchy->key &&
          is_a(schema_, other, *lineage(schema_, self_).back())) {
        at_.fail(fmt::format("{} has the same key as {}", quote(self_.name), quote(other.name)));
      }
    }
    if (at_->find("fields") == nullptr) return;
    const Cursor fields = non_empty("fields");
    for (const Node& node : fields->items) self_.fields.push_back(read_object_field(fields.child(node)));
  }

  Hierarchy read_hierarchy() const {
    Hierarchy place{.parent = get<std::optional<std::string>>(at_, "extends"),
                    .tag = get<std::optional<std::string>>(at_, "tag"),
                    .key = read_key(at_, self_.name),
                    .abstract = get<bool>(at_, "abstract")};
    if (place.tag) checked_name(at_.member("tag"), *place.tag);
    if (place.parent) {
      const Cursor at = at_.member("extends");
      const Declaration* parent = find(schema_, *place.parent);
      if (parent == nullptr) fail_undeclared(at, scope_, *place.parent);
      if (parent == &self_ || !parent->hierarchy || parent->module != self_.module) {
        at.fail(fmt::format("{} is not another object of this module", quote(*place.parent)));
      }
      if (lineage(schema_, *parent).size() > kMaxAncestors)
        at.fail(fmt::format("an object may have {} ancestors", kMaxAncestors));
      if (place.tag) at_.member("tag").fail("only the root of a hierarchy names the tag");
      place.tag = parent->hierarchy->tag;
    }
    if (place.abstract && !place.tag) {
      at_.member("abstract")
          .fail("an abstract object needs a tag\n  add \"tag: kind\" to the hierarchy's root");
    }
    return place;
  }

  Field read_object_field(const Cursor& at) const {
    at.check_members(Keys{"type", "doc", "default", "initial"});
    Field field = read_field(at, Place::ObjectField);
    if (field.name == self_.hierarchy->tag)
      at.fail(fmt::format("{} is the hierarchy's tag", quote(field.name)));
    if (contains(all_fields(schema_, self_), field.name, &Field::name))
      at.fail(fmt::format("{} is already inherited", quote(field.name)));
    const bool has_default = at->find("default") != nullptr;
    const bool is_optional = field.type.kind == TypeKind::Optional;
    field.required = !has_default && !is_optional;
    for (const std::string_view key : {"default", "initial"}) {
      if (at->find(key) == nullptr) continue;
      if (is_optional || field.initial) at.member(key).fail("choose one of Optional, default and initial");
      field.initial = read_value(at.member(key), schema_, field.type);
    }
    return field;
  }

  void read_struct() {
    read_common({"fields", "grows"});
    const Cursor fields = non_empty("fields");
    for (const Node& node : fields->items) {
      const Cursor at = fields.child(node);
      at.check_members(Keys{"type", "doc"});
      self_.fields.push_back(read_field(at, Place::StructField));
    }
  }

  void read_signature() {
    read_common({"parameters", "returns"});
    self_.type = at_->find("returns") != nullptr ? read_type(at_.member("returns"), scope_, Place::Result)
                                                 : Type{.kind = TypeKind::Scalar, .name = "void"};
    if (at_->find("parameters") == nullptr) return;
    const Cursor parameters = non_empty("parameters");
    for (const Node& node : parameters->items) {
      const Cursor at = parameters.child(node);
      self_.fields.push_back(
          {.name = checked_name(at, node.key), .type = read_type(at, scope_, Place::Parameter)});
    }
  }

  Field read_field(const Cursor& at, Place place) const {
    return {.name = checked_name(at, at->key),
            .doc = read_doc(at, self_.name + "." + at->key),
            .type = read_type(at.member("type"), scope_, place)};
  }

  Cursor non_empty(std::string_view key) const {
    const Cursor at = at_.member(key);
    if (at.expect(Node::Kind::Object).items.empty()) at.fail(fmt::format("{} is empty", quote(key)));
    return at;
  }

  const Cursor& at_;
  Schema& schema_;
  Scope scope_;
  Declaration& self_;
};

// A declaration's first member gives its kind and its name: "object: Port".
Declaration read_heading(const Cursor& at, const Schema& schema) {
  if (at.expect(Node::Kind::Object).items.empty()) at.fail("a declaration starts like \"object: Name\"");
  const Cursor heading = at.child(at->items.front());
  const std::optional<DeclarationKind> kind = value::from_key<DeclarationKind>(heading->key);
  if (!kind) {
    Keys kinds;
    for (const auto& entry : enum_keys(DeclarationKind{})) kinds.push_back(entry.second);
    heading.fail_unknown("kind of declaration", heading->key, kinds);
  }
  const std::string& name = checked_name(heading, heading.expect(Node::Kind::String).text);
  if (is_built_in(name)) heading.fail(fmt::format("{} is a built-in type", quote(name)));
  if (const Declaration* other = find(schema, name)) {
    heading.fail(fmt::format("{} is already declared, in the module {}", quote(name), other->module));
  }
  return {.kind = *kind, .name = name, .module = schema.modules.back().name};
}

Module read_module_heading(const Cursor& at) {
  at.check_members(Keys{"doc", "namespace", "export", "unstable", "declarations"});
  Module module{.name = path_stem(at.source())};
  module.doc = read_doc(at, checked_name(at, module.name));
  module.cpp_namespace = get(at, "namespace", module.cpp_namespace);
  module.export_macro = get(at, "export", module.export_macro);
  return module;
}

std::vector<std::string> declared_names(const std::vector<Node>& modules) {
  std::vector<std::string> names;
  for (const Node& module : modules) {
    const Node* declarations = module.find("declarations");
    if (declarations == nullptr) continue;
    for (const Node& declaration : declarations->items) {
      names.push_back(declaration.items.empty() ? "" : declaration.items.front().text);
    }
  }
  if (names.size() > kMaxDeclarations)
    fail("the schema has {} declarations, and may have {}", names.size(), kMaxDeclarations);
  return names;
}

}  // namespace

Schema read_modules(const std::vector<std::string>& paths) {
  std::vector<Node> documents;
  for (const std::string& path : paths) documents.push_back(value::parse_yaml(map_file(path).text(), path));
  const std::vector<std::string> all_names = declared_names(documents);

  Schema schema;
  std::vector<std::string> errors;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Cursor module(documents[i], paths[i], value::Unknown::Refuse);
    schema.modules.push_back(read_module_heading(module));
    const bool unstable = get<bool>(module, "unstable");
    const Cursor declarations = module.member("declarations");
    for (const Node& node : declarations.expect(Node::Kind::Array).items) {
      const Cursor at = declarations.child(node);
      // A declaration with a mistake stays in the schema, so that its users are not blamed as well.
      try {
        schema.declarations.push_back(read_heading(at, schema));
        schema.declarations.back().unstable = unstable;
        DeclarationReader(at, schema, all_names).read();
      } catch (const Error& error) {
        errors.emplace_back(error.what());
      }
    }
  }
  if (!errors.empty()) throw Error(joined(errors, "\nerror: "));
  derive(schema);
  return schema;
}

}  // namespace mlpk::schema
