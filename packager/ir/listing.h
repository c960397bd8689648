// A port as the manifest lists it.
#pragma once

#include "formats/package/manifest.h"
#include "packager/ir/signature.h"

namespace mlpk::ir {

manifest::Port listed(const Port& port);

}  // namespace mlpk::ir
