// Keeps one package from standing in for another of the same name.
//
// A linker takes a symbol from the first library that has it, and never opens the second. So each build's
// header asks for a symbol that only its own library has, its mark. That brings the second library in, and
// the link fails on the functions that both define. In a plugin, the package's symbols are protected: they
// are exported, but the plugin's own calls never go to another's.
#pragma once

#include <span>
#include <string>

#include "packager/ctext/c_text.h"

namespace mlpk::interface {

// A digest of some texts.
std::string build_id(std::span<const std::string> parts);

// NAME_build_0123456789ab, from the build_id() of each target.
std::string build_mark(const std::string& name, std::span<const std::string> ids);

// Opens the header's guard, which refuses another build's header in the same file.
void write_header_guard(CText& out, const std::string& name, const std::string& mark);

// Within `extern "C"`.
void write_mark_reference(CText& out, const std::string& mark);
void write_mark_definition(CText& out, const std::string& mark);

// For the sources that define what the header declares.
void include_own_header(CText& out, const std::string& name);

}  // namespace mlpk::interface
