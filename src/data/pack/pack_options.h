// What `pack` is told, and what it tells as it goes.
#pragma once

#include "base/privacy.h"
#include "base/unicode.h"
#include "data/pack/source.h"
#include "data/shards/shard.h"

namespace convoy {

inline constexpr std::int64_t kDefaultShardBytes = std::int64_t{1} << 30;

enum class Store : std::uint8_t { automatic, raw, jpeg };

inline constexpr int kMostParts = 10'000;

struct Part {
  int number = 0;
  int count = 1;

  bool operator==(const Part&) const = default;
};

struct PackOptions {
  std::int64_t shard_bytes = kDefaultShardBytes;
  int short_side = 0;  // larger images are shrunk to it; 0 for none
  Store store = Store::automatic;
  int quality = 90;
  int channels = 0;  // 0 for as many as the images have
  Viewing viewing{.alpha = Alpha::automatic};
  std::optional<ValueRange> range;  // instead of the one that the values suggest
  bool eight_bits = false;          // whatever the source has
  Task task = Task::classes;
  std::string tag_separator;  // empty to go by the labels
  double val_fraction = 0;
  int folds = 0;
  bool by_groups = false;
  std::uint64_t split_seed = 0;
  bool shuffles = false;  // the training split
  std::optional<Part> part;
  bool skip_bad = false;
  Doubts accepted;
  ClassNames classes;            // instead of the source's
  std::int64_t first_label = 0;  // the number that stands for class 0
  std::string encoding = kUtf8;  // of names that are not text yet
  int threads = 1;
  Audience* audience = nullptr;  // of the source, once all of it has been read
};

// All are called on the caller's thread.
struct PackListener {
  std::function<void(const char* phase, std::int64_t done, std::int64_t total)> progress =
      [](auto...) {};
  std::function<void(const std::string&)> note = [](const auto&) {};
  std::function<void(const std::string&)> bad_file = [](const auto&) {};
};

}  // namespace convoy
