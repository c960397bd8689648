// Takes packages apart into what a linked package keeps of them. A package that is itself linked gives its
// members, and what its own link made is dropped, so linking in steps equals linking at once.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "packager/link/machines.h"
#include "packager/package/contents.h"

namespace mlpk::link {

using interface::Member;

// Paths and the names of functions are those of the linked package.
struct Gathered {
  std::vector<Member> members;
  std::vector<package::Item> files;
  std::vector<manifest::TestVector> tests;
  std::vector<manifest::Source> sources;
};

// An import from one of the linked packages becomes an import from the member that has the function.
Gathered gather(std::span<const PackageFile> packages, std::span<const Machine> machines);

// "targets/T/KIND/members/NAME/", where KIND is src or obj.
std::string member_folder(std::string_view target, std::string_view kind, std::string_view member);

// What a member's src/Makefile is called there. It still knows each source's flags, but not the weights.
inline constexpr std::string_view kMemberMakefile = "objects.mk";

}  // namespace mlpk::link
