#include "packager/emit/prelude.h"

#include <algorithm>

namespace mlpk {
std::string_view prelude_file(std::string_view name);
}

namespace mlpk::emit {

void add_prelude_headers(std::string_view text, std::vector<SourceFile>& files) {
  constexpr std::string_view kInclude = "#include \"";
  for (size_t at = text.find(kInclude); at != std::string_view::npos; at = text.find(kInclude, at)) {
    at += kInclude.size();
    const std::string name(text.substr(at, text.find('"', at) - at));
    const std::string_view header = prelude_file(name);
    if (header.empty() || std::ranges::find(files, name, &SourceFile::name) != files.end()) continue;
    files.push_back({name, std::string(header)});
    add_prelude_headers(header, files);
  }
}

}  // namespace mlpk::emit
