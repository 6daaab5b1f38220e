#include "data/shard.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "data/hdf5_file.h"

namespace convoy {
namespace {

void check_format(const Hdf5File& file, const Path& path) {
  const std::vector<double> format = file.attribute("convoy_format");
  if (format.size() != 1) {
    throw InputError("{} is an HDF5 file but no Convoy shard; make shards with `convoy pack`",
                     path.string());
  }
  if (format[0] != kShardFormat) {
    throw InputError("{} has shard format {}, and this Convoy reads format {}; use a newer Convoy",
                     path.string(), format[0], kShardFormat);
  }
}

std::vector<std::int32_t> read_column(const Hdf5File& file, const Path& path,
                                      const std::string& name, std::uint64_t samples) {
  if (file.describe(name).dims != std::vector{samples}) {
    throw DamagedShard(
        path, fmt::format("{} does not have one entry for each of the {} images", name, samples));
  }
  std::vector<std::int32_t> values(samples);
  file.read(name, DType::i32, values.data());
  return values;
}

int read_count(const Hdf5File& file, const std::string& name) {
  const std::vector<double> values = file.attribute(name);
  return values.empty() ? 0 : static_cast<int>(std::clamp(values[0], 0.0, 1e9));
}

Normalisation read_normalisation(const Hdf5File& file, const Path& path, std::size_t channels) {
  Normalisation found{file.attribute("mean"), file.attribute("std")};
  const auto usable = [&](const std::vector<double>& values, double above) {
    return values.size() == channels &&
           std::ranges::all_of(values, [&](double x) { return std::isfinite(x) && x > above; });
  };
  const bool absent = found.mean.empty() && found.std.empty();
  if (!absent && !(usable(found.mean, -1) && usable(found.std, 0))) {
    throw DamagedShard(path, "its mean and std are not one usable value for each channel");
  }
  return found;
}

}  // namespace

bool is_supported_image(std::uint64_t height, std::uint64_t width, std::uint64_t channels) {
  const std::uint64_t bytes = height * width * channels;
  return height <= kLargestSide && width <= kLargestSide && channels <= kMostChannels &&
         bytes > 0 && bytes <= kLargestImageBytes;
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

std::int32_t sample_checksum(std::span<const std::uint8_t> pixels, std::int32_t label) {
  return static_cast<std::int32_t>(XXH3_64bits_withSeed(pixels.data(), pixels.size(), label));
}

void write_shard(const Path& path, const ShardHeader& header, std::span<const std::uint8_t> pixels,
                 std::span<const std::int32_t> labels) {
  const std::size_t bytes = header.image.elements();
  std::vector<std::int32_t> checksums(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    checksums[i] = sample_checksum(pixels.subspan(i * bytes, bytes), labels[i]);
  }
  const std::array<std::uint64_t, 4> dims = {
      labels.size(), static_cast<std::uint64_t>(header.image.h),
      static_cast<std::uint64_t>(header.image.w), static_cast<std::uint64_t>(header.image.c)};
  Hdf5File file = Hdf5File::create(path);
  file.set_attribute("convoy_format", kShardFormat);
  file.set_attribute("shards", header.shards);
  file.set_attribute("val_shards", header.val_shards);
  file.set_attribute("mean", header.normalisation.mean);
  file.set_attribute("std", header.normalisation.std);
  file.write_strings("/classes", header.classes);
  file.write("/labels", DType::i32, std::span(dims).first(1), labels.data());
  file.write("/checksums", DType::i32, std::span(dims).first(1), checksums.data());
  file.write("/images", DType::u8, dims, pixels.data());
  file.flush();
}

ShardIndex read_shard_index(const Path& path) {
  const std::uint64_t file_bytes = File::open(path).size();
  const Hdf5File file = Hdf5File::open(path);
  check_format(file, path);

  const auto [dims, holds_bytes, offset] = file.describe("/images");
  if (!holds_bytes || dims.size() != 4 || dims[0] == 0 ||
      !is_supported_image(dims[1], dims[2], dims[3])) {
    throw DamagedShard(path, "/images is not uint8 of shape N x H x W x C");
  }
  if (!offset) {
    throw InputError(
        "{} has chunked or compressed images; rewrite it with `h5repack -f NONE -l CONTI`",
        path.string());
  }
  ShardIndex index{.pixels_offset = *offset};
  ShardHeader& header = index.header;
  header.image = {1, static_cast<int>(dims[1]), static_cast<int>(dims[2]),
                  static_cast<int>(dims[3])};
  if (*offset > file_bytes || dims[0] > (file_bytes - *offset) / header.image.elements()) {
    throw DamagedShard(path, "the file ends before its images do");
  }
  header.classes = file.read_strings("/classes");
  header.normalisation = read_normalisation(file, path, dims[3]);
  header.shards = read_count(file, "shards");
  header.val_shards = read_count(file, "val_shards");

  index.labels = read_column(file, path, "/labels", dims[0]);
  if (file.has("/checksums")) {
    index.checksums = read_column(file, path, "/checksums", dims[0]);
  }
  for (std::size_t i = 0; i < index.labels.size(); ++i) {
    if (index.labels[i] < 0 || index.labels[i] >= std::ssize(header.classes)) {
      throw DamagedShard(path, fmt::format("sample {} has label {}, but there are {} classes", i,
                                           index.labels[i], header.classes.size()));
    }
  }
  return index;
}

}  // namespace convoy
