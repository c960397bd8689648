// The names of a table's columns.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/package/manifest.h"

namespace mlpk {

// Writes the names into the inputs that they are for. Those under kEveryInput are for the one input of a
// function whose rows have as many elements. Fails for names that fit no input, or that repeat.
void record_features(const std::map<std::string, std::vector<std::string>>& features,
                     std::vector<manifest::Function>& functions);

// The elements of one row of a table for this input, if their number is fixed. A vector is one row.
std::optional<int64_t> column_count(const manifest::Port& port);

// The position among `columns` of each of the input's features. A name may differ in letter case, spaces and
// dashes, where no column has the exact one. Fails for one that is missing or there twice.
std::vector<size_t> find_features(const manifest::Port& port, const std::vector<std::string>& columns,
                                  const std::string& origin);

}  // namespace mlpk
