// What a target's triple says.
#pragma once

#include <string_view>

namespace mlpk {

inline bool is_linux(std::string_view triple) { return triple.find("-linux") != std::string_view::npos; }

}  // namespace mlpk
