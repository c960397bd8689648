// Which columns of a CSV file go to which port.
#pragma once

#include "cli/run/source.h"

namespace mlpk::cli {

// A port has the columns that are called NAME[...], or the one called NAME if a row may have one element.
// Where no port has any, the whole table is one tensor.
std::vector<Given> read_columns(std::string_view text, const std::string& origin,
                                std::span<const manifest::Port> ports, const Reading& reading);

}  // namespace mlpk::cli
