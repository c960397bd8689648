// Reading and writing manifest.json. Its types come from formats/schema/manifest.yaml.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/package/generated/manifest.h"

namespace mlpk::manifest {

// Ignores fields that it does not know, and keeps a file of an unknown kind as a plain File. Fails, naming
// `source`, for a newer format_version, a missing or mistyped field, or parts that contradict each other.
Manifest parse(std::string_view json, std::string_view source = "manifest.json");

// Equal manifests give equal bytes.
std::string serialize(const Manifest& manifest);

// The JSON Schema that `mlpack inspect --schema` prints.
std::string_view json_schema();

// "f32[1,seq,384]"
std::string type_text(const Port& port);

// "predict(image: f32[1,64]) -> (scores: f32[1,10])"
std::string signature_text(const Function& function);

// The positions of the functions that a user's name may mean: the one with exactly that name, or else every
// "PACKAGE.name", as a linked package calls its members' functions.
std::vector<size_t> functions_named(std::span<const Function> functions, std::string_view name);

// The position of the one function that a user's name means. Fails with the candidates or with suggestions.
size_t choose_function(std::span<const Function> functions, std::string_view name, std::string_view origin);

// The function that may go without its name: the only one, but for those that are beside it.
std::optional<size_t> main_function(std::span<const Function> functions);

// Null where there is none.
const Target* find_target(const Manifest& manifest, std::string_view name);
const value::Any<File>* find_file(const Manifest& manifest, std::string_view path);

}  // namespace mlpk::manifest
