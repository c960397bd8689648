#include "formats/onnx/message.h"

#include <limits>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"

namespace mlpk::onnx {
namespace {

using protozero::pbf_wire_type;

template <class Read>
auto checked(Read read) {
  try {
    return read();
  } catch (const protozero::exception&) {
    fail("its protobuf encoding is damaged or cut short");
  }
}

}  // namespace

Message::Message(std::string_view bytes, int depth) : reader_(bytes.data(), bytes.size()), depth_(depth) {
  if (depth > model_limits::kMessageNesting)
    fail("its subgraphs or types nest messages more than {} deep", model_limits::kMessageNesting);
  if (bytes.size() > std::numeric_limits<uint32_t>::max()) fail("it is larger than protobuf allows");
}

bool Message::next() {
  unread_ = checked([&] {
    if (unread_) reader_.skip();
    return reader_.next();
  });
  return unread_;
}

void Message::consume(pbf_wire_type type) {
  if (reader_.wire_type() != type) fail("its protobuf field {} has the wrong encoding", field());
  unread_ = false;
}

int64_t Message::integer() {
  consume(pbf_wire_type::varint);
  return checked([&] { return reader_.get_int64(); });
}

float Message::real() {
  consume(pbf_wire_type::fixed32);
  return checked([&] { return reader_.get_float(); });
}

std::string_view Message::bytes() {
  consume(pbf_wire_type::length_delimited);
  const protozero::data_view view = checked([&] { return reader_.get_view(); });
  return {view.data(), view.size()};
}

void Message::append_integers(std::vector<int64_t>& values) {
  if (reader_.wire_type() == pbf_wire_type::varint) {
    values.push_back(integer());
    return;
  }
  consume(pbf_wire_type::length_delimited);
  checked([&] {
    for (const int64_t value : reader_.get_packed_int64()) values.push_back(value);
  });
}

void Message::append_fixed(size_t width, std::string& values) {
  if (reader_.wire_type() == pbf_wire_type::length_delimited) {
    const std::string_view packed = bytes();
    if (packed.size() % width != 0) fail("its protobuf field {} ends within a number", field());
    values += packed;
    return;
  }
  consume(width == 4 ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64);
  const uint64_t bits = checked([&] { return width == 4 ? reader_.get_fixed32() : reader_.get_fixed64(); });
  values.append(reinterpret_cast<const char*>(&bits), width);
}

void read_entry(Message message, std::map<std::string, std::string>& entries) {
  std::string key;
  std::string value;
  while (message.next()) {
    if (message.field() == 1) key = message.text();
    if (message.field() == 2) value = message.text();
  }
  entries[key] = value;
}

}  // namespace mlpk::onnx
