// What a file seems to be, for the message that refuses it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mlpk {

enum class Wanted : uint8_t { Model, Package, Input, Labels };

// Fails with what the file seems to be and how to get what is wanted, unless it is of no known kind or of the
// wanted one. Some signatures are short, so call it only for a file that has been found unfit.
void refuse_other_kind(std::string_view bytes, std::string_view path, Wanted wanted);

// The same for a folder in which a framework saved a model.
void refuse_model_folder(const std::string& path);

}  // namespace mlpk
