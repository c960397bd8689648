#include "formats/tflite/table.h"

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstring>

#include "formats/base/error.h"

namespace mlpk::tflite {
namespace {

constexpr size_t kOffsetBytes = sizeof(flatbuffers::uoffset_t);

// In a larger file the structure comes first, and the weights follow it.
constexpr size_t kLargestStructure = FLATBUFFERS_MAX_BUFFER_SIZE - 1;

void require(bool verified, size_t position) {
  if (!verified) fail("it is damaged or cut short: what starts at byte {} does not fit the file", position);
}

}  // namespace

struct Table::Source {
  explicit Source(const Bytes& bytes)
      : file(bytes),
        base(reinterpret_cast<const uint8_t*>(bytes.data())),
        verifier(base, std::min(bytes.size(), kLargestStructure), {.max_tables = 1U << 26}),
        allowance(bytes.size() * 16 + (size_t{1} << 24)) {}

  // Where the offset that is stored at a position leads.
  size_t follow(size_t position) const {
    const size_t offset = verifier.VerifyOffset(position);
    require(offset != 0, position);
    return position + offset;
  }

  // Many tables may share one long vector, which would let a small file take any amount of memory.
  void charge(size_t bytes) {
    if (bytes > allowance) fail("it is damaged: its tables refer to far more data than it holds");
    allowance -= bytes;
  }

  Bytes file;
  const uint8_t* base;
  flatbuffers::Verifier verifier;
  size_t allowance;
};

Table::Table(std::shared_ptr<Source> source, size_t position)
    : source_(std::move(source)), start_(source_->base + position) {
  require(source_->verifier.VerifyTableStart(start_), position);
  source_->verifier.EndTable();
}

Table Table::root(const Bytes& file) {
  auto source = std::make_shared<Source>(file);
  const size_t position = source->follow(0);
  return {std::move(source), position};
}

size_t Table::position_of(int field) const {
  if (start_ == nullptr) return 0;
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(start_);
  const size_t offset = table->GetOptionalFieldOffset(
      flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field)));
  return offset == 0 ? 0 : static_cast<size_t>(start_ - source_->base) + offset;
}

bool Table::has(int field) const { return position_of(field) != 0; }

int Table::field_limit() const {
  if (start_ == nullptr) return 0;
  const uint8_t* vtable = reinterpret_cast<const flatbuffers::Table*>(start_)->GetVTable();
  int limit = std::max(flatbuffers::ReadScalar<flatbuffers::voffset_t>(vtable) / 2 - 2, 0);
  while (limit > 0 && !has(limit - 1)) --limit;
  return limit;
}

template <class T>
T Table::scalar(int field, T fallback) const {
  const size_t position = position_of(field);
  if (position == 0) return fallback;
  require(source_->verifier.Verify(position, sizeof(T)), position);
  T value;
  std::memcpy(&value, source_->base + position, sizeof(T));
  return value;
}

Table::Items Table::items(int field, size_t item_bytes) const {
  if (!has(field)) return {};
  const size_t position = source_->follow(position_of(field));
  require(source_->verifier.VerifyVectorOrString(source_->base + position, item_bytes), position);
  return {position + kOffsetBytes, flatbuffers::ReadScalar<flatbuffers::uoffset_t>(source_->base + position)};
}

template <class T>
std::vector<T> Table::vector(int field) const {
  const Items found = items(field, sizeof(T));
  if (found.count == 0) return {};
  source_->charge(found.count * sizeof(T));
  std::vector<T> values(found.count);
  std::memcpy(values.data(), source_->base + found.position, found.count * sizeof(T));
  return values;
}

template int8_t Table::scalar(int, int8_t) const;
template uint8_t Table::scalar(int, uint8_t) const;
template int32_t Table::scalar(int, int32_t) const;
template uint32_t Table::scalar(int, uint32_t) const;
template uint64_t Table::scalar(int, uint64_t) const;
template float Table::scalar(int, float) const;
template std::vector<uint8_t> Table::vector(int) const;
template std::vector<uint16_t> Table::vector(int) const;
template std::vector<int64_t> Table::vector(int) const;
template std::vector<float> Table::vector(int) const;

std::vector<int64_t> Table::integers(int field) const {
  const std::vector<int32_t> values = vector<int32_t>(field);
  return {values.begin(), values.end()};
}

Bytes Table::bytes(int field) const {
  const Items found = items(field, 1);
  return found.count == 0 ? Bytes() : source_->file.slice(found.position, found.count);
}

std::string Table::string(int field) const {
  const std::vector<uint8_t> letters = vector<uint8_t>(field);
  return {letters.begin(), letters.end()};
}

Table Table::table(int field) const {
  return has(field) ? Table(source_, source_->follow(position_of(field))) : Table();
}

std::vector<Table> Table::tables(int field) const {
  const Items found = items(field, kOffsetBytes);
  if (found.count > 0) source_->charge(found.count * sizeof(Table));
  std::vector<Table> result;
  result.reserve(found.count);
  for (size_t i = 0; i < found.count; ++i) {
    result.push_back({source_, source_->follow(found.position + i * kOffsetBytes)});
  }
  return result;
}

}  // namespace mlpk::tflite
