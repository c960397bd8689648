#include "packager/tokenizer/tables.h"

#include <bit>
#include <cstring>
#include <deque>

#include "formats/base/error.h"

namespace mlpk::tokenizer {
namespace {

constexpr size_t kMostWords = size_t{1} << 26;
constexpr size_t kMostNodes = size_t{1} << 24;
constexpr size_t kLongestProbe = 4096;

}  // namespace

PointValues& PointValues::set(const CodePoints& points, uint32_t value) {
  for (const auto& [first, last] : points)
    std::fill(values.begin() + first, values.begin() + last + 1, value);
  return *this;
}

uint32_t Tables::words(std::span<const uint32_t> words) {
  if (words_.size() + words.size() > kMostWords)
    fail("its tables would take more than {} bytes", kMostWords * sizeof(uint32_t));
  words_.insert(words_.end(), words.begin(), words.end());
  return static_cast<uint32_t>(words_.size() - words.size());
}

uint32_t Tables::list(std::span<const uint32_t> words) {
  const uint32_t position = this->words(Words{static_cast<uint32_t>(words.size())});
  this->words(words);
  return position;
}

uint32_t Tables::ids(std::span<const int64_t> ids) { return list(Words(ids.begin(), ids.end())); }

uint32_t Tables::string(std::string_view text) {
  if (const auto known = strings_.find(text); known != strings_.end()) return known->second;
  Words own(1 + (text.size() + 3) / 4);
  own[0] = static_cast<uint32_t>(text.size());
  text.copy(reinterpret_cast<char*>(own.data() + 1), text.size());
  return strings_[std::string(text)] = words(own);
}

uint32_t Tables::points(const PointValues& points) {
  constexpr size_t kBlock = 256;
  Words index;
  for (const uint32_t* start = points.values.data(); index.size() * kBlock < points.values.size();
       start += kBlock) {
    if (!index.empty() && std::memcmp(start, start - kBlock, kBlock * sizeof *start) == 0) {
      index.push_back(index.back());
      continue;
    }
    const auto [block, is_new] = blocks_.try_emplace(Words(start, start + kBlock));
    if (is_new) block->second = words(block->first);
    index.push_back(block->second);
  }
  return words(index);
}

// A node is a run of the sorted keys that have `depth` bytes in common.
uint32_t Tables::trie(const std::map<std::string, uint32_t>& values) {
  struct Run {
    size_t begin, end, depth;
  };
  const std::vector<std::pair<std::string_view, uint32_t>> keys(values.begin(), values.end());
  Words nodes;
  size_t count = 1;
  for (std::deque<Run> runs = {{0, keys.size(), 0}}; !runs.empty(); runs.pop_front()) {
    auto [begin, end, depth] = runs.front();
    nodes.push_back(static_cast<uint32_t>(count << 8) |
                    (depth == 0 ? 0 : static_cast<uint8_t>(keys[begin].first[depth - 1])));
    nodes.push_back(begin < end && keys[begin].first.size() == depth ? keys[begin++].second : MLPK_NONE);
    for (size_t next = begin; begin < end; begin = next, ++count) {
      while (next < end && keys[next].first[depth] == keys[begin].first[depth]) ++next;
      runs.push_back({begin, next, depth + 1});
    }
    if (count >= kMostNodes) fail("its tokens have more than {} different starts", kMostNodes);
  }
  nodes.insert(nodes.end(), {static_cast<uint32_t>(count << 8), MLPK_NONE});
  return words(nodes);
}

uint32_t Tables::pairs(const std::map<std::pair<uint32_t, uint32_t>, uint32_t>& values) {
  const size_t mask = std::bit_ceil(2 * values.size() + 1) - 1;
  Words slots(1 + 3 * (mask + 1), MLPK_NONE);
  slots[0] = static_cast<uint32_t>(mask);
  for (const auto& [keys, value] : values) {
    const size_t start = mlpk_pair_hash(keys.first, keys.second);
    size_t place = start;
    while (slots[3 + 3 * (place & mask)] != MLPK_NONE) ++place;
    if (place - start > kLongestProbe) fail("too many of its merges have one hash");
    std::ranges::copy(std::array{keys.first, keys.second, value}, &slots[1 + 3 * (place & mask)]);
  }
  return words(slots);
}

Tensor Tables::finish(std::span<const std::byte> head) {
  std::ranges::copy(head, reinterpret_cast<std::byte*>(words_.data()));
  return Tensor::from_bytes(DType::I32, {std::ssize(words_)}, words_.data());
}

}  // namespace mlpk::tokenizer
