// The keys of an mlpack.yaml as the flags that they stand for. A flag on the command line wins over its key.
#pragma once

#include <set>

#include "cli/build/arguments.h"
#include "packager/compose/spec_file.h"

namespace mlpk::cli {

// The mlpack.yaml that the arguments name, by itself or by its folder. With no model, that of the current
// folder.
Value find_spec(const Values& models);

using KeyNames = std::set<std::string_view>;

// Fills in what the flags leave open. Gives the keys whose flags were not given at all.
KeyNames fill_from_keys(BuildArguments& arguments, const compose::SpecFile& file);

// What has no flag, and what each input's preprocessing flags leave open.
void add_keys(compose::SpecFile& file, package::BuildRequest& request);

// Throws again, as an Error at the key's place if the mistake is about one of those keys.
[[noreturn]] void blame(const UsageError& error, const KeyNames& alone, const compose::SpecFile& file);

}  // namespace mlpk::cli
