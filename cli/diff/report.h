// A comparison of two packages, for people.
#pragma once

#include <string>

#include "formats/package/diff/generated/diff.h"

namespace mlpk::cli {

std::string diff_text(const diff::PackageDiff& result);

// GitHub's and GitLab's Markdown. Its headings start at the third level, to go under a job's own.
std::string diff_markdown(const diff::PackageDiff& result);

}  // namespace mlpk::cli
