// The pieces that emit_interface() puts together, one source file each.
#pragma once

#include <span>
#include <string>

#include "formats/package/manifest.h"
#include "packager/ctext/c_text.h"
#include "packager/interface/api.h"

namespace mlpk::interface {

// NAME.h, with the sizes of each target.
std::string emit_header(std::span<const PackageApi> targets, const manifest::Descriptor& listed);

// The part of NAME.h that defines NAME_WORKSPACE_BYTES and its kin. It reads no function of the targets.
void write_sizes(CText& out, std::span<const PackageApi> targets);

// What a variant needs of the CPU, as a C expression.
std::string feature_mask(const target::Variant& variant);

// NAME_entry.c: init, reset and the typed functions.
std::string emit_entry_points(const PackageApi& package);

// NAME_metadata.c: the descriptor, the packed functions, the registry and its query function.
std::string emit_metadata(const PackageApi& package, const manifest::Descriptor& listed);

}  // namespace mlpk::interface
