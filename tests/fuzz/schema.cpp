// The front end of mlpk-schema, on modules with a zero byte between them.
#include "formats/schema/tool/front_end.h"
#include "formats/value/json.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/parts.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk;  // NOLINT(google-build-using-namespace)
  constexpr size_t kMostModules = 3;
  std::vector<std::string> paths;
  for (const std::string_view module : fuzz::split(fuzz::text_of(data, size), '\0')) {
    if (paths.size() == kMostModules) break;
    paths.push_back(fuzz::scratch_file(fmt::format("module{}.yaml", paths.size()),
                                       Bytes::borrow(module.data(), module.size())));
  }
  std::string ir;
  fuzz::may_refuse([&] { ir = value::to_json(schema::read_modules(paths)); });
  // The back ends get what is read back, so here a refusal is a finding.
  if (!ir.empty()) value::from_json<schema::Schema>(ir, "the IR");
  return 0;
}
