// The Markdown back end: a reference with a section for each declaration.
#include <fmt/core.h>

#include "formats/schema/tool/backend.h"
#include "formats/schema/tool/text.h"

namespace mlpk::schema {
namespace {

std::string code(const std::string& text) { return "`" + text + "`"; }

std::string row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = replace_all(cell, "|", "\\|");
  return "| " + joined(cells, " | ") + " |\n";
}

std::string table(const std::vector<std::string>& heads, const std::string& rows) {
  if (rows.empty()) return "";
  return "\n" + row(heads) + row(std::vector<std::string>(heads.size(), "---")) + rows;
}

std::string link(const Request& request, const std::string& name) {
  const Declaration* declared = find(request.schema, name);
  if (declared == nullptr || !request.has(*declared)) return name;
  return fmt::format("[{}](#{})", name, lower_case(name));
}

std::string type_text(const Request& request, const Type& type) {
  if (type.alias || type.name) return link(request, type.alias ? *type.alias : *type.name);
  if (type.arguments.empty()) return spell(type);
  const std::string spelled = spell(type);
  return fmt::format("{}\\[{}\\]", spelled.substr(0, spelled.find('[')),
                     joined(type.arguments, ", ", [&](const Type& one) { return type_text(request, one); }));
}

std::string object_section(const Request& request, const Declaration& object) {
  const Hierarchy& place = object.hierarchy.value();
  std::string facts;
  if (place.parent) facts += fmt::format("It has the fields of {}. ", link(request, *place.parent));
  if (place.abstract) {
    std::vector<std::string> keys;
    for (const Declaration* type : concrete_types(request.schema, object))
      keys.push_back(code(type->hierarchy->key));
    facts += fmt::format("Its {} is one of {}.", code(place.tag.value()), joined(keys, ", "));
  } else if (place.tag) {
    facts += fmt::format("Its {} is {}.", code(*place.tag), code(place.key));
  }
  std::string rows;
  for (const Field& field : object.fields) {
    const std::string absent = field.required ? "required" : field.initial ? code(*field.initial) : "none";
    rows += row({code(field.name), type_text(request, field.type), absent, field.doc});
  }
  return (facts.empty() ? "" : "\n" + wrap(facts, "")) + table({"field", "type", "default", "meaning"}, rows);
}

std::string struct_section(const Schema& schema, const Declaration& record) {
  std::string rows;
  for (const Field& field : record.fields) {
    const Layouts& place = field.layouts.value();
    rows += row({code(c_declarator(schema, field.type, c_name(field.name))),
                 std::to_string(place.bits32.offset), std::to_string(place.bits64.offset), field.doc});
  }
  return fmt::format("\nIt takes {} bytes with 32-bit pointers and {} with 64-bit ones.{}\n{}",
                     record.layouts.value().bits32.size, record.layouts.value().bits64.size,
                     record.grows ? " Later releases may add fields at its end." : "",
                     table({"field", "offset (32)", "offset (64)", "meaning"}, rows));
}

// An enum that stands among C declarations is shown by name, and otherwise by the key that documents hold.
std::string enum_section(const Request& request, const Declaration& enumeration) {
  bool among_c = false;
  for (const Declaration& other : request.schema.declarations) {
    among_c = among_c || (other.module == enumeration.module && belongs_to_c(request.schema, other));
  }
  std::string rows;
  for (const EnumValue& value : enumeration.values) {
    rows += row({code(among_c ? value.name : value.key), std::to_string(value.number), value.doc});
  }
  return table({among_c ? "name" : "key", "number", "meaning"}, rows);
}

std::string section(const Request& request, const Declaration& declaration) {
  const Schema& schema = request.schema;
  switch (declaration.kind) {
    case DeclarationKind::Constant:
      return fmt::format("\nIts value is {}.\n", code(declaration.value.value()));
    case DeclarationKind::Alias:
      return fmt::format("\nIt stands for {}.\n", code(spell(declaration.type.value())));
    case DeclarationKind::Enum: return enum_section(request, declaration);
    case DeclarationKind::Object: return object_section(request, declaration);
    case DeclarationKind::Struct: return struct_section(schema, declaration);
    case DeclarationKind::Handle: return "\nIts contents are private.\n";
    default: return fmt::format("\n```c\n{}\n```\n", c_prototype(schema, declaration, ""));
  }
}

}  // namespace

std::string write_markdown(const Request& request) {
  std::string body;
  for (const Declaration* declaration : request.declarations) {
    const std::string doc =
        declaration->doc + (declaration->unstable ? " It may change between releases." : "");
    body += fmt::format("\n### {}\n\n{}{}", declaration->name, wrap(doc, ""), section(request, *declaration));
  }
  if (!request.whole_file) return body + "\n";
  const Module& module = module_of(request.schema, *request.declarations.back());
  return fmt::format("<!-- {} -->\n# Reference: {}\n\n{}\n## Declarations\n{}", kBanner, module.name,
                     wrap(module.doc, ""), body);
}

}  // namespace mlpk::schema
