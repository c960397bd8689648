#include "formats/schema/tool/derive.h"

#include <algorithm>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/schema/tool/query.h"

namespace mlpk::schema {
namespace {

constexpr int64_t kMaxStructBytes = int64_t{1} << 30;

// Numbers an object and its descendants from `index`, and gives the next free index.
int64_t number_from(Schema& schema, Declaration& object, int64_t index) {
  int64_t next = index + 1;
  for (Declaration& other : schema.declarations) {
    if (other.hierarchy && other.hierarchy->parent == object.name) next = number_from(schema, other, next);
  }
  object.hierarchy->index = index;
  object.hierarchy->child_slots = next - index - 1;
  return next;
}

struct Width {
  Layout Layouts::* layout;
  int64_t pointer_bytes;
};

Layout layout_of(const Schema& schema, const Type& type, Width width) {
  int64_t bytes = width.pointer_bytes;
  if (type.kind == TypeKind::Fixed) {
    const Layout element = layout_of(schema, type.arguments[0], width);
    return {.size = element.size * *type.length, .alignment = element.alignment};
  }
  if (type.kind == TypeKind::Named) {
    const Declaration& named = declaration_of(schema, type);
    if (named.kind == DeclarationKind::Struct) return (*named.layouts).*width.layout;
    if (named.kind == DeclarationKind::Enum) return layout_of(schema, *named.type, width);
  }
  if (type.kind == TypeKind::Scalar && find_scalar(*type.name)->bytes > 0)
    bytes = find_scalar(*type.name)->bytes;
  return {.size = bytes, .alignment = bytes};
}

void lay_out(const Schema& schema, Declaration& record, Width width) {
  Layout whole{.alignment = 1};
  for (Field& field : record.fields) {
    Layout& place = (*field.layouts).*width.layout;
    place = layout_of(schema, field.type, width);
    place.offset = round_up(whole.size, place.alignment);
    whole.size = place.offset + place.size;
    whole.alignment = std::max(whole.alignment, place.alignment);
    if (whole.size > kMaxStructBytes) fail("the struct {} is over {} bytes", record.name, kMaxStructBytes);
  }
  whole.size = round_up(whole.size, whole.alignment);
  (*record.layouts).*width.layout = whole;
}

}  // namespace

void derive(Schema& schema) {
  for (Declaration& declaration : schema.declarations) {
    if (declaration.hierarchy && !declaration.hierarchy->parent) number_from(schema, declaration, 0);
    if (declaration.kind != DeclarationKind::Struct) continue;
    declaration.layouts.emplace();
    for (Field& field : declaration.fields) field.layouts.emplace();
    lay_out(schema, declaration, {&Layouts::bits32, 4});
    lay_out(schema, declaration, {&Layouts::bits64, 8});
  }
}

}  // namespace mlpk::schema
