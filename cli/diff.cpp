#include "formats/package/diff/diff.h"

#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/diff/report.h"
#include "formats/value/json.h"

namespace mlpk::cli {
namespace {

struct Arguments {
  Value before, after;
  bool json = false;
  bool markdown = false;
  bool strict = false;
};

void compare(const Arguments& arguments) {
  const std::string& old_path = required(arguments.before, "OLD");
  const std::string& new_path = required(arguments.after, "NEW");
  if (arguments.json && arguments.markdown) misuse("--json and --markdown exclude each other");
  const Bytes old_bytes = map_file(old_path);
  const Bytes new_bytes = map_file(new_path);
  const PackageFile before(old_bytes, old_path);
  const PackageFile after(new_bytes, new_path);
  before.check_digests();
  after.check_digests();

  const diff::PackageDiff result = diff::compare(before, old_bytes.size(), after, new_bytes.size());
  if (arguments.json) {
    print(value::to_json(result));
  } else {
    print(arguments.markdown ? diff_markdown(result) : diff_text(result));
  }
  if (result.breaking) throw Difference(fmt::format("{} breaks callers of {}", new_path, old_path));
  if (arguments.strict &&
      std::ranges::count(result.changes, diff::Severity::Warning, &diff::Change::severity) > 0)
    throw Difference(fmt::format("{} may break callers of {}, and --strict is given", new_path, old_path));
}

}  // namespace

Command diff_command() {
  const auto a = std::make_shared<Arguments>();
  return {.name = "diff",
          .summary = "Compare two packages, and exit with 3 if the new one breaks callers",
          .usage = "OLD NEW [OPTIONS]",
          .examples = {"mlpack diff released.mlpk digits.mlpk",
                       "mlpack diff released.mlpk digits.mlpk --markdown"},
          .flags =
              {
                  {"OLD", "", "The package that callers use now", &a->before},
                  {"NEW", "", "The package that is to replace it", &a->after},
                  {"--json", "", "Print one JSON object", &a->json},
                  {"--markdown", "", "Print Markdown, for a CI job's summary", &a->markdown},
                  {"--strict", "", "Also exit with 3 for warnings, such as a larger workspace", &a->strict},
              },
          .run = [a] { compare(*a); }};
}

}  // namespace mlpk::cli
