// Writes a source as a folder of shards.
#pragma once

#include "base/file.h"
#include "data/source.h"

namespace convoy {

inline constexpr std::int64_t kDefaultShardBytes = std::int64_t{256} << 20;

enum class PackOutcome : std::uint8_t { written, already_there };

// The shards get their names only when all are complete. Shards of another dataset are never
// replaced; the same dataset's are written again where they are missing or damaged.
PackOutcome pack(const Source& source, const Path& folder,
                 std::int64_t shard_bytes = kDefaultShardBytes);

}  // namespace convoy
