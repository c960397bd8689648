// What a target's triple says.
#pragma once

#include <string_view>

namespace mlpk {

// Android is Linux too.
inline bool is_linux(std::string_view triple) { return triple.find("-linux") != std::string_view::npos; }
inline bool is_android(std::string_view triple) { return triple.find("-android") != std::string_view::npos; }
inline bool is_ios(std::string_view triple) { return triple.find("-ios") != std::string_view::npos; }

}  // namespace mlpk
