// Which columns of a table go to which port.
#pragma once

#include "formats/data/json_tensors.h"
#include "runtime/feed/source.h"

namespace mlpk::feed {

// A port has the columns that are called NAME[...], or the one called NAME if a row may have one element, or
// those of its features. Where no port has any, the whole table is one tensor.
std::vector<Given> read_columns(const Bytes& bytes, const std::string& origin,
                                std::span<const manifest::Port> ports, const Reading& reading);

// Nothing unless the table is for a port that has features.
std::vector<Given> read_json_columns(const JsonTable& table, const std::string& origin, Form form,
                                     std::span<const manifest::Port> ports);

}  // namespace mlpk::feed
