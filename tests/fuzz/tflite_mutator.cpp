// Changes one number of a TFLite model in place, and mostly leaves its offsets alone.
#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "tests/fuzz/mutation.h"

namespace mlpk::fuzz {
namespace {

constexpr size_t kWord = 4;

// Follows the tables of a file that may be damaged, and lists where their values lie.
class Walker {
 public:
  Walker(const uint8_t* data, size_t size) : data_(data), size_(size) {}

  struct Site {
    size_t position = 0;
    bool is_real = false;
  };

  // The numbers are those of the fields in the format's schema.
  std::vector<Site> sites() && {
    const size_t model = follow(0);
    for (const size_t code : tables(model, 1)) scalars(code, {0, 3});
    for (const size_t buffer : tables(model, 4)) list(buffer, 0);
    for (const size_t signature : tables(model, 7)) scalars(signature, {4});
    for (const size_t graph : tables(model, 2)) {
      for (const size_t entry : tables(graph, 0)) tensor(entry);
      for (const size_t entry : tables(graph, 3)) node(entry);
      list(graph, 1);
      list(graph, 2);
    }
    return std::move(sites_);
  }

 private:
  void tensor(size_t table) {
    scalars(table, {1, 2, 5});
    list(table, 0);
    list(table, 7);
    const size_t quantization = follow_field(table, 4);
    list(quantization, 2, true);
    list(quantization, 3);
    scalars(quantization, {6});
  }

  void node(size_t table) {
    list(table, 1);
    list(table, 2);
    list(table, 5);
    scalars(table, {0});
    scalars(follow_field(table, 4), {0, 1, 2, 3, 4, 5, 6, 7});
  }

  template <class T>
  T read(size_t position) const {
    T value = 0;
    if (position < size_ && sizeof(T) <= size_ - position) std::memcpy(&value, data_ + position, sizeof(T));
    return value;
  }

  // Position 0 stands for what is absent.
  size_t follow(size_t position) const { return position + read<uint32_t>(position); }

  size_t field(size_t table, size_t number) const {
    const size_t fields = table - read<int32_t>(table);
    const size_t entry = kWord + 2 * number;
    const size_t offset = table != 0 && entry < read<uint16_t>(fields) ? read<uint16_t>(fields + entry) : 0;
    return offset == 0 ? 0 : table + offset;
  }

  size_t follow_field(size_t table, size_t number) const {
    return field(table, number) == 0 ? 0 : follow(field(table, number));
  }

  std::vector<size_t> tables(size_t table, size_t number) const {
    constexpr size_t kMost = 64;
    const size_t start = follow_field(table, number);
    std::vector<size_t> found(start == 0 ? 0 : std::min<size_t>(read<uint32_t>(start), kMost));
    for (size_t i = 0; i < found.size(); ++i) found[i] = follow(start + (i + 1) * kWord);
    return found;
  }

  void add(size_t position, bool is_real = false) {
    if (position != 0 && position + kWord <= size_) sites_.push_back({position, is_real});
  }

  void scalars(size_t table, std::initializer_list<size_t> numbers) {
    for (const size_t number : numbers) add(field(table, number));
  }

  // The length, and the first words.
  void list(size_t table, size_t number, bool is_real = false) {
    constexpr size_t kMost = 8;
    const size_t start = follow_field(table, number);
    if (start == 0) return;
    add(start);
    for (size_t i = 1; i <= std::min<size_t>(read<uint32_t>(start), kMost); ++i)
      add(start + i * kWord, is_real);
  }

  const uint8_t* data_;
  size_t size_;
  std::vector<Site> sites_;
};

}  // namespace
}  // namespace mlpk::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace mlpk::fuzz;  // NOLINT(google-build-using-namespace)
  Dice dice(seed);
  const std::vector<Walker::Site> sites = Walker(data, size).sites();
  if (sites.empty() || dice.one_in(6)) return LLVMFuzzerMutate(data, size, max_size);

  const auto [position, is_real] = sites[dice.below(sites.size())];
  int32_t word = 0;
  std::memcpy(&word, data + position, kWord);
  word = is_real || dice.one_in(20) ? std::bit_cast<int32_t>(dice.real())
                                    : static_cast<int32_t>(dice.integer(word, 32));
  // The width of a field is not in the file, but one of a byte seldom starts a word.
  std::memcpy(data + position, &word, position % kWord == 0 ? kWord : 1);
  return size;
}
