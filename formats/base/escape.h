// Text from models and packages, which may hold any bytes, in the forms that can be stored and shown.
// suggest.h has quote() and printable(), for one name within a message.
#pragma once

#include <string>
#include <string_view>

namespace mlpk {

struct Character {
  char32_t code = 0;
  size_t length = 0;  // 0 where the bytes are not UTF-8
};

// `text` is not empty.
Character first_character(std::string_view text);

// A control character, a line separator, or a mark that changes the direction of what follows.
bool is_control(char32_t code);

// Each byte that is not UTF-8 is escaped, as in \xff, so texts that differ in such bytes stay apart.
std::string valid_utf8(std::string_view text);

// A name as manifests and registries hold it: valid_utf8(), with NUL escaped too, since C would stop
// there.
std::string stored_name(std::string_view name);

// The same JSON, which must be valid, with no control character but line feeds and tabs.
std::string printable_json(std::string_view json);

}  // namespace mlpk
