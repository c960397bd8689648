// Text for people. Results go to standard output, and everything else to standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/base/text.h"

namespace mlpk::cli {

// A standard stream that is closed would give its number to the next file, and what is printed would go into
// that. This fills each such place with a descriptor on which its reads or writes fail.
void hold_closed_streams();

// Writes a result. Fails if standard output cannot take it.
void print(std::string_view text);

// Writes "LABEL: message" and a newline to standard error, with anything that could drive a terminal escaped.
void report(std::string_view label, std::string_view message);
inline void note(const std::string& message) { report("note", message); }

// "512 B", "1.5 KiB", "44.6 MiB"
std::string size_text(int64_t bytes);

// Indented lines with aligned columns. `alignments` has '<' or '>' for each column. Cells are made printable.
using Rows = std::vector<std::vector<std::string>>;
std::string table(const Rows& rows, std::string_view alignments);

// One line that says what a long command is doing. It shows only on a terminal, and not for a short command.
class Progress {
 public:
  Progress() = default;
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(const std::string& activity);
  void clear();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

}  // namespace mlpk::cli
