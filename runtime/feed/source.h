// What one value of -i or --expect holds: a file of any kind, standard input, or numbers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/data/npy.h"
#include "runtime/feed/reading.h"

namespace mlpk::feed {

// How much of a tensor its file has decided.
enum class Form : uint8_t {
  Array,      // the type and the shape
  Literal,    // whether the numbers are integers or reals
  Text,       // only the numbers, and their rows
  Raw,        // nothing: it is a vector of bytes
  Picture,    // a media::Picture's pixels
  Recording,  // a media::Recording's samples
};

struct Given {
  Form form = Form::Array;
  StoredTensor stored;
  std::string origin;  // for messages
  int64_t sample_rate = 0;
  bool is_table = false;
  bool is_keyed = false;  // its name must be a port's, where otherwise it may be

  // Of a table that is too long to hold: `stored` has one part of it.
  struct Parts {
    std::shared_ptr<Table> table;
    size_t rows = 0;               // of a part
    std::function<Tensor()> read;  // the table's present part
  };
  std::optional<Parts> parts;
};

// Whether a value is numbers, and so not a path.
bool is_literal(const std::string& value);

// A table is divided among the `ports` that its header names.
std::vector<Given> read_source(const std::string& value, std::span<const manifest::Port> ports,
                               const Reading& reading);

}  // namespace mlpk::feed
