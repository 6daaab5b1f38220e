// The one small file that says what a folder of shards holds. It is written last.
#pragma once

#include "data/shards/census.h"

namespace convoy {

inline constexpr const char* kManifestFile = "convoy-manifest.json";
// In a dataset's folder, while parts of it wait to be merged.
inline constexpr const char* kPartsFolder = "convoy-parts";

struct Manifest {
  DatasetHeader header;
  std::vector<ShardEntry> shards;          // by split, and then by number
  std::map<std::string, Census> censuses;  // by split, as far as they are known
  std::string origin;  // what the parts that it was merged from had in common; otherwise empty

  std::span<const ShardEntry> shards_of(const std::string& split) const;
  std::string text() const;
  // `path` is for messages.
  static Manifest parse(std::string_view text, const Path& path);
  // Nothing if the folder has none. Throws DamagedShard unless it matches its checksum.
  static std::optional<Manifest> read(const Path& folder);
};

}  // namespace convoy
