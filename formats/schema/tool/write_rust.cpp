// The Rust back end: repr(C) structs and extern "C" declarations that need only `core`, from Rust 1.63 on.
// An enum is an integer type with constants, since C may hand over a number that a Rust enum does not have.
#include <fmt/core.h>

#include "formats/schema/tool/backend.h"
#include "formats/schema/tool/text.h"

namespace mlpk::schema {
namespace {

constexpr std::string_view kRustKeywords =
    "abstract as async await become box break const continue crate do dyn else enum extern false final fn "
    "for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct "
    "super trait true try type typeof unsafe unsized use virtual where while yield";

std::string rust_type(const Type& type) {
  if (type.alias) return *type.alias;
  switch (type.kind) {
    case TypeKind::Scalar: return std::string(find_scalar(type.name.value())->rust);
    case TypeKind::Fixed:
      return fmt::format("[{}; {}]", rust_type(type.arguments.at(0)), type.length.value());
    case TypeKind::Ptr: {
      const Type& target = type.arguments.at(0);
      return (target.kind == TypeKind::Const ? "*const " : "*mut ") + rust_type(without_const(target));
    }
    default: return type.name.value();
  }
}

std::string typed_name(const Field& field) {
  return avoid(field.name, kRustKeywords) + ": " + rust_type(field.type);
}

std::string signature(const Declaration& callable, const std::string& open, std::string_view close) {
  const auto parameters = mapped<std::string>(callable.fields, typed_name);
  const Type& result = callable.type.value();
  return bracket(open, parameters,
                 fmt::format("){}{}", is_void(result) ? "" : " -> " + rust_type(result), close)) +
         "\n";
}

// Constant offsets need a newer compiler than ours, so only the size and the alignment are asserted.
std::string assertion(const std::string& name, int bits, const Layout& layout) {
  return fmt::format(
      "#[cfg(all(target_pointer_width = \"{1}\", not(target_arch = \"x86\")))]\n"
      "const _: () = assert!(core::mem::size_of::<{0}>() == {2} && core::mem::align_of::<{0}>() == {3});\n",
      name, bits, layout.size, layout.alignment);
}

std::string enum_values(const Declaration& enumeration) {
  std::string constants;
  std::string arms;
  for (const EnumValue& value : enumeration.values) {
    constants += fmt::format("{}pub const {}: {} = {};\n", wrap(value.doc, "/// "), value.name,
                             enumeration.name, value.number);
    arms += fmt::format("        {} => Some(\"{}\"),\n", value.name, escape(value.doc));
  }
  return fmt::format(R"({0}/// What a value means, if it is one of these.
pub const fn describe_{1}(value: {2}) -> Option<&'static str> {{
    match value {{
{3}        _ => None,
    }}
}}
)",
                     constants, snake_case(enumeration.name), enumeration.name, arms);
}

std::string definition(const Declaration& declaration) {
  const std::string& name = declaration.name;
  std::string text = wrap(declaration.doc, "/// ");
  switch (declaration.kind) {
    case DeclarationKind::Constant:
      return fmt::format("{}pub const {}: {} = {};\n", text, name, rust_type(declaration.type.value()),
                         declaration.value.value());
    case DeclarationKind::Alias:
    case DeclarationKind::Enum:
      text += fmt::format("pub type {} = {};\n", name, rust_type(declaration.type.value()));
      return declaration.values.empty() ? text : text + enum_values(declaration);
    case DeclarationKind::Struct:
      text += fmt::format("#[repr(C)]\n#[derive(Clone, Copy, Debug)]\npub struct {} {{\n", name);
      for (const Field& field : declaration.fields) {
        text += fmt::format("{}    pub {},\n", wrap(field.doc, "    /// "), typed_name(field));
      }
      return text + "}\n" + assertion(name, 32, declaration.layouts.value().bits32) +
             assertion(name, 64, declaration.layouts.value().bits64);
    case DeclarationKind::Handle:
      return fmt::format("{}#[repr(C)]\npub struct {} {{\n    opaque: [u8; 0],\n}}\n", text, name);
    default:
      return text +
             signature(declaration, fmt::format("pub type {} = Option<unsafe extern \"C\" fn(", name), ">;");
  }
}

}  // namespace

std::string write_rust(const Request& request) {
  std::string body;
  std::vector<std::string> functions;
  for (const Declaration* declaration : request.declarations) {
    if (declaration->kind == DeclarationKind::Function) {
      functions.push_back(wrap(declaration->doc, "    /// ") +
                          signature(*declaration, fmt::format("    pub fn {}(", declaration->name), ";"));
    } else {
      body += "\n" + definition(*declaration);
    }
  }
  if (!functions.empty()) body += fmt::format("\nextern \"C\" {{\n{}}}\n", joined(functions, "\n"));
  if (!request.whole_file) return body + "\n";
  return fmt::format(
      "// {}\n{}#![allow(non_camel_case_types, non_upper_case_globals, dead_code, "
      "rustdoc::broken_intra_doc_links)]\n{}",
      kBanner, wrap(module_of(request.schema, *request.declarations.back()).doc, "//! "), body);
}

}  // namespace mlpk::schema
