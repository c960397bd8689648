// Small helpers for writing C by hand, line by line.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

namespace mlpk {

class CText {
 public:
  // Starts with a comment that says what the file is and gives its licence.
  explicit CText(std::string_view purpose);

  // Adds text and a newline. The format is checked at run time, which every package's build exercises.
  template <class... Args>
  void line(fmt::string_view format, const Args&... arguments) {
    text_ += fmt::vformat(format, fmt::make_format_args(arguments...));
    text_ += '\n';
  }
  void blank() { text_ += '\n'; }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// `open`, the items with commas between them, and `close`, over as many lines as they need.
std::string c_list(const std::string& open, const std::vector<std::string>& items, std::string_view close);

}  // namespace mlpk
