// Packs a source in parts that know nothing of each other, and joins those.
#pragma once

#include "data/pack/pack.h"
#include "data/pack/part_record.h"

namespace convoy {

// Packs `part` into a folder of its own within `dataset`, where nothing trains on it. It goes on
// from an earlier attempt with the same origin and `build`, and replaces any other.
PackOutcome pack_part(const Source& source, const Path& dataset, Part part, PartOrigin origin,
                      const std::string& build, PackOptions options, const PackListener& listener);

// Renames the parts' shards, and writes the manifest. It throws first if a part is missing,
// unfinished or unlike the others, or does not fit the source and the settings that are `asked`
// for.
PackOutcome merge_parts(const Path& dataset, const PartOrigin& asked, const PackListener& listener);

}  // namespace convoy
