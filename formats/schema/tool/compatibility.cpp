#include "formats/schema/tool/compatibility.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/schema/tool/query.h"
#include "formats/schema/tool/text.h"
#include "formats/value/json.h"

namespace mlpk::schema {
namespace {

// Callers keep such a field zero, so a later release may give its bytes a meaning.
bool is_reserved(const Field& field) { return field.name.starts_with("reserved"); }

std::string offsets(const Field& field) {
  return fmt::format("{} (32-bit) and {} (64-bit)", field.layouts.value().bits32.offset,
                     field.layouts.value().bits64.offset);
}

std::string sizes(const Declaration& record, int64_t Layout::* measure) {
  return fmt::format("{} (32-bit) and {} (64-bit)", record.layouts.value().bits32.*measure,
                     record.layouts.value().bits64.*measure);
}

std::string parameter_types(const Declaration& callable) {
  return "(" + joined(callable.fields, ", ", [](const Field& one) { return spell(one.type); }) + ")";
}

// Whether old programs leave the bytes of a new field alone: it lies in reserved space, or past the old end.
bool has_room(const Declaration& old, const Field& added, Layout Layouts::* width) {
  const Layout& place = added.layouts.value().*width;
  if (old.grows && place.offset >= (old.layouts.value().*width).size) return true;
  return std::any_of(old.fields.begin(), old.fields.end(), [&](const Field& field) {
    const Layout& room = field.layouts.value().*width;
    return is_reserved(field) && place.offset >= room.offset &&
           place.offset + place.size <= room.offset + room.size;
  });
}

class Comparison {
 public:
  Comparison(const Schema& released, const Schema& current) : released_(released), current_(current) {}

  std::vector<std::string> run() {
    for (const Declaration& old : released_.declarations) {
      if (old.unstable) continue;
      const Declaration* now = find(current_, old.name);
      if (now == nullptr) {
        report(old.name, "was removed");
      } else if (same(old.name, "kind", value::key_of(old.kind), value::key_of(now->kind))) {
        compare(old, *now);
      }
    }
    return problems_;
  }

 private:
  void report(std::string_view where, std::string_view what) {
    problems_.push_back(fmt::format("{} {}", where, what));
  }

  bool same(std::string_view where, std::string_view what, std::string_view old, std::string_view now) {
    if (old != now) report(where, fmt::format("changed its {} from {} to {}", what, old, now));
    return old == now;
  }

  void compare(const Declaration& old, const Declaration& now) {
    if (now.unstable) report(old.name, "became unstable");
    if (old.type && !same(old.name, "type", spell(*old.type), spell(now.type.value()))) return;
    switch (old.kind) {
      case DeclarationKind::Constant:
        if (!old.grows || parse_value(now.value.value()).integer <= parse_value(old.value.value()).integer) {
          same(old.name, "value", old.value.value(), now.value.value());
        }
        break;
      case DeclarationKind::Enum: compare_enum(old, now); break;
      case DeclarationKind::Object:
        compare_hierarchy(old, now);
        compare_object(old, now);
        break;
      case DeclarationKind::Struct: compare_struct(old, now); break;
      default: same(old.name, "parameters", parameter_types(old), parameter_types(now)); break;
    }
  }

  void compare_enum(const Declaration& old, const Declaration& now) {
    for (const EnumValue& value : old.values) {
      const std::string where = old.name + "." + value.name;
      const EnumValue* kept = find_named(now.values, value.name);
      if (kept == nullptr) {
        report(where, "was removed");
        continue;
      }
      same(where, "number", std::to_string(value.number), std::to_string(kept->number));
      same(where, "key", value.key, kept->key);
    }
  }

  void compare_hierarchy(const Declaration& old, const Declaration& now) {
    const Hierarchy& before = old.hierarchy.value();
    const Hierarchy& after = now.hierarchy.value();
    same(old.name, "tag", before.tag.value_or("none"), after.tag.value_or("none"));
    if (before.tag && !before.abstract) {
      same(old.name, "key", before.key, after.key);
      if (after.abstract) report(old.name, "became abstract");
    }
    const Declaration* parent = find(current_, before.parent.value_or(""));
    if (parent != nullptr && !is_a(current_, now, *parent))
      report(old.name, "no longer extends " + parent->name);
  }

  // A field may move to an ancestor. A change to an inherited one is reported for the object that had it.
  void compare_object(const Declaration& old, const Declaration& now) {
    const std::vector<Field> before = all_fields(released_, old);
    const std::vector<Field> after = all_fields(current_, now);
    for (const Field& field : old.fields) {
      const std::string where = old.name + "." + field.name;
      const Field* kept = find_named(after, field.name);
      if (kept == nullptr) {
        report(where, "was removed");
      } else if (same(where, "type", spell(field.type), spell(kept->type)) && !field.required &&
                 !kept->required) {
        same(where, "default", field.initial.value_or("none"), kept->initial.value_or("none"));
      }
    }
    for (const Field& field : after) {
      const Field* known = find_named(before, field.name);
      if (field.required && (known == nullptr || !known->required)) {
        report(old.name + "." + field.name, "is required, but released files may lack it: give it a default");
      }
    }
  }

  void compare_struct(const Declaration& old, const Declaration& now) {
    for (const Field& field : old.fields) {
      if (is_reserved(field)) continue;
      const std::string where = old.name + "." + field.name;
      const Field* kept = find_named(now.fields, field.name);
      if (kept == nullptr) {
        report(where, "was removed");
      } else if (same(where, "type", spell(field.type), spell(kept->type))) {
        same(where, "offset", offsets(field), offsets(*kept));
      }
    }
    for (const Field& field : now.fields) {
      const Field* known = find_named(old.fields, field.name);
      if ((known == nullptr || is_reserved(*known)) && !is_reserved(field) &&
          !(has_room(old, field, &Layouts::bits32) && has_room(old, field, &Layouts::bits64))) {
        report(old.name + "." + field.name,
               "lies neither in a reserved field nor past the end of a struct that grows");
      }
    }
    if (old.grows) return;
    same(old.name, "size", sizes(old, &Layout::size), sizes(now, &Layout::size));
    same(old.name, "alignment", sizes(old, &Layout::alignment), sizes(now, &Layout::alignment));
  }

  const Schema& released_;
  const Schema& current_;
  std::vector<std::string> problems_;
};

}  // namespace

std::string snapshot(const Schema& schema) {
  std::vector<std::string> lines;
  for (Declaration declaration : schema.declarations) {
    if (declaration.unstable) continue;
    declaration.doc.clear();
    for (Field& field : declaration.fields) field.doc.clear();
    for (EnumValue& value : declaration.values) value.doc.clear();
    lines.push_back(value::to_json(declaration, value::JsonStyle::Compact));
  }
  return fmt::format("{{\"modules\":[],\"declarations\":[\n{}\n]}}\n", joined(lines, ",\n"));
}

std::vector<std::string> incompatibilities(const Schema& released, const Schema& current) {
  return Comparison(released, current).run();
}

}  // namespace mlpk::schema
