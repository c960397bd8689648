#include "formats/schema/tool/backend.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::schema {
namespace {

// What a back end can express. Enums are both.
enum class Side : uint8_t { C, Documents, Both };

struct Backend {
  std::string_view name;
  std::string (*write)(const Request&);
  Side side;
  bool self_contained;  // a whole file has to hold all that its declarations use
};

constexpr auto kBackends = std::to_array<Backend>({
    {"c", write_c, Side::C, true},
    {"cpp-header", write_cpp_header, Side::Documents, false},
    {"cpp-source", write_cpp_source, Side::Documents, false},
    {"python-ctypes", write_ctypes, Side::C, true},
    {"python-dataclasses", write_dataclasses, Side::Documents, true},
    {"rust", write_rust, Side::C, true},
    {"json-schema", write_json_schema, Side::Documents, false},
    {"markdown", write_markdown, Side::Both, false},
});

const Backend& find_backend(std::string_view name) {
  const auto* found = std::ranges::find(kBackends, name, &Backend::name);
  if (found != kBackends.end()) return *found;
  fail("unknown back end {}{}", quote(name), suggest_and_list(name, names_of(kBackends), "back ends"));
}

bool can_express(const Backend& backend, const Schema& schema, const Declaration& declaration) {
  return backend.side == Side::Both || declaration.kind == DeclarationKind::Enum ||
         belongs_to_c(schema, declaration) == (backend.side == Side::C);
}

Declarations selection(const Schema& schema, const Backend& backend, const std::vector<std::string>& select) {
  std::vector<std::string> names = names_of(schema.modules);
  for (const Declaration& declaration : schema.declarations) names.push_back(declaration.name);
  for (const std::string& name : select) {
    if (!contains(names, name))
      fail("no module or declaration is called {}{}", quote(name), did_you_mean(name, names));
  }
  Declarations chosen;
  for (const Declaration& declaration : schema.declarations) {
    if (can_express(backend, schema, declaration)) {
      if (contains(select, declaration.name) || contains(select, declaration.module))
        chosen.push_back(&declaration);
    } else if (contains(select, declaration.name)) {
      fail("the back end {} cannot express the {} {}", backend.name, value::key_of(declaration.kind),
           quote(declaration.name));
    }
  }
  if (chosen.empty()) fail("nothing is selected that the back end {} can express", backend.name);
  return chosen;
}

void check_self_contained(const Request& request) {
  for (const Declaration* declaration : request.declarations) {
    for (const std::string& name : references(*declaration)) {
      const Declaration* used = find(request.schema, name);
      if (used == nullptr || !request.has(*used)) {
        fail("{} uses {}, which is not selected\n  select it or its module too", quote(declaration->name),
             quote(name));
      }
    }
  }
}

}  // namespace

std::string generate(const Schema& schema, std::string_view backend, const std::vector<std::string>& select,
                     const std::string& path, bool whole_file, const Headers& headers) {
  const Backend& chosen = find_backend(backend);
  const Request request{schema, selection(schema, chosen, select), path, whole_file, headers};
  if (whole_file && chosen.self_contained) check_self_contained(request);
  return chosen.write(request);
}

}  // namespace mlpk::schema
