// What a linked package is made of at run time, worked out once for its header, its code and its manifest.
//
// Its instance holds one of each member, and below those a tree: every import that another member satisfies
// gets an instance of that member to itself, as it does under lazy linking. With app.classify importing
// backbone.features:
//
//   ab_instance
//     member_app        slot 0 -> callee_2
//     member_backbone
//     callee_2          a backbone_instance
//
// Only one path of the tree runs at a time. So instances without state share the workspace as frames share a
// stack: each lies after those that call it. One with state has a part of its own, before that stack.
#pragma once

#include "formats/base/file.h"
#include "formats/package/manifest.h"
#include "packager/ctext/source_file.h"
#include "packager/target/target.h"

namespace mlpk::interface {

struct Member {
  manifest::MemberPackage record;             // with its steps, and a target for each machine
  std::string origin;                         // for messages: "a.mlpk", or "a in ab.mlpk"
  std::vector<Bytes> weights;                 // for each machine
  std::vector<manifest::Internal> internals;  // named as the linked package names them
};

struct Machine {
  target::Target target;      // with the triple, the variants and the alignment that the packages have
  manifest::Target manifest;  // its name, triple, variants and flags
};

struct Slot {
  size_t import = 0;               // among the imports of the instance's member
  std::optional<size_t> instance;  // the callee's; none if no member has it
  size_t position = 0;             // among the callee's functions, or else among the system's imports
};

struct Instance {
  size_t member = 0;
  std::optional<size_t> caller;  // an earlier instance
  std::vector<Slot> slots;       // of the functions that can be called on it
};

// An amount of workspace, which depends on the number of threads.
struct Amount {
  int64_t first = 0;    // for one thread
  int64_t further = 0;  // for each other one
};

struct Region {
  Amount offset;
  Amount size;
};

// For one machine.
struct Layout {
  std::vector<Region> regions;  // of each instance
  Amount workspace;
  int64_t weights_bytes = 0;  // the members' records have their offsets
};

// One of the system's functions.
struct Export {
  size_t member = 0;  // which is also the number of its instance
  size_t function = 0;
};

struct System {
  std::string name;
  std::vector<Member> members;
  std::vector<Machine> machines;
  std::vector<Instance> instances;    // the members' own come first
  std::vector<size_t> weights_order;  // of the members. Those that name the same section are neighbours.
  std::vector<Layout> layouts;        // for each machine
  std::vector<Export> exports;
  std::vector<manifest::Function> functions;  // for each export
  std::vector<manifest::Import> imports;      // one for each slot that no member fills

  const manifest::MemberPackage& member_of(size_t instance) const {
    return members[instances[instance].member].record;
  }
};

// NAME.h, which includes the members' headers.
std::string linked_header(const System& system);

// NAME_entry.c, NAME_metadata.c and their headers, for one machine.
std::vector<SourceFile> linked_sources(const System& system, size_t machine);

// Of the members' builds together.
std::string build_id(const System& system, size_t machine);

}  // namespace mlpk::interface
