#include "data/shards/shard.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/container.h"
#include "base/text.h"
#include "data/shards/hdf5_file.h"

namespace convoy {
namespace {

std::uint64_t hash_range(const File& file, std::uint64_t first, std::uint64_t end,
                         std::uint64_t hash) {
  for (std::vector<std::byte> block; first < end; first += block.size()) {
    block.resize(std::min<std::uint64_t>(end - first, 4 << 20));
    file.read_at(first, block);
    hash = XXH3_64bits_withSeed(block.data(), block.size(), hash);
  }
  return hash;
}

std::uint64_t hash_frame(const File& file, const ShardEntry& entry) {
  const ArrayPlace& samples = entry.sample_bytes();
  return hash_range(file, samples.offset + samples.bytes, entry.bytes,
                    hash_range(file, 0, samples.offset, 0));
}

// Empty if the shard has no such array.
template <class T>
std::vector<T> read_array(const File& file, const ShardEntry& entry, const std::string& name) {
  const auto found = entry.arrays.find(name);
  if (found == entry.arrays.end()) {
    return {};
  }
  const auto [offset, bytes, checksum] = found->second;
  std::vector<T> values(bytes / sizeof(T));
  file.read_at(offset, std::as_writable_bytes(std::span(values)));
  if (XXH3_64bits(values.data(), values.size() * sizeof(T)) != checksum) {
    throw DamagedShard(file.path(), fmt::format("/{} does not match its checksum", name));
  }
  return values;
}

TargetRows read_targets(const File& file, const ShardEntry& entry, const DatasetHeader& header) {
  const std::vector<float> dense = read_array<float>(file, entry, "targets");
  const std::size_t width = header.classes.size();
  TargetRows rows;
  for (std::size_t at = 0; at < dense.size(); ++at) {
    rows.add(at % width, dense[at]);
    if ((at + 1) % width == 0) {
      rows.end_row();
    }
  }
  return rows;
}

// The manifest is what counts. These are for people who open a shard with h5py.
void write_attributes(Hdf5File& file, const DatasetHeader& header) {
  const ValueRange range = header.pixels.stored_range();
  file.set_attribute("convoy_format", kShardFormat);
  file.set_attribute("exif_applied", header.pixels.viewing.upright ? 1 : 0);
  file.set_attribute("value_range", std::array{range.black, range.white});
  if (!header.is_part) {
    file.set_attribute("channels", header.image.c);
    file.set_attribute("sides", header.sides);
    file.set_attribute("val_is_test", header.val_is_test ? 1 : 0);
    file.set_attribute("mean", header.normalisation.mean);
    file.set_attribute("std", header.normalisation.std);
  }
}

}  // namespace

bool is_supported_image(std::uint64_t height, std::uint64_t width, std::uint64_t channels,
                        DType type) {
  const std::uint64_t bytes = height * width * channels * size_of(type);
  return height <= kLargestSide && width <= kLargestSide && channels <= kMostChannels &&
         bytes > 0 && bytes <= kLargestImageBytes;
}

Shape common_image(const std::vector<double>& sides, int channels) {
  const bool equal = !sides.empty() && sides[0] == sides[1] && sides[2] == sides[3];
  return {1, equal ? static_cast<int>(sides[0]) : 0, equal ? static_cast<int>(sides[2]) : 0,
          channels};
}

std::optional<ShardName> ShardName::parse(const std::string& file_name) {
  const std::vector<std::string> parts = convoy::split(file_name, "-.");
  const auto number = parts.size() == 3 ? parse_number<int>(parts[1]) : std::nullopt;
  if (number && ShardName{parts[0], *number}.file_name() == file_name) {
    return ShardName{parts[0], *number};
  }
  return std::nullopt;
}

std::string ShardName::file_name() const { return fmt::format("{}-{:05}.h5", split, number); }

std::vector<ShardName> list_shards(const Path& folder) {
  std::error_code error;
  std::vector<ShardName> names;
  for (const auto& entry : list_folder(folder, error)) {
    if (const auto name = ShardName::parse(entry.path().filename())) {
      names.push_back(*name);
    }
  }
  if (error) {
    require_live_link(folder);
    throw InputError(
        "cannot open the data folder {}: {}; give the folder that `convoy pack` wrote{}",
        folder.string(), error.message(), mount_hint(folder));
  }
  return names;
}

void require_shard(const Path& path) {
  require_live_link(path);
  if (!path_exists(path)) {
    throw InputError("the shard {} is missing; copy it again, or run `convoy pack` again{}",
                     path.string(), mount_hint(path));
  }
}

std::int32_t sample_checksum(std::span<const std::uint8_t> bytes, std::int32_t label) {
  return static_cast<std::int32_t>(XXH3_64bits_withSeed(bytes.data(), bytes.size(), label));
}

ShardEntry write_shard_frame(const Path& path, const DatasetHeader& header, const ShardIndex& index,
                             std::span<const std::string> names) {
  ShardEntry entry{.samples = std::ssize(index.labels)};
  Hdf5File file = Hdf5File::create(path);
  write_attributes(file, header);
  file.write_strings("/classes", header.classes);
  const auto note = [&](const std::string& name, std::span<const std::byte> bytes) {
    entry.arrays[name] = {file.offset_of("/" + name), bytes.size(),
                          XXH3_64bits(bytes.data(), bytes.size())};
  };
  const auto write_column = [&](const std::string& name, DType type, const auto& values) {
    file.write("/" + name, type, std::array{values.size()}, values.data());
    note(name, std::as_bytes(std::span(values)));
  };
  if (!names.empty()) {
    // Of one width, so that they lie in one piece.
    const std::size_t width = std::ranges::max(names, {}, &std::string::size).size();
    std::string letters(width * names.size(), '\0');
    for (std::size_t i = 0; i < names.size(); ++i) {
      names[i].copy(&letters[i * width], width);
    }
    file.write_padded_strings("/names", letters, width);
    note("names", std::as_bytes(std::span(letters)));
  }
  write_column("labels", DType::i32, index.labels);
  write_column("checksums", DType::i32, index.checksums);
  if (header.task != Task::classes) {
    const std::size_t width = header.classes.size();
    std::vector<float> dense(index.labels.size() * width);
    for (std::size_t row = 0; row < index.labels.size(); ++row) {
      spread_out(index.targets[row], std::span(dense).subspan(row * width, width));
    }
    file.write("/targets", DType::f32, std::array{index.labels.size(), width}, dense.data());
    note("targets", std::as_bytes(std::span(dense)));
  }
  if (!index.folds.empty()) {
    write_column("folds", DType::i32, index.folds);
  }
  if (!index.groups.empty()) {
    write_column("groups", DType::i32, index.groups);
  }
  if (index.offsets.empty()) {
    const Shape& image = header.image;
    const std::array<std::uint64_t, 4> dims = {
        index.labels.size(), static_cast<std::uint64_t>(image.h),
        static_cast<std::uint64_t>(image.w), static_cast<std::uint64_t>(image.c)};
    file.write("/images", header.pixels.stored, dims, nullptr);
    entry.arrays["images"] = {file.offset_of("/images"), dims[0] * header.image_bytes()};
  } else {
    write_column("offsets", DType::i64, index.offsets);
    const auto bytes = static_cast<std::uint64_t>(index.offsets.back());
    file.write("/data", DType::u8, {&bytes, 1}, nullptr);
    entry.arrays["data"] = {file.offset_of("/data"), bytes};
  }
  file.close();
  const File written = File::open(path);
  entry.bytes = written.size();
  entry.frame_checksum = hash_frame(written, entry);
  return entry;
}

File open_shard(const Path& path, const ShardEntry& entry) {
  File file = [&] {
    try {
      return File::open(path);
    } catch (const InputError&) {
      require_shard(path);
      throw;
    }
  }();
  if (!entry.arrays.empty() && file.size() != entry.bytes) {
    throw DamagedShard(
        path, fmt::format("it has {} bytes, and the manifest says {}", file.size(), entry.bytes));
  }
  return file;
}

ShardIndex read_index(const File& file, const ShardEntry& entry, const DatasetHeader& header) {
  const ArrayPlace& samples = entry.sample_bytes();
  ShardIndex index{samples.offset,
                   read_array<std::int64_t>(file, entry, "offsets"),
                   read_array<std::int32_t>(file, entry, "labels"),
                   read_array<std::int32_t>(file, entry, "checksums"),
                   read_targets(file, entry, header),
                   read_array<std::int32_t>(file, entry, "folds")};
  const bool has_targets = header.task != Task::classes;
  const bool has_folds = header.folds > 0 && entry.name.split == "train";
  const bool fits =
      index.offsets.empty()
          ? header.image_bytes() > 0 && samples.bytes == entry.samples * header.image_bytes()
          : std::ssize(index.offsets) == entry.samples + 1;
  if (!fits || std::ssize(index.labels) != entry.samples ||
      std::ssize(index.checksums) != entry.samples ||
      std::ssize(index.targets) != (has_targets ? entry.samples : 0) ||
      std::ssize(index.folds) != (has_folds ? entry.samples : 0)) {
    throw DamagedShard(file.path(), "its arrays do not have an entry for each sample");
  }
  require_sound_index(file.path(), index, header.classes.size(), samples.bytes);
  return index;
}

std::vector<std::string> read_sample_names(const File& file, const ShardEntry& entry) {
  const std::vector<char> letters = read_array<char>(file, entry, "names");
  const std::size_t width = letters.size() / entry.samples;
  std::vector<std::string> names;
  for (std::size_t at = 0; width > 0 && at + width <= letters.size(); at += width) {
    names.emplace_back(&letters[at], ::strnlen(&letters[at], width));
  }
  return names;
}

void check_frame(const File& file, const ShardEntry& entry) {
  if (hash_frame(file, entry) != entry.frame_checksum) {
    throw DamagedShard(file.path(), "its header does not match its checksum");
  }
}

void require_sound_index(const Path& path, const ShardIndex& index, std::size_t classes,
                         std::uint64_t data_bytes) {
  const std::vector<std::int64_t>& offsets = index.offsets;
  const auto wrong = [](std::int64_t from, std::int64_t to) {
    return to <= from || to - from > 2 * kLargestRecord;
  };
  if (!offsets.empty() &&
      (offsets.front() < 0 || std::ranges::adjacent_find(offsets, wrong) != offsets.end() ||
       static_cast<std::uint64_t>(offsets.back()) > data_bytes)) {
    throw DamagedShard(path, "/offsets do not rise, within /data");
  }
  for (std::size_t i = 0; i < index.labels.size(); ++i) {
    if (index.labels[i] < 0 || static_cast<std::size_t>(index.labels[i]) >= classes) {
      throw DamagedShard(path, fmt::format("sample {} has label {}, but there are {} classes", i,
                                           index.labels[i], classes));
    }
  }
}

}  // namespace convoy
