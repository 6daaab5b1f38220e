// From what the user asked of `pack` to what the importers and the packer are told.
#pragma once

#include "data/pack/part_record.h"
#include "run/spec/data_specs.h"

namespace convoy {

PackOptions pack_options(const PackSpec& spec);
// For --merge it has only the settings that were given.
PartOrigin origin_of(const PackSpec& spec);
ImportOptions import_options(const PackSpec& spec);

// Throws if an option was given that has no effect on this source.
void require_effects(const PackSpec& spec, const Source& source);

// Where to unpack archives without making the shards' folder: the nearest one that takes files.
Path scratch_for(const Path& folder);

}  // namespace convoy
