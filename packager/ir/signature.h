// What a caller sees of a function.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/base/lists.h"
#include "formats/package/generated/spec.h"
#include "formats/size/dim.h"
#include "formats/tensor/dtype.h"

namespace mlpk::ir {

struct Type {
  DType dtype = DType::F32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim size() const { return product(shape); }
  int64_t most_bytes() const { return size().upper() * byte_size(dtype); }
  bool operator==(const Type&) const = default;
};

// "f32[1,seq,384]"
inline std::string to_string(const Type& type) {
  return std::string(name(type.dtype)) + to_string(type.shape);
}

// What a tensor's integers stand for: real = (stored - zero) * scale.
struct Affine {
  float scale = 1;
  int32_t zero = 0;
  bool operator==(const Affine&) const = default;
};

enum class Role : uint8_t {
  Numbers,
  Text,       // i64 spans: see formats/tensor/text.h
  TextBytes,  // the u8 vector into which all the spans of its side point
  Generator,  // state that counts the calls, from a start that the seed decides
  Utf8,       // a u8 vector that is one text
  Picture,    // u8 [height, width, 3]
  Stored,     // of a Part: what one gives under this name, another takes
};

// See stream/stream.h.
struct Stream {
  int axis = 0;
  int64_t delay = 0;
};

struct Port {
  std::string name;  // the model's own, whatever characters it holds
  Type type;
  // For an integer output that stands for strings: the string for each value.
  // For scores that came out of a map: the key of each column.
  std::vector<std::string> labels;
  std::optional<Affine> quantization;
  std::optional<int> row_axis;        // along which rows are independent: see rows.h
  spec::Preprocessing preprocessing;  // as far as the model or its folder states it
  Role role = Role::Numbers;
  std::optional<double> fallback;  // of a scalar input that may be left out
  std::optional<Stream> stream;
};

// An output that is kept in the instance and is an input of the next call. It starts as zeros, with each
// free dimension that only state inputs have at its lower bound. Neither port is a parameter of the call.
struct State {
  int input = 0;
  int output = 0;
  bool is_ring = false;  // see stream/timeline.h
};

struct Signature {
  // By id. The first `free_symbols` are the free dimensions, and each dimension of an input is a constant
  // or exactly one of them. The function itself sets the rest from its data, and outputs may use them.
  std::vector<Symbol> symbols;
  int free_symbols = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> states;
};

// Whether an input that is no state has this size.
inline bool is_set_by_caller(const Signature& signature, const Dim& size) {
  for (int i = 0; i < std::ssize(signature.inputs); ++i) {
    if (!contains(signature.states, i, &State::input) && contains(signature.inputs[i].type.shape, size))
      return true;
  }
  return false;
}

inline bool draws_random(const Signature& signature) {
  return contains(signature.inputs, Role::Generator, &Port::role);
}

}  // namespace mlpk::ir
