// The flags of `mlpack run` for text, and a reply that is printed as it comes.
#pragma once

#include "cli/command.h"
#include "mlpk/loader.hpp"
#include "runtime/feed/batches.h"

namespace mlpk::cli {

struct TextArguments {
  Value text, system, max_tokens, temperature, top_p, language;
  bool raw = false;
};

Command with_text_flags(Command command, TextArguments& arguments);

// What the flags stand for, as values of -i.
Values inputs_for(const TextArguments& arguments);

// Gives a conversation its system message.
void set_system(Runner& runner, const manifest::Function& function, const std::string& message);

// Does what a call of the function does, through its pieces. Prints each, and a newline after the last.
feed::Tensors reply_in_pieces(Runner& runner, const manifest::Function& function,
                              const feed::Tensors& inputs);

// A model's text as it is, but that a terminal gets no control characters from it.
std::string for_output(std::string_view text);

}  // namespace mlpk::cli
