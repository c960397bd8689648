// The C back end: C99 that is also C++, with every struct's size and offsets asserted.
#include <fmt/core.h>

#include <algorithm>

#include "formats/schema/tool/backend.h"
#include "formats/schema/tool/text.h"

namespace mlpk::schema {
namespace {

constexpr std::string_view kKeywords =
    "alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const "
    "consteval constexpr constinit continue decltype default delete do double else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not nullptr "
    "operator or private protected public register requires restrict return short signed sizeof static "
    "struct switch template this throw true try typedef typeid typename typeof union unsigned using virtual "
    "void volatile while xor";

// C99 has no static assertion, so a mismatch declares an array of negative size.
constexpr std::string_view kLayoutMacros = R"(
/* The size or offset that the other languages assume, with 32-bit and with 64-bit pointers. Machines whose
   pointers have another width, or that do not align int64_t to 8, are left unchecked. */
#ifndef MLPK_ASSERT_LAYOUT
struct mlpk_layout_probe {
  char narrow;
  int64_t wide;
};
#define MLPK_ASSERT_LAYOUT(name, actual, bits32, bits64)                             \
  typedef char name[sizeof(struct mlpk_layout_probe) != 16 || sizeof(void*) < 4 ||   \
                    sizeof(void*) > 8 || (actual) == (sizeof(void*) == 4 ? (bits32) : (bits64)) ? 1 : -1]
#define MLPK_ASSERT_SIZE(type, bits32, bits64) \
  MLPK_ASSERT_LAYOUT(mlpk_size_of_##type, sizeof(type), bits32, bits64)
#define MLPK_ASSERT_OFFSET(type, field, bits32, bits64) \
  MLPK_ASSERT_LAYOUT(mlpk_offset_of_##field##_in_##type, offsetof(type, field), bits32, bits64)
#endif
)";

std::string comment_text(const std::string& doc) {
  return replace_all(replace_all(doc, "*/", "* /"), "/*", "/ *");
}

std::string comment(const std::string& doc, const std::string& indent = "") {
  std::string text = wrap(comment_text(doc), indent + "/* ", indent + "   ");
  return text.insert(text.size() - 1, " */");
}

// Lines of code with their comments in one column, or above where they do not fit.
std::string members(const std::vector<std::pair<std::string, std::string>>& lines) {
  size_t width = 0;
  for (const auto& [code, doc] : lines) width = std::max(width, code.size());
  std::string text;
  for (const auto& [code, doc] : lines) {
    const std::string line = fmt::format("  {:{}} /* {} */", code, width, comment_text(doc));
    text += line.size() <= kLineWidth ? line + "\n" : fmt::format("{}  {}\n", comment(doc, "  "), code);
  }
  return text;
}

// An enum stands as its base, since C leaves an enum's own size to the compiler. `open` is the struct whose
// typedef is not complete yet.
std::string c_type(const Schema& schema, const Type& type, std::string_view open) {
  if (type.alias) return *type.alias;
  if (type.kind == TypeKind::Ptr) return c_type(schema, type.arguments.at(0), open) + "*";
  if (type.kind == TypeKind::Const) {
    const std::string inner = c_type(schema, type.arguments.at(0), open);
    return inner.ends_with('*') ? inner + " const" : "const " + inner;
  }
  if (type.kind == TypeKind::Scalar) return type.name == "CString" ? "const char*" : type.name.value();
  const Declaration& named = declaration_of(schema, type);
  if (named.kind == DeclarationKind::Enum) return c_type(schema, named.type.value(), open);
  return named.name == open ? "struct " + named.name : named.name;
}

std::string declarator(const Schema& schema, const Type& type, const std::string& name,
                       std::string_view open) {
  if (type.length && !type.alias) {
    return fmt::format("{} {}[{}]", c_type(schema, type.arguments.at(0), open), name, *type.length);
  }
  return c_type(schema, type, open) + " " + name;
}

std::string definition(const Schema& schema, const Declaration& declaration) {
  const std::string& name = declaration.name;
  std::vector<std::pair<std::string, std::string>> lines;
  switch (declaration.kind) {
    case DeclarationKind::Constant: {
      const std::string& number = declaration.value.value();
      return fmt::format("#define {} {}\n", name, number.starts_with('-') ? "(" + number + ")" : number);
    }
    case DeclarationKind::Alias:
      return fmt::format("typedef {};\n", c_declarator(schema, declaration.type.value(), name));
    case DeclarationKind::Enum:
      for (const EnumValue& value : declaration.values) {
        const bool last = &value == &declaration.values.back();
        lines.emplace_back(fmt::format("{} = {}{}", value.name, value.number, last ? "" : ","), value.doc);
      }
      return fmt::format("enum {} {{\n{}}};\n", name, members(lines));
    case DeclarationKind::Struct:
      for (const Field& field : declaration.fields) {
        lines.emplace_back(declarator(schema, field.type, c_name(field.name), name) + ";", field.doc);
      }
      return fmt::format("typedef struct {0} {{\n{1}}} {0};\n", name, members(lines));
    case DeclarationKind::Handle: return fmt::format("typedef struct {0} {0};\n", name);
    default: {
      const std::optional<std::string>& macro = module_of(schema, declaration).export_macro;
      return c_prototype(schema, declaration, macro ? *macro + " " : "") + "\n";
    }
  }
}

std::string assertions(const Declaration& record) {
  const Layouts& whole = record.layouts.value();
  std::string text =
      fmt::format("\nMLPK_ASSERT_SIZE({}, {}, {});\n", record.name, whole.bits32.size, whole.bits64.size);
  for (const Field& field : record.fields) {
    text += fmt::format("MLPK_ASSERT_OFFSET({}, {}, {}, {});\n", record.name, c_name(field.name),
                        field.layouts.value().bits32.offset, field.layouts.value().bits64.offset);
  }
  return text;
}

}  // namespace

std::string c_name(std::string_view name) { return avoid(name, kKeywords); }

std::string c_declarator(const Schema& schema, const Type& type, const std::string& name) {
  return declarator(schema, type, name, "");
}

std::string c_prototype(const Schema& schema, const Declaration& callable, std::string_view prefix) {
  std::vector<std::string> parameters;
  for (const Field& field : callable.fields)
    parameters.push_back(c_declarator(schema, field.type, c_name(field.name)));
  if (parameters.empty()) parameters.emplace_back("void");
  const std::string result = c_type(schema, callable.type.value(), "");
  return bracket(callable.kind == DeclarationKind::Callback
                     ? fmt::format("typedef {} (*{})(", result, callable.name)
                     : fmt::format("{}{} {}(", prefix, result, callable.name),
                 parameters, ");");
}

std::string write_c(const Request& request) {
  std::string body;
  std::string checks;
  for (const Declaration* declaration : request.declarations) {
    body += "\n" + comment(declaration->doc) + definition(request.schema, *declaration);
    if (declaration->kind == DeclarationKind::Struct) checks += assertions(*declaration);
  }
  if (!checks.empty()) body += std::string(kLayoutMacros) + checks;
  if (!request.whole_file) return fmt::format("/* clang-format off */\n{}\n/* clang-format on */\n", body);

  std::string macros;
  for (const Module& module : request.schema.modules) {
    if (module.export_macro)
      macros += fmt::format("#ifndef {0}\n#define {0}\n#endif\n\n", *module.export_macro);
  }
  return fmt::format(
      "/* {0} */\n/* clang-format off */\n#ifndef MLPK_GENERATED_{1}\n#define MLPK_GENERATED_{1}\n\n"
      "#include <stddef.h>\n#include <stdint.h>\n\n{2}#ifdef __cplusplus\nextern \"C\" {{\n#endif\n{3}\n"
      "#ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
      kBanner, upper_case(request.path), macros, body);
}

}  // namespace mlpk::schema
