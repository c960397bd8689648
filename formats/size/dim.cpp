#include "formats/size/dim.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/model_limits.h"

namespace mlpk::ir {
namespace {

using AtomPtr = std::shared_ptr<const Atom>;
using Kind = Atom::Kind;

// A proof that has made formulas of this many parts gives up. Proofs nest, and would take exponential time.
constexpr int64_t kProofEffort = 1 << 18;

constexpr int kLongestQuotient = 1024;  // in terms

thread_local int64_t effort = 0;
thread_local std::optional<int64_t> proof_deadline;  // in `effort`, while one runs

// Atoms are shared, but all that walks a formula walks them as often as it would print them.
struct Bulk {
  int64_t parts = 0;
  int nesting = 0;
};

Bulk bulk_of(std::span<const Term> terms) {
  Bulk bulk;
  for (const Term& term : terms) {
    for (const AtomPtr& atom : term.factors) {
      ++bulk.parts;
      if (atom->kind == Kind::Symbol) continue;
      const Bulk left = bulk_of(atom->left.terms());
      const Bulk right = bulk_of(atom->right.terms());
      bulk.parts += left.parts + right.parts;
      bulk.nesting = std::max({bulk.nesting, left.nesting + 1, right.nesting + 1});
    }
  }
  return bulk;
}

void check_bulk(const Bulk& bulk) {
  if (bulk.parts <= model_limits::kFormulaParts && bulk.nesting <= model_limits::kFormulaNesting) return;
  fail(
      "the formula for a size has more than {} parts, or is nested more than {} deep\n"
      "  give the free dimensions fixed sizes",
      model_limits::kFormulaParts, model_limits::kFormulaNesting);
}

int order(int64_t a, int64_t b) { return a < b ? -1 : static_cast<int>(a > b); }

int compare_atoms(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (a.kind != b.kind) return a.kind < b.kind ? -1 : 1;
  if (a.kind == Kind::Symbol) return order(a.symbol.id, b.symbol.id);
  const int left = compare(a.left, b.left);
  return left != 0 ? left : compare(a.right, b.right);
}

int compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size() ? -1 : 1;
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const int result = compare_atoms(*a.factors[i], *b.factors[i])) return result;
  }
  return 0;
}

// Saturates at the ends of int64_t, which keeps a bound a bound.
struct Interval {
  int64_t low;
  int64_t high;
};

int64_t saturate(__int128 value) {
  using Limits = std::numeric_limits<int64_t>;
  return static_cast<int64_t>(std::clamp<__int128>(value, Limits::min(), Limits::max()));
}

Interval termwise_bounds(const Dim& dim) {
  __int128 low = dim.constant_term();
  __int128 high = low;
  for (const Term& term : dim.terms()) {
    Interval range{term.coefficient, term.coefficient};
    for (const AtomPtr& atom : term.factors) {
      const __int128 a = range.low;
      const __int128 b = range.high;
      const auto corners = {a * atom->lower, a * atom->upper, b * atom->lower, b * atom->upper};
      range = {saturate(std::min(corners)), saturate(std::max(corners))};
    }
    // An end that has saturated could lie anywhere beyond, so no other term may pull it back.
    constexpr __int128 kBeyond = __int128{1} << 96;
    low += range.low <= -INT64_MAX ? -kBeyond : range.low;
    high += range.high == INT64_MAX ? kBeyond : range.high;
  }
  return {saturate(low), saturate(high)};
}

// Terms that share a symbol may cancel, as those of the remainder x - k*floordiv(x, k) do. So where a term is
// a multiple of such a quotient, and the dividend is there too, the two are also bounded together.
Interval bounds(const Dim& dim) {
  Interval range = termwise_bounds(dim);
  for (const Term& term : dim.terms().size() > 1 ? dim.terms() : std::span<const Term>()) {
    const Atom& atom = *term.factors[0];
    const int64_t divisor = atom.right.constant().value_or(0);
    if (term.factors.size() != 1 || atom.kind != Kind::FloorDiv || divisor < 1 ||
        term.coefficient % divisor != 0)
      continue;
    constexpr int64_t kSmall = int64_t{1} << 20;  // so that nothing below overflows
    const int64_t times = -(term.coefficient / divisor);
    if (std::max({times, -times, divisor}) > kSmall) continue;
    std::vector<Term> others(dim.terms().begin(), dim.terms().end());
    others.erase(others.begin() + (&term - dim.terms().data()));
    const auto is_in_dividend = [&](const Term& own) {
      return std::ranges::any_of(atom.left.terms(), [&](const Term& part) {
        return __int128{part.coefficient} * times == own.coefficient && compare_factors(part, own) == 0;
      });
    };
    if (std::erase_if(others, is_in_dividend) != atom.left.terms().size()) continue;
    const Interval rest = bounds(Dim::from_terms(dim.constant_term(), std::move(others)));
    if (rest.low == INT64_MIN || rest.high == INT64_MAX) continue;
    const __int128 offset = __int128{-times} * atom.left.constant_term();
    const int64_t reach = times * (divisor - 1);
    return {std::max(range.low, saturate(rest.low + offset + std::min<int64_t>(reach, 0))),
            std::min(range.high, saturate(rest.high + offset + std::max<int64_t>(reach, 0)))};
  }
  return range;
}

// A size that is padded to a multiple, such as 2 h - 2 floordiv(h, 2), has terms of both signs, and a product
// of such sizes has many. Their bounds no longer add up once h is written as 2 q + r.
std::optional<Dim> with_quotients_apart(const Dim& dim) {
  std::map<int, int64_t> divisors;  // by symbol
  for (const Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.coefficient < 0 ? std::span(term.factors) : std::span<const AtomPtr>()) {
      if (atom->kind != Kind::FloorDiv || atom->right.constant().value_or(0) < 2) continue;
      const std::vector<Symbol> symbols = atom->left.symbols();
      if (symbols.size() == 1 && atom->left == Dim(symbols[0]) && symbols[0].min >= 0)
        divisors.emplace(symbols[0].id, atom->right.constant_term());
    }
  }
  constexpr size_t kMostSymbols = 3;
  constexpr size_t kMostTerms = 64;
  if (divisors.empty() || divisors.size() > kMostSymbols || dim.terms().size() > kMostTerms)
    return std::nullopt;
  return dim.substitute([&](const Symbol& symbol) -> Dim {
    const auto divisor = divisors.find(symbol.id);
    if (divisor == divisors.end()) return Dim(symbol);
    const int64_t k = divisor->second;
    return Dim(Symbol{symbol.id, "q", symbol.min / k, symbol.max / k}) * k +
           Dim(Symbol{~symbol.id, "r", 0, k - 1});
  });
}

Dim from_atom(Atom atom) {
  if (atom.lower == atom.upper) return atom.lower;
  return Dim::from_terms(0, {{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim from_term(const Term& term) { return Dim::from_terms(0, {term}); }

// The atom of a Dim that is one atom plus a constant.
const Atom* lone_atom(const Dim& dim) {
  if (dim.terms().size() != 1) return nullptr;
  const Term& term = dim.terms()[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

std::vector<Term> terms_with_constant(const Dim& dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.constant_term() != 0) terms.push_back({dim.constant_term(), {}});
  return terms;
}

Dim divide_by_constant(const Dim& a, int64_t divisor) {
  // Whole multiples of the divisor come out of the division.
  std::vector<Term> whole;
  std::vector<Term> rest;
  int64_t common = divisor;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  const int64_t carried = mlpk::floor_div(a.constant_term(), divisor);
  const Dim quotient = Dim::from_terms(carried, std::move(whole));
  if (rest.empty()) return quotient;

  for (Term& term : rest) term.coefficient /= common;
  const int64_t left_over = a.constant_term() % divisor;
  const Dim remainder =
      Dim::from_terms((left_over < 0 ? left_over + divisor : left_over) / common, std::move(rest));
  divisor /= common;
  const Atom* inner = lone_atom(remainder);
  if (inner != nullptr && inner->kind == Kind::FloorDiv && inner->right.is_constant()) {
    return quotient +
           floor_div(inner->left + inner->right * remainder.constant_term(), inner->right * divisor);
  }
  return quotient + from_atom({Kind::FloorDiv,
                               {},
                               remainder,
                               divisor,
                               mlpk::floor_div(remainder.lower(), divisor),
                               mlpk::floor_div(remainder.upper(), divisor)});
}

std::optional<Term> divide_terms(Term a, const Term& b) {
  if (b.coefficient != -1 && a.coefficient % b.coefficient != 0) return std::nullopt;
  a.coefficient = b.coefficient == -1 ? checked_mul(a.coefficient, -1) : a.coefficient / b.coefficient;
  for (const AtomPtr& factor : b.factors) {
    const auto match =
        std::ranges::find_if(a.factors, [&](const AtomPtr& f) { return compare_atoms(*f, *factor) == 0; });
    if (match == a.factors.end()) return std::nullopt;
    a.factors.erase(match);
  }
  return a;
}

// Interval arithmetic forgets that two terms share a symbol. This opens up to `depth` atoms to recover that.
bool known_nonnegative(const Dim& dim, int depth) {
  const Interval range = bounds(dim);
  if (range.low >= 0) return true;
  if (range.high < 0 || depth == 0 || effort > proof_deadline) return false;
  for (const Term& term : dim.terms()) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() != 1 || atom.kind == Kind::Symbol) continue;
    const Dim rest = dim - from_term(term);
    const int64_t scale = term.coefficient;
    if (atom.kind == Kind::FloorDiv) {
      if (!atom.right.is_constant()) continue;
      const Dim slack = atom.right - 1;
      const Dim worst = scale > 0 ? atom.left - slack : atom.left;
      return known_nonnegative(rest * atom.right + worst * scale + slack, depth - 1);
    }
    const bool needs_both = (atom.kind == Kind::Min) == (scale > 0);
    const bool left = known_nonnegative(rest + atom.left * scale, depth - 1);
    return left != needs_both ? left : known_nonnegative(rest + atom.right * scale, depth - 1);
  }
  // Measured from their lower bounds, the symbols in batch*seq - seq leave no negative coefficient.
  const Dim shifted =
      dim.substitute([](const Symbol& s) { return Dim(Symbol{s.id, s.name, 0, s.max - s.min}) + s.min; });
  return shifted.lower() >= 0;
}

Dim extreme(Kind kind, const Dim& a, const Dim& b) {
  const bool smallest = kind == Kind::Min;
  if (known_le(a, b)) return smallest ? a : b;
  if (known_le(b, a)) return smallest ? b : a;
  const auto pick = [&](int64_t x, int64_t y) { return smallest ? std::min(x, y) : std::max(x, y); };
  const bool swap = compare(a, b) < 0;
  return from_atom(
      {kind, {}, swap ? b : a, swap ? a : b, pick(a.lower(), b.lower()), pick(a.upper(), b.upper())});
}

void collect_symbols(const Dim& dim, std::map<int, Symbol>& symbols) {
  for (const Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind == Kind::Symbol) symbols.emplace(atom->symbol.id, atom->symbol);
      collect_symbols(atom->left, symbols);
      collect_symbols(atom->right, symbols);
    }
  }
}

}  // namespace

int64_t part_count(const Dim& dim) { return bulk_of(dim.terms()).parts; }
int64_t dim_effort() { return effort; }

Dim::Dim(const Symbol& symbol) : Dim(from_atom({Kind::Symbol, symbol, 0, 0, symbol.min, symbol.max})) {}

Dim Dim::from_terms(int64_t constant, std::vector<Term> terms) {
  const Bulk bulk = bulk_of(terms);
  effort += 1 + bulk.parts;
  check_bulk(bulk);
  for (Term& term : terms) {
    std::ranges::sort(term.factors,
                      [](const AtomPtr& a, const AtomPtr& b) { return compare_atoms(*a, *b) < 0; });
  }
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = checked_add(constant, term.coefficient);
    } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Dim dim = constant;
  if (!merged.empty()) dim.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return dim;
}

std::span<const Term> Dim::terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }

std::optional<Symbol> Dim::as_symbol() const {
  const Atom* atom = lone_atom(*this);
  if (atom == nullptr || constant_ != 0 || atom->kind != Kind::Symbol) return std::nullopt;
  return atom->symbol;
}

int64_t Dim::lower() const { return bounds(*this).low; }
int64_t Dim::upper() const {
  const int64_t high = bounds(*this).high;
  const std::optional<Dim> split = with_quotients_apart(*this);
  return split ? std::min(high, bounds(*split).high) : high;
}

int64_t Dim::evaluate(std::span<const int64_t> values) const {
  if (is_constant()) return constant_;
  return substitute([&](const Symbol& symbol) {
           MLPK_ASSERT(symbol.id < std::ssize(values));
           return Dim(values[symbol.id]);
         })
      .constant_term();
}

Dim Dim::substitute(const std::function<Dim(const Symbol&)>& replacement) const {
  const auto replace = [&](const Atom& atom) {
    if (atom.kind == Kind::Symbol) return replacement(atom.symbol);
    const Dim left = atom.left.substitute(replacement);
    const Dim right = atom.right.substitute(replacement);
    return atom.kind == Kind::FloorDiv ? floor_div(left, right) : extreme(atom.kind, left, right);
  };
  Dim sum = constant_;
  for (const Term& term : terms()) {
    Dim value = term.coefficient;
    for (const AtomPtr& atom : term.factors) value = value * replace(*atom);
    sum = sum + value;
  }
  return sum;
}

std::vector<Symbol> Dim::symbols() const {
  std::map<int, Symbol> found;
  collect_symbols(*this, found);
  return mapped<Symbol>(found, [](const auto& entry) { return entry.second; });
}

bool Dim::uses(const Symbol& symbol) const {
  for (const Term& term : terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind == Kind::Symbol ? atom->symbol == symbol
                                     : atom->left.uses(symbol) || atom->right.uses(symbol))
        return true;
    }
  }
  return false;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    sum.constant_ = checked_add(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Term> terms = *a.terms_;
  terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
  return Dim::from_terms(checked_add(a.constant_, b.constant_), std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.constant_, b.constant_);
  check_bulk({bulk_of(a.terms()).parts * std::ssize(b.terms())});
  std::vector<Term> terms;
  for (const Term& x : terms_with_constant(a)) {
    for (Term y : terms_with_constant(b)) {
      y.coefficient = checked_mul(x.coefficient, y.coefficient);
      y.factors.insert(y.factors.end(), x.factors.begin(), x.factors.end());
      terms.push_back(std::move(y));
    }
  }
  return Dim::from_terms(0, std::move(terms));
}

int compare(const Dim& a, const Dim& b) {
  if (a.terms_ != b.terms_) {
    if (const int result = order(std::ssize(a.terms()), std::ssize(b.terms()))) return result;
    for (size_t i = 0; i < a.terms().size(); ++i) {
      if (const int result = compare_factors(a.terms()[i], b.terms()[i])) return result;
      if (const int result = order(a.terms()[i].coefficient, b.terms()[i].coefficient)) return result;
    }
  }
  return order(a.constant_, b.constant_);
}

bool ByNormalForm::operator()(std::span<const Dim> a, std::span<const Dim> b) const {
  return std::ranges::lexicographical_compare(a, b, [](auto& x, auto& y) { return compare(x, y) < 0; });
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) return 0;
  if (b.is_constant()) {
    if (b.constant_term() < 0) fail("a size is divided by {}", b.constant_term());
    return divide_by_constant(a, b.constant_term());
  }
  if (b.lower() > 0) {
    if (const auto quotient = exact_div(a, b)) return *quotient;
  }
  const int64_t least = std::max<int64_t>(b.lower(), 1);
  const int64_t lower = a.lower() < 0   ? mlpk::floor_div(a.lower(), least)
                        : b.lower() > 0 ? a.lower() / b.upper()
                                        : 0;
  return from_atom({Kind::FloorDiv, {}, a, b, lower, std::max<int64_t>(a.upper(), 0) / least});
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }
Dim floor_mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }

// Long division: terms are in graded order, so each step removes the remainder's leading term.
std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  const Term lead = terms_with_constant(b).front();
  Dim quotient = 0;
  for (Dim remainder = a; remainder != 0;) {
    const auto step = divide_terms(terms_with_constant(remainder).front(), lead);
    if (!step || quotient.terms().size() >= kLongestQuotient) return std::nullopt;
    quotient = quotient + from_term(*step);
    remainder = remainder - from_term(*step) * b;
  }
  return quotient;
}

Dim min(const Dim& a, const Dim& b) { return extreme(Kind::Min, a, b); }
Dim max(const Dim& a, const Dim& b) { return extreme(Kind::Max, a, b); }

bool known_le(const Dim& a, const Dim& b) {
  if (a.upper() <= b.lower()) return true;
  if (a.lower() > b.upper()) return false;
  constexpr int kDepth = 6;
  if (proof_deadline) return known_nonnegative(b - a, kDepth);

  struct Proof {
    Proof() { proof_deadline = effort + kProofEffort; }
    Proof(const Proof&) = delete;
    Proof& operator=(const Proof&) = delete;
    ~Proof() { proof_deadline.reset(); }
  };
  try {
    const Proof proof;
    return known_nonnegative(b - a, kDepth);
  } catch (const Error&) {
    return false;  // a formula on the way was too large
  }
}

Dim bound_of(const Dim& dim, const std::function<bool(const Symbol&)>& is_unknown) {
  if (std::ranges::none_of(dim.symbols(), is_unknown)) return dim;
  const Dim at_most = dim.substitute(
      [&](const Symbol& symbol) { return is_unknown(symbol) ? Dim(symbol.max) : Dim(symbol); });
  return known_le(dim, at_most) ? at_most : Dim(dim.upper());
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Shape to_shape(std::span<const int64_t> extents) { return {extents.begin(), extents.end()}; }

std::optional<std::vector<int64_t>> to_extents(std::span<const Dim> dims) {
  std::vector<int64_t> extents;
  for (const Dim& dim : dims) {
    if (!dim.is_constant()) return std::nullopt;
    extents.push_back(dim.constant_term());
  }
  return extents;
}

Shape dense_strides(std::span<const Dim> shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace mlpk::ir
