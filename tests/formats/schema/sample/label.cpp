// The methods that the sample schema leaves to be written by hand.
#include <cctype>

#include "sample/documents.h"

namespace sample {
namespace {

std::string folded(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

}  // namespace

bool operator==(const Label& a, const Label& b) { return folded(a.text) == folded(b.text); }

}  // namespace sample
