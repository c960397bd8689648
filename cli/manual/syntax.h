// What the manual page and the completion scripts need to know of a flag, read off its definition.
#pragma once

#include "cli/command.h"

namespace mlpk::cli {

bool is_positional(const Flag& flag);
bool takes_value(const Flag& flag);
bool may_repeat(const Flag& flag);

// {"-o", "--output"}
Values spellings(const Flag& flag);

// The command's positional arguments in order, and its other flags with the parser's own --help at the end.
std::vector<Flag> positionals(const Command& command);
std::vector<Flag> options(const Command& command);

// What a shell can offer for a value.
struct Offer {
  enum class Kind : uint8_t { Nothing, Files, Folders, Words };
  Kind kind = Kind::Nothing;
  Values words;
  bool may_be_named = false;  // as in INPUT=FILE
};

// Goes by the value's name in the help: "speed|size" gives those words, TARGET the targets, DIR folders,
// and a name with FILE, PATH or an extension in it files.
Offer offer_for(const Flag& flag);

}  // namespace mlpk::cli
