#include "cli/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk::cli {
namespace {

constexpr const char* kEraseLine = "\r\033[K";
constexpr std::chrono::duration<double> kQuietTime(0.3);
constexpr size_t kWidestColumn = 200;  // a longer cell pushes only its own row aside

bool error_is_terminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

size_t characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void hold_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/", O_PATH);  // which takes the lowest free number
  }
}

void print(std::string_view text) {
  write_all(STDOUT_FILENO, std::as_bytes(std::span(text)), "the standard output");
}

void report(std::string_view label, std::string_view message) {
  std::string text = fmt::format("{}: ", label);
  for (const std::string_view line : split(message, "\n")) {
    // Only the first line starts at the margin, so a line break in a name cannot begin a message of its own.
    if (text.ends_with('\n') && !line.empty() && !line.starts_with(' ')) text += "  ";
    text += printable(line) + "\n";
  }
  std::fputs(text.c_str(), stderr);
}

std::string size_text(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr auto kUnits = std::to_array({"KiB", "MiB", "GiB", "TiB"});
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::string table(const Rows& rows, std::string_view alignments) {
  Rows cells = rows;
  std::vector<size_t> widths(alignments.size());
  for (auto& row : cells) {
    MLPK_ASSERT(row.size() <= widths.size());
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      if (const size_t width = characters(row[column]); width <= kWidestColumn)
        widths[column] = std::max(widths[column], width);
    }
  }
  std::string text;
  for (const auto& row : cells) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - std::min(widths[column], characters(row[column])), ' ');
      line += "  " + (alignments[column] == '>' ? padding + row[column] : row[column] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

void Progress::show(const std::string& activity) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  if (elapsed < kQuietTime || !error_is_terminal()) return;
  std::fputs(fmt::format("{}[{:.1f} s] {}", kEraseLine, elapsed.count(), printable(activity)).c_str(),
             stderr);
  shown_ = true;
}

void Progress::clear() {
  if (std::exchange(shown_, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace mlpk::cli
