// Dims as text, for people and for C.
#include <limits>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/size/dim.h"

namespace mlpk::ir {
namespace {

using Spell = std::function<std::string(const Symbol&)>;

std::string format_dim(const Dim& dim, const Spell& spell, bool as_c);

std::string format_atom(const Atom& atom, const Spell& spell, bool as_c) {
  if (atom.kind == Atom::Kind::Symbol) return spell(atom.symbol);
  if (as_c && atom.kind == Atom::Kind::FloorDiv && atom.left.lower() >= 0 && atom.right.lower() > 0) {
    return fmt::format("(int64_t)((uint64_t)({}) / ({}))", format_dim(atom.left, spell, as_c),
                       format_dim(atom.right, spell, as_c));
  }
  const char* function = as_c ? "mlpk_floordiv" : "floordiv";
  if (atom.kind == Atom::Kind::Min) function = as_c ? "mlpk_min_i64" : "min";
  if (atom.kind == Atom::Kind::Max) function = as_c ? "mlpk_max_i64" : "max";
  return fmt::format("{}({}, {})", function, format_dim(atom.left, spell, as_c),
                     format_dim(atom.right, spell, as_c));
}

std::string format_dim(const Dim& dim, const Spell& spell, bool as_c) {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& factors) {
    if (as_c && coefficient == std::numeric_limits<int64_t>::min()) {
      text += fmt::format("{}INT64_MIN{}", text.empty() ? "" : " + ", factors);
      return;
    }
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += "-";
    const std::string magnitude = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    text += magnitude == "1" && !factors.empty() ? factors.substr(1) : magnitude + factors;
  };
  for (const Term& term : dim.terms()) {
    std::string factors;
    for (const auto& atom : term.factors) factors += "*" + format_atom(*atom, spell, as_c);
    append(term.coefficient, factors);
  }
  if (dim.constant_term() != 0 || text.empty()) append(dim.constant_term(), "");
  return text;
}

}  // namespace

std::string to_string(const Dim& dim) {
  return format_dim(dim, [](const Symbol& symbol) { return symbol.name; }, false);
}

std::string to_c(const Dim& dim, const Spell& spell) { return format_dim(dim, spell, true); }

std::string to_string(std::span<const Dim> dims) {
  return "[" + joined(dims, ",", [](const Dim& dim) { return to_string(dim); }) + "]";
}

}  // namespace mlpk::ir
