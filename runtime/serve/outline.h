// Takes the bulk out of a request's JSON, so that the rest is small enough to be parsed as a tree.
//
//   {"inputs": [{"name": "x", "data": [1, 2]}]}  ->  {"inputs": [{"name": "x", "data":null}]}  and  " [1, 2]"
//
// It follows only strings and brackets. Whoever reads the two parts finds what else is wrong with them.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace mlpk::serve {

inline constexpr size_t kMaxOutlineBytes = size_t{256} << 10;

struct Outline {
  std::string json;
  std::map<size_t, std::string_view> data;  // by position in "inputs"; views of the request
};

// Fails if more than kMaxOutlineBytes would be left.
Outline outline_of(std::string_view request);

}  // namespace mlpk::serve
