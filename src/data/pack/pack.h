// Writes a source as a folder of shards.
#pragma once

#include "base/privacy.h"
#include "base/unicode.h"
#include "data/pack/source.h"
#include "data/shards/shard.h"

namespace convoy {

inline constexpr std::int64_t kDefaultShardBytes = std::int64_t{1} << 30;

enum class Store : std::uint8_t { automatic, raw, jpeg };

struct PackOptions {
  std::int64_t shard_bytes = kDefaultShardBytes;
  int short_side = 0;  // larger images are shrunk to it; 0 for none
  Store store = Store::automatic;
  int quality = 90;
  int channels = 0;  // 0 for as many as the images have
  bool apply_exif = false;
  double val_fraction = 0;
  bool skip_bad = false;
  std::vector<std::string> classes;  // instead of the source's
  std::int64_t first_label = 0;      // the number that stands for class 0
  std::string encoding = kUtf8;      // of names that are not text yet
  int threads = 1;
  const Audience* audience = nullptr;  // of the source, once all of it has been read
};

// What `pack` tells of as it goes. All are called on the caller's thread.
struct PackListener {
  std::function<void(const char* phase, std::int64_t done, std::int64_t total)> progress =
      [](auto...) {};
  std::function<void(const std::string&)> note = [](const auto&) {};
  std::function<void(const std::string&)> bad_file = [](const auto&) {};
};

struct PackOutcome {
  bool written = false;  // or else it was all there already
  ShardHeader header;
  std::array<std::int64_t, kSplitNames.size()> samples{};
};

// The shards get their names only when all are complete, and the first training shard last. Shards
// of another dataset are never replaced; the same dataset's are written again where they are
// missing or damaged.
PackOutcome pack(const Source& source, const Path& folder, const PackOptions& options = {},
                 const PackListener& listener = {});

}  // namespace convoy
