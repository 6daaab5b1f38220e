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
  Shape image;
  std::vector<std::string> classes;
  Normalisation normalisation;  // of the training split; empty if the writer did not measure it
  // How many shards were written, so that a missing one is noticed; 0 if the writer did not say.
  int shards = 0;  // of this split
  int val_shards = 0;
};

// All of a shard but its pixels, which are read by offset, outside HDF5 and its global lock.
struct ShardIndex {
  ShardHeader header;
  std::uint64_t pixels_offset = 0;
  std::vector<std::int32_t> labels;
  std::vector<std::int32_t> checksums;  // empty if the writer made none
};

std::int32_t sample_checksum(std::span<const std::uint8_t> pixels, std::int32_t label);

void write_shard(const Path& path, const ShardHeader& header, std::span<const std::uint8_t> pixels,
                 std::span<const std::int32_t> labels);

ShardIndex read_shard_index(const Path& path);

}  // namespace convoy
