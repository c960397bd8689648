// Symbolic sizes: integer polynomials over bounded symbols, with opaque floor division, min and max.
//
// A Dim is kept in a normal form, so == means "the same polynomial". Dims that are not == may still be
// equal at run time; ask known_le() for what the bounds prove, and Builder::require_le() for the rest.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mlpk::ir {

// A size that is known only at the call. Within a graph, `id` is its identity, its position in
// Signature::symbols, and its index in the `dims` array of generated code.
struct Symbol {
  int id = 0;
  std::string name;
  int64_t min = 0;
  int64_t max = 0;
  // Of a free dimension whose values do not all fit the model: first, first + step, ... do. 0 for no such
  // rule.
  int64_t step = 0;
  int64_t first = 0;

  bool operator==(const Symbol& other) const { return id == other.id; }
};

struct Atom;

// coefficient * factors[0] * factors[1] * ...
struct Term {
  int64_t coefficient = 0;
  std::vector<std::shared_ptr<const Atom>> factors;
};

class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): sizes mix freely
  explicit Dim(const Symbol& symbol);           // a constant if the symbol has only one value

  // The value is constant_term() plus the sum of terms().
  int64_t constant_term() const { return constant_; }
  std::span<const Term> terms() const;

  bool is_constant() const { return terms_ == nullptr; }
  std::optional<int64_t> constant() const { return is_constant() ? std::optional(constant_) : std::nullopt; }
  std::optional<Symbol> as_symbol() const;

  // Bounds that hold for all values of the symbols. They are not always attained.
  int64_t lower() const;
  int64_t upper() const;

  // `values` is indexed by symbol id.
  int64_t evaluate(std::span<const int64_t> values) const;
  Dim substitute(const std::function<Dim(const Symbol&)>& replacement) const;
  std::vector<Symbol> symbols() const;  // each once, by id
  bool uses(const Symbol& symbol) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend bool operator==(const Dim& a, const Dim& b) { return compare(a, b) == 0; }

  // A total order on the normal form, for containers. It says nothing about magnitude.
  friend int compare(const Dim& a, const Dim& b);

  static Dim from_terms(int64_t constant, std::vector<Term> terms);

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max };
  Kind kind = Kind::Symbol;
  Symbol symbol;  // for Kind::Symbol
  Dim left;       // for the others
  Dim right;
  int64_t lower = 0;
  int64_t upper = 0;
};

// The divisor must not be negative. Division by a size that is zero at run time gives zero.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
std::optional<Dim> exact_div(const Dim& a, const Dim& b);  // where b divides a as a polynomial
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

// True only where the bounds prove it.
bool known_le(const Dim& a, const Dim& b);
inline bool known_lt(const Dim& a, const Dim& b) { return known_le(a + 1, b); }

// An upper bound that uses none of the unknown symbols.
Dim bound_of(const Dim& dim, const std::function<bool(const Symbol&)>& is_unknown);

// "2*seq + 1", "floordiv(seq, 2)", "min(seq, 8)"
std::string to_string(const Dim& dim);

// The same as a C expression of type int64_t, with `spell` naming each symbol. It may call
// mlpk_floordiv, mlpk_min_i64 and mlpk_max_i64, which the prelude defines.
std::string to_c(const Dim& dim, const std::function<std::string(const Symbol&)>& spell);

using Shape = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
Shape to_shape(std::span<const int64_t> extents);
std::optional<std::vector<int64_t>> to_extents(std::span<const Dim> dims);  // if all are constant
Shape dense_strides(std::span<const Dim> shape);                            // row-major, in elements
std::string to_string(std::span<const Dim> dims);                           // "[1,seq,384]"

// An order for keeping lists of sizes in a map. It says nothing about magnitude.
struct ByNormalForm {
  bool operator()(std::span<const Dim> a, std::span<const Dim> b) const;
};

// The factors of all its terms, and of the formulas inside them.
int64_t part_count(const Dim& dim);

// The parts of all formulas made so far. Their operators take no context, so the count is the thread's.
int64_t dim_effort();

}  // namespace mlpk::ir
