// schema_echo TYPE FILE: reads a .json or .yaml file into a generated type, and prints it as JSON.
#include <cstdio>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/package/manifest.h"
#include "formats/value/convert.h"
#include "formats/value/json.h"
#include "formats/value/yaml.h"
#include "packager/compose/generated/package_spec.h"
#include "sample/documents.h"

namespace {

using namespace mlpk;

template <class T>
value::Node through(const std::string& path) {
  const Bytes bytes = map_file(path);
  const bool is_yaml = path.ends_with(".yaml");
  const value::Node root = (is_yaml ? value::parse_yaml : value::parse_json)(bytes.text(), path);
  T object;
  value::read(value::Cursor(root, path, is_yaml ? value::Unknown::Refuse : value::Unknown::Ignore), object);
  return value::write(object);
}

value::Node through(const std::string& type, const std::string& path) {
  if (type == "Drawing") return through<sample::Drawing>(path);
  if (type == "Manifest") return through<manifest::Manifest>(path);
  if (type == "PackageSpec") return through<spec::PackageSpec>(path);
  fail("there is no type {}", type);
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  try {
    const value::Node node = through(words[1], words[2]);
    fmt::print("{}", value::print_json(node));
    return 0;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
