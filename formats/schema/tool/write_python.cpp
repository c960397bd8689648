// The Python back ends: ctypes for what is C, and dataclasses for what is stored in documents. The
// dataclasses get their reading and writing from Record, in the module _record beside them.
#include <fmt/core.h>

#include "formats/schema/tool/backend.h"
#include "formats/schema/tool/text.h"
#include "formats/value/json.h"

namespace mlpk::schema {
namespace {

using value::Node;

// With the built-in types that annotations use, which a field of the same name would hide.
constexpr std::string_view kPythonKeywords =
    "and as assert async await bool break class continue def del dict elif else except finally float for "
    "from global if import in int is lambda list nonlocal not or pass raise return str try while with yield";

std::string docstring(const std::string& doc, const std::string& indent) {
  std::string text = wrap(escape(doc), indent + R"(""")", indent);
  return text.insert(text.size() - 1, R"(""")");
}

std::string finish(const Request& request, std::string_view imports, const std::string& body) {
  if (!request.whole_file) return fmt::format("# fmt: off\n{}\n\n# fmt: on\n", body);
  return fmt::format("# {}\n# ruff: noqa\n# fmt: off\n{}\n{}{}", kBanner,
                     docstring(module_of(request.schema, *request.declarations.back()).doc, ""), imports,
                     body);
}

std::string class_head(const Declaration& declaration, std::string_view base) {
  return fmt::format("class {}({}):\n{}", declaration.name, base, docstring(declaration.doc, "    "));
}

std::string assignment(const Declaration& declaration, std::string_view annotation,
                       const std::string& value) {
  return fmt::format("{}{}{} = {}\n", wrap(declaration.doc, "# "), declaration.name, annotation, value);
}

std::string ctype(const Schema& schema, const Type& qualified) {
  const Type& type = without_const(qualified);
  if (type.kind == TypeKind::Scalar) return std::string(find_scalar(type.name.value())->python);
  if (type.kind == TypeKind::Fixed)
    return fmt::format("{} * {}", ctype(schema, type.arguments.at(0)), *type.length);
  if (type.kind == TypeKind::Ptr) {
    const Type& target = without_const(type.arguments.at(0));
    return is_void(target) ? "ctypes.c_void_p" : fmt::format("ctypes.POINTER({})", ctype(schema, target));
  }
  const Declaration& named = declaration_of(schema, type);
  return named.kind == DeclarationKind::Enum ? ctype(schema, named.type.value()) : named.name;
}

std::vector<std::string> parameter_ctypes(const Schema& schema, const Declaration& callable) {
  return mapped<std::string>(callable.fields,
                             [&](const Field& parameter) { return ctype(schema, parameter.type); });
}

std::string ctypes_definition(const Schema& schema, const Declaration& declaration) {
  std::string text;
  switch (declaration.kind) {
    case DeclarationKind::Constant:
      return assignment(declaration, ": typing.Final", declaration.value.value());
    case DeclarationKind::Alias: return assignment(declaration, "", ctype(schema, declaration.type.value()));
    case DeclarationKind::Enum:
      for (const EnumValue& value : declaration.values) {
        text += fmt::format("    {} = {}  # {}\n", value.name, value.number, value.doc);
      }
      return class_head(declaration, "enum.IntEnum") + "\n" + text;
    case DeclarationKind::Struct:
      // The fields are set after the class, so that one may point to it.
      for (const Field& field : declaration.fields) {
        text += fmt::format("    (\"{}\", {}),  # {}\n", avoid(field.name, kPythonKeywords),
                            ctype(schema, field.type), field.doc);
      }
      return fmt::format("{}\n\n{}._fields_ = [\n{}]\n", class_head(declaration, "ctypes.Structure"),
                         declaration.name, text);
    case DeclarationKind::Handle: return class_head(declaration, "ctypes.Structure");
    default: {
      std::vector<std::string> types = parameter_ctypes(schema, declaration);
      types.insert(types.begin(), ctype(schema, declaration.type.value()));
      return wrap(declaration.doc, "# ") + bracket(declaration.name + " = ctypes.CFUNCTYPE(", types, ")\n");
    }
  }
}

std::string prototype(const Schema& schema, const Declaration& function) {
  return fmt::format("\n{}    library.{}.restype = {}\n{}\n", wrap(function.doc, "    # "), function.name,
                     ctype(schema, function.type.value()),
                     bracket(fmt::format("    library.{}.argtypes = [", function.name),
                             parameter_ctypes(schema, function), "]"));
}

std::string annotation(const Type& type) {
  if (type.alias) return *type.alias;
  const auto arguments = mapped<std::string>(type.arguments, annotation);
  switch (type.kind) {
    case TypeKind::Bool: return "bool";
    case TypeKind::Int: return "int";
    case TypeKind::Float: return "float";
    case TypeKind::String: return "str";
    case TypeKind::Array: return fmt::format("list[{}]", arguments.at(0));
    case TypeKind::Map: return fmt::format("dict[{}]", joined(arguments, ", "));
    case TypeKind::Optional: return arguments.at(0) + " | None";
    case TypeKind::Union: return joined(arguments, " | ");
    default: return type.name.value();
  }
}

std::string member_name(const EnumValue& value) { return upper_case(value.key); }

std::string literal(const Schema& schema, const Node& node, const Type& type) {
  if (node.kind == Node::Kind::Null) return "None";
  if (node.kind == Node::Kind::Bool) return node.integer != 0 ? "True" : "False";
  if (type.kind == TypeKind::Optional) return literal(schema, node, type.arguments.at(0));
  if (type.kind == TypeKind::Union) return literal(schema, node, alternative_for(schema, type, node.kind));
  if (type.kind == TypeKind::Named) {
    const Declaration& named = declaration_of(schema, type);
    return named.name + (named.values.empty() ? "()" : "." + member_name(value_with_key(named, node.text)));
  }
  if (type.arguments.empty()) return value::print_json(node, value::JsonStyle::Compact);
  std::vector<std::string> items;
  for (const Node& item : node.items) {
    const std::string key =
        literal(schema, {.kind = Node::Kind::String, .text = item.key}, {TypeKind::String});
    items.push_back((type.kind == TypeKind::Map ? key + ": " : "") +
                    literal(schema, item, type.arguments.back()));
  }
  return type.kind == TypeKind::Map ? "{" + joined(items, ", ") + "}" : "[" + joined(items, ", ") + "]";
}

std::string default_of(const Schema& schema, const Field& field) {
  if (!field.initial) return field.required ? "" : " = None";
  const Node node = parse_value(*field.initial);
  const std::string text = literal(schema, node, field.type);
  const bool is_mutable = node.kind == Node::Kind::Array || node.kind == Node::Kind::Object;
  if (!is_mutable && !field.required) return " = " + text;
  return fmt::format(" = dataclasses.field({}{}{})",
                     is_mutable ? "default_factory=lambda: " : "default=", text,
                     field.required ? R"(, metadata={"required": True})" : "");
}

std::string dataclass(const Schema& schema, const Declaration& object) {
  const Hierarchy& place = object.hierarchy.value();
  std::string base = place.parent.value_or("Record");
  if (place.tag && !place.parent) base += fmt::format(", tag=\"{}\"", *place.tag);
  if (place.tag) base += fmt::format(", key=\"{}\"{}", place.key, place.abstract ? ", abstract=True" : "");
  std::string text = "@dataclasses.dataclass(kw_only=True)\n" + class_head(object, base);
  if (!object.fields.empty()) text += "\n";
  for (const Field& field : object.fields) {
    text += fmt::format("    {}: {}{}\n{}", avoid(field.name, kPythonKeywords), annotation(field.type),
                        default_of(schema, field), docstring(field.doc, "    "));
  }
  return text;
}

std::string dataclasses_definition(const Schema& schema, const Declaration& declaration) {
  if (declaration.kind == DeclarationKind::Object) return dataclass(schema, declaration);
  if (declaration.kind == DeclarationKind::Alias) {
    return assignment(declaration, ": typing.TypeAlias", annotation(declaration.type.value()));
  }
  if (declaration.kind == DeclarationKind::Constant) {
    return fmt::format("{}{}: typing.Final = {}\n", wrap(declaration.doc, "# "),
                       upper_case(snake_case(declaration.name)),
                       literal(schema, parse_value(declaration.value.value()), declaration.type.value()));
  }
  std::string text = class_head(declaration, "enum.Enum") + "\n";
  for (const EnumValue& value : declaration.values) {
    text += fmt::format("    {} = \"{}\"  # {}\n", member_name(value), value.key, value.doc);
  }
  return text;
}

}  // namespace

std::string write_ctypes(const Request& request) {
  std::string body;
  std::string prototypes;
  for (const Declaration* declaration : request.declarations) {
    if (declaration->kind == DeclarationKind::Function) {
      prototypes += prototype(request.schema, *declaration);
    } else {
      body += "\n\n" + ctypes_definition(request.schema, *declaration);
    }
  }
  if (!prototypes.empty()) {
    body += "\n\ndef declare(library: ctypes.CDLL) -> None:\n" +
            docstring("Gives the library's functions their types.", "    ") + prototypes;
  }
  return finish(request, "import ctypes\nimport enum\nimport typing\n", body);
}

std::string write_dataclasses(const Request& request) {
  std::string body;
  for (const Declaration* declaration : request.declarations) {
    body += "\n\n" + dataclasses_definition(request.schema, *declaration);
  }
  return finish(request,
                "from __future__ import annotations\n\nimport dataclasses\nimport enum\nimport typing\n\n"
                "from ._record import Record\n",
                body);
}

}  // namespace mlpk::schema
