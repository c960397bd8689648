#include "formats/package/internals.h"

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::manifest {

void refuse_internal(std::span<const Function> functions, std::span<const Internal> internals,
                     std::string_view name, std::string_view origin) {
  if (!functions_named(functions, name).empty()) return;
  for (const Internal& internal : internals) {
    const std::string_view own = internal.name;
    if (own != name && own.substr(own.find('.') + 1) != name) continue;
    fail("{} is internal to {}, so only that package's own functions can call it{}", quote(own), origin,
         internal.used_by.empty() ? "\n  no public function uses it"
                                  : list_line("public functions that use it", internal.used_by));
  }
}

}  // namespace mlpk::manifest
