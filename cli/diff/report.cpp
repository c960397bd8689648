#include "cli/diff/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/console.h"
#include "formats/base/suggest.h"

namespace mlpk::cli {
namespace {

using diff::PackageDiff;
using diff::Severity;

constexpr auto kHeadings =
    std::to_array<std::pair<Severity, std::string_view>>({{Severity::Breaking, "Breaking"},
                                                          {Severity::Warning, "Warnings"},
                                                          {Severity::Compatible, "Compatible"}});

// "2 breaking changes, 1 warning"
std::string verdict(const PackageDiff& result) {
  if (result.changes.empty()) return "no differences";
  const auto count = [&](Severity severity) {
    return std::ranges::count(result.changes, severity, &diff::Change::severity);
  };
  const std::string breaking =
      result.breaking ? counted(count(Severity::Breaking), "breaking change") : "compatible";
  return count(Severity::Warning) == 0 ? breaking
                                       : breaking + ", " + counted(count(Severity::Warning), "warning");
}

std::string title(const PackageDiff& result) {
  const auto name = [](const diff::ComparedPackage& package) {
    return package.version ? package.name + " " + *package.version : package.name;
  };
  const std::string before = name(result.before);
  const std::string after = name(result.after);
  return printable(fmt::format("{}: {}", before == after ? after : before + " to " + after, verdict(result)));
}

std::vector<std::string> change_lines(const PackageDiff& result, Severity severity) {
  std::vector<std::string> lines;
  for (const diff::Change& change : result.changes) {
    if (change.severity != severity) continue;
    const bool only_some = !change.breaks.empty() && change.breaks.size() < enum_keys(diff::Caller{}).size();
    lines.push_back(printable(
        (change.function ? *change.function + ": " : "") + change.message +
        (only_some ? " (" + joined(change.breaks, " and ", value::key_of<diff::Caller>) + " callers)" : "")));
  }
  return lines;
}

std::string signature_lines(const PackageDiff& result, std::string_view indent) {
  std::string text;
  for (const diff::SignatureChange& function : result.functions) {
    if (function.before) text += fmt::format("{}- {}\n", indent, printable(*function.before));
    if (function.after) text += fmt::format("{}+ {}\n", indent, printable(*function.after));
  }
  return text;
}

std::string growth_text(const diff::SizeChange& size) {
  if (size.before == size.after) return "";
  const int64_t before = std::max<int64_t>(size.before, 0);
  const int64_t growth = std::max<int64_t>(size.after, 0) - before;
  const std::string bytes = (growth > 0 ? "+" : "-") + size_text(std::abs(growth));
  if (before == 0) return bytes;
  return fmt::format("{} ({:+.1f}%)", bytes, 100 * static_cast<double>(growth) / static_cast<double>(before));
}

// The lesser sizes are shown only where they differ.
Rows size_rows(const PackageDiff& result) {
  Rows rows = {{"size", "target", "old", "new", "change"}};
  for (const diff::SizeChange& size : result.sizes) {
    if (size.before == size.after && size.function && size.what != "workspace") continue;
    rows.push_back({size.function ? size.what + " of " + *size.function : size.what, size.target.value_or(""),
                    size_text(size.before), size_text(size.after), growth_text(size)});
  }
  return rows;
}

// A model's text must not become a link, an image, HTML, a formula or another cell. Forges also make links of
// bare addresses, and they look for those with an @ after unescaping, so a word joiner follows that.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    const bool goes_on_address =
        (c == '/' && escaped.ends_with(':')) || (c == '.' && escaped.ends_with("www"));
    if (goes_on_address || std::string_view("\\`*_[]<>|&~#$").find(c) != std::string_view::npos)
      escaped += '\\';
    escaped += c;
    if (c == '@') escaped += "&#x2060;";
  }
  return escaped;
}

std::string markdown_row(const std::vector<std::string>& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) line += " " + markdown_text(cell) + " |";
  return line + "\n";
}

}  // namespace

std::string diff_text(const PackageDiff& result) {
  std::string text = title(result) + "\n";
  if (result.changes.empty()) return text;
  if (!result.functions.empty()) text += "\nFunctions:\n" + signature_lines(result, "  ");
  for (const auto& [severity, heading] : kHeadings) {
    const std::vector<std::string> lines = change_lines(result, severity);
    if (!lines.empty()) text += fmt::format("\n{}:\n  {}\n", heading, joined(lines, "\n  "));
  }
  return text + "\nSizes:\n" + table(size_rows(result), "<<>>>");
}

std::string diff_markdown(const PackageDiff& result) {
  std::string text = fmt::format("### {}\n", markdown_text(title(result)));
  if (result.changes.empty()) return text;
  // Each line starts with its sign, so none can end the block.
  if (!result.functions.empty()) text += fmt::format("\n```diff\n{}```\n", signature_lines(result, ""));
  for (const auto& [severity, heading] : kHeadings) {
    const std::vector<std::string> lines = change_lines(result, severity);
    if (!lines.empty()) text += fmt::format("\n#### {}\n\n", heading);
    for (const std::string& line : lines) text += fmt::format("- {}\n", markdown_text(line));
  }
  const Rows rows = size_rows(result);
  text += "\n#### Sizes\n\n" + markdown_row(rows[0]) + "|---|---|--:|--:|--:|\n";
  for (size_t i = 1; i < rows.size(); ++i) text += markdown_row(rows[i]);
  return text;
}

}  // namespace mlpk::cli
