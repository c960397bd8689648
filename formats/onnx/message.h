// Walks the fields of one protobuf message in place. protozero only asserts that a field has the wire type
// that its reader expects; this checks, and throws Error for any damage.
#pragma once

#include <cstdint>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace mlpk::onnx {

class Message {
 public:
  explicit Message(std::string_view bytes, int depth = 0);

  // Moves to the next field, past the current one if nothing read it.
  bool next();
  uint32_t field() const { return reader_.tag(); }

  int64_t integer();
  float real();
  std::string_view bytes();
  std::string text() { return std::string(bytes()); }
  Message message() { return Message(bytes(), depth_ + 1); }

  // For repeated fields, packed or not.
  void append_integers(std::vector<int64_t>& values);
  void append_fixed(size_t width, std::string& values);  // the bytes of floats (4) or doubles (8)

 private:
  void consume(protozero::pbf_wire_type type);

  protozero::pbf_reader reader_;
  int depth_;
  bool unread_ = false;
};

// Adds a StringStringEntryProto.
void read_entry(Message message, std::map<std::string, std::string>& entries);

}  // namespace mlpk::onnx
