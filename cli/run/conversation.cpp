#include "cli/run/conversation.h"

#include <unistd.h>

#include "cli/console.h"
#include "cli/run/preprocessing.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/strings.h"
#include "runtime/loader/tensor_call.h"

namespace mlpk::cli {
namespace {

Tensor text_bytes(const std::string& text) {
  return Tensor::from_bytes(DType::U8, {std::ssize(text)}, text.data());
}

}  // namespace

Command with_text_flags(Command command, TextArguments& arguments) {
  return with_group(
      std::move(command), "Text and speech",
      {
          {"--text", "TEXT", "The text for a function that takes one; -i takes it from a file",
           &arguments.text},
          {"--system", "TEXT", "A chat's system message, in place of the template's", &arguments.system},
          {"--raw", "", "Leave the chat template out", &arguments.raw},
          {"--max-tokens", "N", "The most tokens of a reply", &arguments.max_tokens},
          {"--temperature", "T", "Above 0, tokens are drawn at random (default: 0)", &arguments.temperature},
          {"--top-p", "P", "Draw only from the likeliest that hold this share", &arguments.top_p},
          {"--language", "CODE", "That of a recording, such as en (default: it is detected)",
           &arguments.language},
      });
}

Values inputs_for(const TextArguments& arguments) {
  Values inputs;
  if (arguments.raw && arguments.system) misuse("--system is a part of the template, which --raw leaves out");
  if (arguments.raw) inputs.emplace_back("role=raw");
  if (arguments.language) inputs.push_back("language=" + *arguments.language);
  if (arguments.max_tokens)
    inputs.push_back(
        fmt::format("max_tokens=[{}]", parse_integer(*arguments.max_tokens, "--max-tokens", 0, INT32_MAX)));
  if (arguments.temperature)
    inputs.push_back(fmt::format("temperature=[{}]", parse_real(*arguments.temperature, "--temperature")));
  if (arguments.top_p) inputs.push_back(fmt::format("top_p=[{}]", parse_real(*arguments.top_p, "--top-p")));
  return inputs;
}

void set_system(Runner& runner, const manifest::Function& function, const std::string& message) {
  const manifest::Port* role = find_named(function.inputs, "role");
  if (!function.converses || role == nullptr)
    fail("--system is given, but {} is no chat", quote(function.name));
  const auto inputs = mapped<Tensor>(function.inputs, [&](const manifest::Port& port) {
    if (&port != role) return is_one_text(port) ? text_bytes(message) : fallback_of(port);
    return Tensor::from_ints(DType::I64, {},
                             Extents{std::ranges::find(port.labels, "system") - port.labels.begin()});
  });
  TensorCall(runner, function.name, inputs).run();
}

feed::Tensors reply_in_pieces(Runner& runner, const manifest::Function& function,
                              const feed::Tensors& inputs) {
  TensorCall(runner, function.name + "_start", inputs).run();
  TensorCall next(runner, function.name + "_next", {});
  std::string reply;
  try {
    for (size_t before = SIZE_MAX; std::exchange(before, reply.size()) != reply.size();) {
      next.run();
      const Tensor piece = next.outputs().at(0);
      reply.append(piece.data<char>(), piece.size());
      print(for_output(std::string_view(reply).substr(before)));
    }
  } catch (const LoaderError&) {
    if (!reply.empty()) print("\n");
    throw;
  }
  print("\n");
  return {text_bytes(reply)};
}

std::string for_output(std::string_view text) {
  if (isatty(STDOUT_FILENO) == 0) return std::string(text);
  return joined(split(text, "\n"), "\n",
                [](std::string_view line) { return joined(split(line, "\t"), "\t", printable); });
}

}  // namespace mlpk::cli
