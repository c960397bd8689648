// The descriptor by which a library says what it holds. It is one run of bytes with no pointers:
//
//   "\x89MLPK-DESCRIPTOR ", the JSON's size as 8 hexadecimal digits, " ", its SHA-256 as 64, " ", the JSON
//
// So it is found by searching, in an object, archive, shared library or program of any format and byte order,
// with or without symbols.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/base/file.h"
#include "formats/package/manifest.h"

namespace mlpk {

constexpr size_t kDescriptorHeaderBytes = 17 + 9 + 65;  // all that precedes the JSON

std::string encode_descriptor(const manifest::Descriptor& descriptor);

// How many places in a file a reader would take for the start of a descriptor.
size_t count_descriptors(const Chunks& file);

// The packages that were linked into a file, each once, by name. Fails, naming `origin`, on a descriptor that
// is cut short, altered, or of a newer format.
std::vector<manifest::Descriptor> find_descriptors(const Bytes& file, std::string_view origin);

// The same without the members of linked packages, whose functions those list. Fails where there is none.
std::vector<manifest::Descriptor> read_descriptors(const Bytes& file, std::string_view origin);

// A manifest::Linked as indented JSON.
std::string descriptors_json(const std::vector<manifest::Descriptor>& descriptors);

}  // namespace mlpk
