// The pieces that emit_interface() puts together, one source file each.
#pragma once

#include <span>
#include <string>

#include "formats/package/manifest.h"
#include "packager/ctext/c_text.h"
#include "packager/interface/api.h"
#include "packager/interface/registry.h"

namespace mlpk::interface {

// NAME.h, with the sizes of each target.
std::string emit_header(std::span<const PackageApi> targets, const manifest::Descriptor& listed);

// The part of NAME.h that defines NAME_WORKSPACE_BYTES and its kin. It reads no function of the targets.
void write_sizes(CText& out, std::span<const PackageApi> targets);

// The start of NAME_init, up to the `status` of setting up the instance's base.
void open_init(CText& out, const std::string& name, const target::Target& target, const ModuleSizes& sizes,
               bool has_weights);

// The texts of NAME_entry.c and NAME_metadata.c as files, with the headers that they include.
std::vector<SourceFile> with_entry_headers(const std::string& name, std::string entry, std::string metadata);

// NAME_entry.c: init, reset and the typed functions.
std::string emit_entry_points(const PackageApi& package);

// NAME_metadata.c: the descriptor, the packed functions, the registry and its query function.
std::string emit_metadata(const PackageApi& package, const manifest::Descriptor& listed);

}  // namespace mlpk::interface
