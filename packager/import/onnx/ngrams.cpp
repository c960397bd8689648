// TfIdfVectorizer. Strings first become their positions in the pool. An n-gram is found by walking a trie,
// one level for each of its tokens. A level is a table of keys, each made of a prefix's position in the level
// before and the next token's position in the vocabulary. Whatever is not found has its table's size as its
// position, which is in no key.
#include <algorithm>
#include <map>

#include "packager/import/onnx/ml_scores.h"
#include "packager/ops/lookup.h"

namespace mlpk::import {

namespace {

// Distinct keys, in the order in which they were first seen.
class Table {
 public:
  int64_t insert(int64_t key) {
    const auto [entry, fresh] = positions_.emplace(key, size());
    if (fresh) keys_.push_back(key);
    return entry->second;
  }
  int64_t size() const { return std::ssize(keys_); }
  Value find(Builder& b, Value x) const {
    return ops::find_key(b, x, Tensor::from_ints(DType::I64, {size()}, keys_));
  }

 private:
  std::map<int64_t, int64_t> positions_;
  Ints keys_;
};

struct Trie {
  Table vocabulary;
  int64_t radix = 0;          // of a key: more than any position in the vocabulary
  std::vector<Table> levels;  // by length, less one
  std::vector<Ints> ngrams;   // for each level's positions and one more: the n-gram's number, or else `count`
};

// Gives the input's tokens too, as [rows, tokens] of the same integers.
Ints read_pool(Context& c, Value& rows) {
  if (!c.has_attr("pool_strings")) {
    rows = feature_rows(c, DType::I64);
    return c.ints_attr("pool_int64s");
  }
  std::map<std::string, int64_t> numbers;
  Labels words;
  const Ints pool = mapped<int64_t>(c.strings_attr("pool_strings"), [&](const std::string& word) {
    if (numbers.try_emplace(word, std::ssize(words)).second) words.push_back(word);
    return numbers.at(word);
  });
  rows = c.builder().with_rank(ops::find_string(c.builder(), c.text(0), words), 2);
  return pool;
}

Trie read_trie(Context& c, const Ints& pool, int64_t count) {
  Ints starts = c.ints_attr("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) fail("ngram_counts must rise, within the pool");

  Trie trie = {.radix = std::ssize(pool) + 1};
  trie.levels.resize(starts.size() - 1);
  trie.ngrams.resize(starts.size() - 1);
  int64_t ngram = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t first = starts[length - 1]; first < starts[length]; first += length) {
      if (first + length > starts[length] || ngram == count) {
        fail("the pool does not fit ngram_counts and ngram_indexes");
      }
      int64_t prefix = 0;
      for (int64_t i = 0; i < length; ++i) {
        prefix = trie.levels[i].insert(prefix * trie.radix + trie.vocabulary.insert(pool[first + i]));
      }
      trie.ngrams[length - 1].resize(trie.levels[length - 1].size(), count);
      trie.ngrams[length - 1][prefix] = ngram++;
    }
  }
  for (size_t i = 0; i < trie.levels.size(); ++i) trie.ngrams[i].resize(trie.levels[i].size() + 1, count);
  return trie;
}

// For each length that counts, the numbers of the n-grams at [row, first token, distance between tokens].
Values find_ngrams(Context& c, const Trie& trie, Value rows) {
  Builder& b = c.builder();
  const int64_t shortest = c.int_attr("min_gram_length");
  const int64_t longest = std::min(c.int_attr("max_gram_length"), std::ssize(trie.levels));
  const int64_t skips = std::clamp<int64_t>(c.int_attr("max_skip_count"), 0, rows.dim(1).upper());
  const Value known = trie.vocabulary.find(b, rows);
  const Value tokens = b.pad(known, {0, 0}, {0, 1}, static_cast<double>(trie.vocabulary.size()));
  const Value distances = b.add(b.iota(skips + 1), 1.0);

  Values found;
  Value positions = b.iota(rows.dim(1), 0, 2);
  Value prefixes = b.size(0);
  for (int64_t length = 1; length <= longest; ++length) {
    if (length > 1) {
      const Value ahead = b.add(positions, distances);
      positions = b.min(ahead, b.size(rows.dim(1)));
    }
    const Value shifted = b.mul(prefixes, static_cast<double>(trie.radix));
    prefixes = trie.levels[length - 1].find(b, b.add(shifted, b.take(tokens, positions, 1)));
    if (length >= shortest) found.push_back(b.take(b.ints(trie.ngrams[length - 1]), prefixes, 0));
  }
  return found;
}

void tf_idf_vectorizer(Context& c) {
  Builder& b = c.builder();
  Ints columns = c.ints_attr("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) > INT32_MAX) {
    fail("ngram_indexes must hold a column for each n-gram");
  }
  Value rows;
  const Trie trie = read_trie(c, read_pool(c, rows), std::ssize(columns));
  const std::string mode = c.choice_attr("mode", {"TF", "IDF", "TFIDF"});
  std::vector<float> listed = c.floats_attr("weights", {});
  if (mode == "TF" || listed.empty()) listed.assign(columns.size(), 1);

  // Whatever is no n-gram goes to one more column, which is cut off.
  const int64_t width = std::ranges::max(columns) + 1;
  const Value weights = b.pad(float_table(b, "weights", listed, {std::ssize(columns)}), {0}, {1}, 0.0);
  columns.push_back(width);
  Value y = b.full(DType::F32, {rows.dim(0), width + 1}, 0);
  for (const Value ngrams : find_ngrams(c, trie, rows)) {
    const Value targets = b.take(b.ints(columns), ngrams, 0);
    y = b.scatter(y, {0, ir::kIndexed}, {targets}, b.take(weights, ngrams, 0),
                  mode == "IDF" ? Reduction::Replace : Reduction::Sum);
  }
  y = b.slice(y, 1, 0, width);
  c.output(c.datum(0).value.rank() == 1 ? b.squeeze(y, 0) : y);
}

}  // namespace

std::vector<Operator> ngram_operators() { return {Operator("TfIdfVectorizer", tf_idf_vectorizer).since(9)}; }

}  // namespace mlpk::import
