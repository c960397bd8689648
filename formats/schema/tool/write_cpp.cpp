// The C++ back ends: aggregates in a header, and their methods in a source file. formats/value/value.h says
// what each type offers. A module's header is expected beside those of the modules that it uses.
#include <set>

#include "formats/base/error.h"
#include "formats/schema/tool/backend.h"
#include "formats/schema/tool/text.h"
#include "formats/value/json.h"

namespace mlpk::schema {
namespace {

using value::Node;

struct MethodText {
  Method method;
  std::string_view signature;  // {0} is the type
  std::string_view body;
};

constexpr auto kMethods = std::to_array<MethodText>({
    {Method::Equal, "bool operator==(const {0}& a, const {0}& b)", ""},
    {Method::Write, "value::Node to_node(const {0}& object)", "return value::write_fields(object);"},
    {Method::Read, "void from_node(const value::Cursor& at, {0}& object)", "value::read_fields(at, object);"},
});

// A backslash at the end of a line would continue the comment onto the code.
std::string line_comment(const std::string& doc, std::string_view prefix) {
  return replace_all(wrap(doc, prefix), "\\\n", "\\.\n");
}

class Writer {
 public:
  explicit Writer(const Request& request)
      : request_(request),
        schema_(request.schema),
        namespace_(module_of(schema_, *request.declarations.front()).cpp_namespace) {
    for (const Declaration* declaration : request.declarations) {
      if (module_of(schema_, *declaration).cpp_namespace != namespace_) {
        fail("{} is outside the namespace {}\n  write it to a file of its own", declaration->name,
             namespace_);
      }
    }
  }

  std::string header() {
    std::string body;
    for (const Declaration* declaration : request_.declarations) {
      body += line_comment(declaration->doc, "// ") + definition(*declaration) + "\n";
    }
    std::string includes;
    for (const std::string& name : standard_headers_) includes += fmt::format("#include <{}>\n", name);
    if (!own_headers_.empty()) includes += "\n";
    for (const std::string& name : own_headers_) includes += fmt::format("#include \"{}\"\n", name);
    return finish("#pragma once\n\n" + includes, body);
  }

  std::string source() const {
    std::string body;
    for (const Declaration* declaration : request_.declarations) {
      if (declaration->kind == DeclarationKind::Object) body += methods(*declaration) + "\n";
    }
    return finish(fmt::format("#include \"{}.h\"\n\n#include \"formats/value/convert.h\"\n",
                              request_.path.substr(0, request_.path.rfind('.'))),
                  body);
  }

 private:
  std::string finish(const std::string& head, const std::string& body) const {
    if (!request_.whole_file) return fmt::format("// clang-format off\n\n{}// clang-format on\n", body);
    const bool sees_value =
        namespace_ == "mlpk" || namespace_.starts_with("mlpk::") || body.find("value::") == std::string::npos;
    return fmt::format("// {0}\n// clang-format off\n{1}\nnamespace {2} {{\n\n{3}{4}}}  // namespace {2}\n",
                       kBanner, head, namespace_, sees_value ? "" : "namespace value = ::mlpk::value;\n\n",
                       body);
  }

  // A declaration's name as this file can use it.
  std::string refer(const Declaration& declaration) {
    const Module& module = module_of(schema_, declaration);
    if (!request_.has(declaration)) {
      own_headers_.insert(request_.headers.contains(module.name)
                              ? request_.headers.at(module.name)
                              : request_.path.substr(0, request_.path.rfind('/') + 1) + module.name + ".h");
    }
    const bool visible = (namespace_ + "::").starts_with(module.cpp_namespace + "::");
    return visible ? declaration.name : fmt::format("::{}::{}", module.cpp_namespace, declaration.name);
  }

  std::string standard(const std::string& name, const Type& type) {
    standard_headers_.insert(name);
    const std::string arguments =
        joined(type.arguments, ", ", [&](const Type& one) { return cpp_type(one); });
    return arguments.empty() ? "std::" + name : fmt::format("std::{}<{}>", name, arguments);
  }

  std::string cpp_type(const Type& type) {
    if (const Declaration* alias = find(schema_, type.alias.value_or(""))) return refer(*alias);
    switch (type.kind) {
      case TypeKind::Bool: return "bool";
      case TypeKind::Int: return "int64_t";
      case TypeKind::Float: return "double";
      case TypeKind::String: return standard("string", type);
      case TypeKind::Array: return standard("vector", type);
      case TypeKind::Map: return standard("map", type);
      case TypeKind::Optional: return standard("optional", type);
      case TypeKind::Union: return standard("variant", type);
      default: break;
    }
    const Declaration& named = declaration_of(schema_, type);
    return is_tagged(named) ? fmt::format("value::Any<{}>", refer(named)) : refer(named);
  }

  std::string literal(const Node& node, const Type& type) {
    if (node.kind == Node::Kind::Null) return "std::nullopt";
    if (type.kind == TypeKind::Optional) return literal(node, type.arguments.at(0));
    if (type.kind == TypeKind::Union) return literal(node, alternative_for(schema_, type, node.kind));
    if (type.kind == TypeKind::Named && node.kind == Node::Kind::String) {
      const Declaration& named = declaration_of(schema_, type);
      return refer(named) + "::" + c_name(value_with_key(named, node.text).name);
    }
    if (node.kind != Node::Kind::Array && node.kind != Node::Kind::Object) {
      return value::print_json(node, value::JsonStyle::Compact);
    }
    std::vector<std::string> items;
    for (const Node& item : node.items) {
      const std::string element = literal(item, type.arguments.back());
      const std::string key =
          literal({.kind = Node::Kind::String, .text = item.key}, {.kind = TypeKind::String});
      items.push_back(type.kind == TypeKind::Map ? fmt::format("{{{}, {}}}", key, element) : element);
    }
    return fmt::format("{}{{{}}}", cpp_type(type), joined(items, ", "));
  }

  std::string initializer(const Field& field) {
    if (field.initial) {
      const bool is_empty = *field.initial == "[]" || *field.initial == "{}" || *field.initial == "\"\"";
      if (is_empty && field.type.kind != TypeKind::Union) return "";
      return " = " + literal(parse_value(*field.initial), field.type);
    }
    if (field.type.kind == TypeKind::Bool) return " = false";
    if (field.type.kind == TypeKind::Int || field.type.kind == TypeKind::Float) return " = 0";
    if (field.type.kind != TypeKind::Named) return "";
    const Declaration& named = declaration_of(schema_, field.type);
    return named.values.empty() ? ""
                                : fmt::format(" = {}::{}", refer(named), c_name(named.values.front().name));
  }

  std::string definition(const Declaration& declaration) {
    if (declaration.kind == DeclarationKind::Enum) return enumeration(declaration);
    if (declaration.kind == DeclarationKind::Object) return object(declaration);
    const Type& type = declaration.type.value();
    if (declaration.kind == DeclarationKind::Alias) {
      return fmt::format("using {} = {};\n", declaration.name, cpp_type(type));
    }
    standard_headers_.insert("string_view");
    return fmt::format("inline constexpr {} k{} = {};\n",
                       type.kind == TypeKind::String ? "std::string_view" : cpp_type(type), declaration.name,
                       declaration.value.value());
  }

  std::string enumeration(const Declaration& declaration) {
    standard_headers_.insert({"array", "string_view", "utility"});
    std::string values;
    std::string keys;
    for (const EnumValue& value : declaration.values) {
      const std::string code = fmt::format("  {} = {},", c_name(value.name), value.number);
      const bool fits = code.size() + value.doc.size() + 8 <= kLineWidth;
      values +=
          fits ? line_comment(value.doc, code + "  // ") : line_comment(value.doc, "  // ") + code + "\n";
      keys += fmt::format("      {{{}::{}, \"{}\"}},\n", declaration.name, c_name(value.name), value.key);
    }
    return fmt::format(
        "enum class {0} : {1} {{\n{2}}};\n\nconstexpr auto enum_keys({0}) {{\n"
        "  return std::to_array<std::pair<{0}, std::string_view>>({{\n{3}  }});\n}}\n",
        declaration.name, spell(declaration.type.value()), values, keys);
  }

  std::string object(const Declaration& declaration) {
    own_headers_.insert("formats/value/value.h");
    const std::string& name = declaration.name;
    const Hierarchy& place = declaration.hierarchy.value();
    std::string text = fmt::format("struct {}{} {{\n", name, place.parent ? " : " + *place.parent : "");
    for (const Field& field : declaration.fields) {
      text += line_comment(field.doc, "  // ");
      text += fmt::format("  {} {}{};\n", cpp_type(field.type), c_name(field.name), initializer(field));
    }
    if (!declaration.fields.empty()) text += "\n";
    text += fmt::format("  static constexpr value::TypeInfo kType{{\"{}\", {}, {}}};\n", place.key,
                        place.index, place.child_slots);
    if (place.tag && !place.parent) {
      text += fmt::format("  static constexpr std::string_view kTag = \"{}\";\n", *place.tag);
    }
    if (place.tag) text += fmt::format("  static std::vector<value::Any<{}>> prototypes();\n", name);
    text += visitor(declaration) + "};\n";
    for (const MethodText& method : kMethods) {
      text += fmt::format(fmt::runtime(method.signature), name);
      text += contains(declaration.custom, method.method) ? ";  // written by hand\n" : ";\n";
    }
    return text;
  }

  static std::string visitor(const Declaration& object) {
    const std::optional<std::string>& parent = object.hierarchy->parent;
    const std::string head = "  template <class Self, class Visit>\n  static void visit_fields";
    if (object.fields.empty()) return parent ? "" : head + "(Self&, Visit&&) {}\n";
    std::string text = head + "(Self& self, Visit&& visit) {\n";
    if (parent) text += fmt::format("    {}::visit_fields(self, visit);\n", *parent);
    for (const Field& field : object.fields) {
      text += fmt::format("    visit(value::Field{{\"{}\", {}}}, self.{});\n", field.name, field.required,
                          c_name(field.name));
    }
    return text + "  }\n";
  }

  static std::string equality(const Declaration& object) {
    std::vector<std::string> terms;
    if (const std::optional<std::string>& parent = object.hierarchy->parent) {
      terms.push_back(fmt::format("static_cast<const {0}&>(a) == static_cast<const {0}&>(b)", *parent));
    }
    for (const Field& field : object.fields)
      terms.push_back(fmt::format("a.{0} == b.{0}", c_name(field.name)));
    if (terms.empty()) return "(void)a, (void)b;\n  return true;";
    return "return " + joined(terms, " &&\n         ") + ";";
  }

  std::string methods(const Declaration& object) const {
    std::vector<std::string> definitions;
    if (is_tagged(object)) {
      std::vector<std::string> types;
      for (const Declaration* type : concrete_types(schema_, object)) types.push_back(type->name + "{}");
      definitions.push_back(fmt::format("std::vector<value::Any<{0}>> {0}::prototypes() {{\n{1}\n}}\n",
                                        object.name, bracket("  return {", types, "};")));
    }
    for (const MethodText& method : kMethods) {
      if (contains(object.custom, method.method)) continue;
      const std::string signature = fmt::format(fmt::runtime(method.signature), object.name);
      definitions.push_back(method.method == Method::Equal
                                ? fmt::format("{} {{\n  {}\n}}\n", signature, equality(object))
                                : fmt::format("{} {{ {} }}\n", signature, method.body));
    }
    return joined(definitions, "");
  }

  const Request& request_;
  const Schema& schema_;
  std::string namespace_;
  std::set<std::string> standard_headers_ = {"cstdint"};
  std::set<std::string> own_headers_;
};

}  // namespace

std::string write_cpp_header(const Request& request) { return Writer(request).header(); }
std::string write_cpp_source(const Request& request) { return Writer(request).source(); }

}  // namespace mlpk::schema
