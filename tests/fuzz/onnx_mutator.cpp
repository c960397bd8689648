// Changes one field of an ONNX model, at any depth, and keeps the encoding whole.
#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "tests/fuzz/mutation.h"

namespace mlpk::fuzz {
namespace {

using protozero::pbf_wire_type;

enum Kind : uint8_t {
  Model,
  Graph,
  Node,
  Attribute,
  Tensor,
  Sparse,
  Function,
  Value,
  Type,
  Wrap,
  Shaped,
  Shape,
  Flat
};

using Place = std::pair<Kind, uint32_t>;  // a field of a kind of message

const std::map<Place, Kind>& inner_messages() {
  static const std::map<Place, Kind> kinds = {
      {{Model, 7}, Graph},         {{Model, 8}, Flat},       {{Model, 25}, Function}, {{Graph, 1}, Node},
      {{Graph, 5}, Tensor},        {{Graph, 11}, Value},     {{Graph, 12}, Value},    {{Graph, 15}, Sparse},
      {{Node, 5}, Attribute},      {{Attribute, 5}, Tensor}, {{Attribute, 6}, Graph}, {{Tensor, 13}, Flat},
      {{Sparse, 1}, Tensor},       {{Sparse, 2}, Tensor},    {{Function, 7}, Node},   {{Function, 9}, Flat},
      {{Function, 11}, Attribute}, {{Value, 2}, Type},       {{Type, 1}, Shaped},     {{Type, 4}, Wrap},
      {{Type, 9}, Wrap},           {{Wrap, 1}, Type},        {{Shaped, 2}, Shape},    {{Shape, 1}, Flat}};
  return kinds;
}

constexpr uint32_t kDims = 1;
constexpr uint32_t kRawData = 9;

struct Field {
  uint32_t number = 0;
  pbf_wire_type type = pbf_wire_type::varint;
  int64_t integer = 0;
  std::string bytes;
};

using Fields = std::vector<Field>;

Fields parse(const std::string& message) {
  Fields fields;
  for (protozero::pbf_reader reader(message); reader.next();) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    switch (field.type) {
      case pbf_wire_type::varint: field.integer = reader.get_int64(); break;
      case pbf_wire_type::fixed32: field.integer = reader.get_fixed32(); break;
      case pbf_wire_type::fixed64: field.integer = reader.get_sfixed64(); break;
      default: field.bytes = reader.get_string();
    }
  }
  return fields;
}

std::string serialize(const Fields& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Field& field : fields) {
    switch (field.type) {
      case pbf_wire_type::varint: writer.add_int64(field.number, field.integer); break;
      case pbf_wire_type::fixed32: writer.add_fixed32(field.number, field.integer); break;
      case pbf_wire_type::fixed64: writer.add_sfixed64(field.number, field.integer); break;
      default: writer.add_bytes(field.number, field.bytes);
    }
  }
  return message;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : dice_(seed) {}

  std::string mutate(const std::string& message, Kind kind) {
    Fields fields = parse(message);
    if (fields.empty()) return message;
    const size_t at = choose(fields, kind);
    const Place place = {kind, fields[at].number};
    const Field other = exchange(place, fields[at]);
    const auto inner = inner_messages().find(place);
    if (inner != inner_messages().end() && !dice_.one_in(kind == Model ? 50 : 5)) {
      fields[at].bytes = mutate(fields[at].bytes, inner->second);
    } else {
      const int64_t elements = element_count(fields);
      change(fields, at, other, place);
      if (kind == Tensor) refill(fields, elements);
    }
    return serialize(fields);
  }

 private:
  // Prefers the fields that hold messages.
  size_t choose(const Fields& fields, Kind kind) {
    size_t at = dice_.below(fields.size());
    for (int tries = kind == Model ? 4 : 0; tries > 0 && fields[at].bytes.size() < 24; --tries)
      at = dice_.below(fields.size());
    return at;
  }

  // Remembers a field, and gives one that was seen in the same place, mostly in another model.
  Field exchange(const Place& place, const Field& field) {
    constexpr size_t kRemembered = 512;
    static std::map<Place, Fields> seen;
    Fields& list = seen[place];
    if (list.size() < kRemembered) list.push_back(field);
    return std::exchange(list[dice_.below(list.size())], field);
  }

  void change(Fields& fields, size_t at, const Field& other, const Place& place) {
    const auto position = fields.begin() + static_cast<ptrdiff_t>(at);
    Field& field = *position;
    const bool is_number = field.type != pbf_wire_type::length_delimited || place == Place{Tensor, kRawData};
    switch (dice_.below(is_number ? 12 : 5)) {
      case 0: fields.erase(position); return;
      case 1: fields.insert(position, dice_.one_in(2) ? other : Field(field)); return;
      case 2: std::swap(field, fields[dice_.below(fields.size())]); return;
      case 3:
      case 4:
        field = place.first == Node && dice_.one_in(8) ? Field{field.number, field.type} : other;
        return;
      default: change_number(field);
    }
  }

  void change_number(Field& field) {
    const int64_t real = std::bit_cast<uint32_t>(dice_.real());
    if (field.type != pbf_wire_type::length_delimited) {
      field.integer = field.type == pbf_wire_type::fixed32 ? real : dice_.integer(field.integer, 64);
      return;
    }
    const size_t width = field.bytes.size() % 8 == 0 && !dice_.one_in(4) ? 8 : 4;
    if (field.bytes.size() < width) return;
    const int64_t number =
        width == 4 && dice_.one_in(2) ? real : dice_.integer(0, static_cast<int>(width) * 8);
    std::memcpy(&field.bytes[dice_.below(field.bytes.size() / width) * width], &number, width);
  }

  // Of a tensor, or -1 if there are many.
  static int64_t element_count(const Fields& fields) {
    constexpr int64_t kMost = 1024;
    int64_t count = 1;
    for (const Field& field : fields) {
      if (field.number != kDims) continue;
      if (field.integer < 0 || (count > 0 && field.integer > kMost / count)) return -1;
      count *= field.integer;
    }
    return count;
  }

  // Makes a tensor's data fit its new shape.
  static void refill(Fields& fields, int64_t before) {
    const int64_t after = element_count(fields);
    const auto data = std::ranges::find(fields, kRawData, &Field::number);
    if (before > 0 && after >= 0 && data != fields.end())
      data->bytes.resize(data->bytes.size() / before * after);
  }

  Dice dice_;
};

}  // namespace
}  // namespace mlpk::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  constexpr unsigned kShareOfPlain = 10;
  if (seed % kShareOfPlain == 0) return LLVMFuzzerMutate(data, size, max_size);
  try {
    const std::string model = mlpk::fuzz::Mutator(seed).mutate({data, data + size}, mlpk::fuzz::Model);
    if (model.size() > max_size) return size;
    std::ranges::copy(model, data);
    return model.size();
  } catch (const protozero::exception&) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
}
