// One shard file: its name, its header and its checksums. docs/formats.md describes the format.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/batch.h"
#include "base/file.h"
#include "base/shape.h"

namespace convoy {

inline constexpr int kShardFormat = 1;
inline constexpr int kLargestSide = 16384;
inline constexpr int kMostChannels = 64;
inline constexpr std::int64_t kLargestImageBytes = std::int64_t{1} << 28;

inline constexpr std::int64_t kLargestRecord = std::int64_t{1} << 29;  // bytes of one encoded image
inline constexpr int kMostClasses = 1'000'000;

// Whether an image of this height, width and channel count is within the limits above.
bool is_supported_image(std::uint64_t height, std::uint64_t width, std::uint64_t channels);

struct ShardName {
  std::string split;
  int number = 0;

  static std::optional<ShardName> parse(const std::string& file_name);
  std::string file_name() const;
};

// What all shards of a split have in common.
struct ShardHeader {
  Shape image;  // height and width are 0 where they differ from image to image
  std::vector<std::string> classes;
  Normalisation normalisation;  // of the training split; empty if the writer did not measure it
  // How many shards were written, so that a missing one is noticed; 0 if the writer did not say.
  int shards = 0;  // of this split
  int val_shards = 0;
  int test_shards = 0;
  std::vector<double> sides;  // the least and greatest height, then width; may be empty
  bool exif_applied = false;
  bool val_is_test = false;  // the source's test split stands in for a validation split
};

// ShardHeader::image, for images of these ShardHeader::sides.
Shape common_image(const std::vector<double>& sides, int channels);

// Where a shard's samples are. They are read by offset, outside HDF5 and its global lock.
struct ShardIndex {
  std::uint64_t first_byte = 0;
  std::vector<std::int64_t> offsets;  // one more than the samples; empty for plain pixels
  std::vector<std::int32_t> labels;
  std::vector<std::int32_t> checksums;  // empty if the writer made none
};

struct Shard {
  ShardHeader header;
  ShardIndex index;
};

std::int32_t sample_checksum(std::span<const std::uint8_t> bytes, std::int32_t label);

// Writes all but the samples themselves, and returns the offset at which they belong. `names` may
// be empty.
std::uint64_t write_shard_frame(const Path& path, const Shard& shard,
                                std::span<const std::string> names);

Shard read_shard(const Path& path);
// The samples' file names or keys; empty if they had none.
std::vector<std::string> read_sample_names(const Path& path);

}  // namespace convoy
