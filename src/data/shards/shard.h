// One shard file: its name, its arrays and their checksums. docs/formats.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/batch.h"
#include "base/error.h"
#include "base/file.h"
#include "base/task.h"
#include "data/image/pixel_format.h"
#include "data/shards/targets.h"

namespace convoy {

inline constexpr int kShardFormat = 2;
inline constexpr int kLargestSide = 16384;
inline constexpr std::int64_t kLargestImageBytes = std::int64_t{1} << 28;

inline constexpr std::int64_t kLargestRecord = std::int64_t{1} << 29;  // bytes of one encoded image
inline constexpr int kMostClasses = 1'000'000;
inline constexpr int kMostFolds = 100;

// Whether an image of this height, width and channel count is within the limits above.
bool is_supported_image(std::uint64_t height, std::uint64_t width, std::uint64_t channels,
                        DType type = DType::u8);

class DamagedShard : public InputError {
 public:
  DamagedShard(const Path& path, const std::string& fault)
      : InputError("{} is damaged: {}; copy it again, or run `convoy pack` again", path.string(),
                   fault) {}
};

struct ShardName {
  std::string split;
  int number = 0;

  static std::optional<ShardName> parse(const std::string& file_name);
  std::string file_name() const;
  auto operator<=>(const ShardName&) const = default;
};

// The shard files in a folder, in no order.
std::vector<ShardName> list_shards(const Path& folder);

// Throws unless the shard's file is there.
void require_shard(const Path& path);

// What concerns a whole dataset.
struct DatasetHeader {
  Shape image;  // height and width are 0 where they differ from image to image
  std::vector<std::string> classes;
  Normalisation normalisation;  // of the training split; empty if the writer did not measure it
  std::uint64_t measured_pixels = 0;
  std::vector<double> sides;  // the least and greatest height, then width; may be empty
  PixelFormat pixels;
  // How many images the viewing made a difference to, if the writer said.
  std::optional<std::int64_t> rotated;
  std::optional<std::int64_t> transparent;
  bool val_is_test = false;  // the source's test split stands in for a validation split
  Task task = Task::classes;
  int folds = 0;  // of the training split
  std::int64_t groups = 0;
  bool shuffled = false;  // any run of training samples is a fair draw from them all
  bool is_part = false;   // then what concerns all parts is not known yet

  std::size_t image_bytes() const { return size_of(pixels.stored) * image.elements(); }
};

// DatasetHeader::image, for images of these DatasetHeader::sides.
Shape common_image(const std::vector<double>& sides, int channels);

// Where a shard's samples are. They are read by offset, outside HDF5 and its global lock.
struct ShardIndex {
  std::uint64_t first_byte = 0;
  std::vector<std::int64_t> offsets;  // one more than the samples; empty for plain pixels
  std::vector<std::int32_t> labels;
  std::vector<std::int32_t> checksums;  // empty if the writer made none
  TargetRows targets;                   // empty for classes
  std::vector<std::int32_t> folds;      // empty unless the split has any
  std::vector<std::int32_t> groups;     // likewise, and they are not read back
};

struct ArrayPlace {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;  // none for the samples, each of which has its own
};

// What a manifest says of a shard.
struct ShardEntry {
  ShardName name;
  std::int64_t samples = 0;
  std::uint64_t bytes = 0;
  std::uint64_t frame_checksum = 0;          // of all but the samples
  std::map<std::string, ArrayPlace> arrays;  // empty for format 1, which has instead:
  ShardIndex parsed;

  // Whether its samples are pixels of one shape, and not image files.
  bool is_plain() const {
    return arrays.empty() ? parsed.offsets.empty() : arrays.contains("images");
  }

  const ArrayPlace& sample_bytes() const {
    return arrays.at(arrays.contains("data") ? "data" : "images");
  }
};

std::int32_t sample_checksum(std::span<const std::uint8_t> bytes, std::int32_t label);

// Writes all but the samples themselves, and says where they belong. `names` may be empty.
ShardEntry write_shard_frame(const Path& path, const DatasetHeader& header, const ShardIndex& index,
                             std::span<const std::string> names);

// Throws unless the file is there, with the size that the entry has for it.
File open_shard(const Path& path, const ShardEntry& entry);
// These check what they read against the entry, and give none of it to HDF5.
ShardIndex read_index(const File& file, const ShardEntry& entry, const DatasetHeader& header);
// The samples' file names or keys; empty if they had none.
std::vector<std::string> read_sample_names(const File& file, const ShardEntry& entry);
void check_frame(const File& file, const ShardEntry& entry);

// Throws unless the labels are classes, and the offsets rise within so many bytes.
void require_sound_index(const Path& path, const ShardIndex& index, std::size_t classes,
                         std::uint64_t data_bytes);

}  // namespace convoy
