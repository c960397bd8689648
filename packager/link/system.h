// Works out the tree of instances that a linked package is, and its memory.
#pragma once

#include <string>
#include <vector>

#include "packager/link/members.h"

namespace mlpk::link {

// A bound on the tree, which can grow with the number of paths.
constexpr size_t kMaxInstances = 1024;

using interface::Slot;
using interface::System;

// Fails for an import that the member which it names does not satisfy, and for recursion.
System make_system(std::string name, std::vector<Member> members, std::vector<Machine> machines);

// The slots of an instance that one of its functions calls.
std::vector<Slot> slots_of(const System& system, size_t instance, size_t function);

}  // namespace mlpk::link
