#include "data/shards/shard.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "data/image/image.h"
#include "data/shards/hdf5_file.h"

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
  return !values.empty() && values[0] >= 0 ? static_cast<int>(std::min(values[0], 1e9)) : 0;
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

std::vector<double> read_sides(const Hdf5File& file) {
  std::vector<double> sides = file.attribute("sides");
  const auto possible = [](double side) { return side >= 1 && side <= kLongestSide; };
  return sides.size() == 4 && std::ranges::all_of(sides, possible) ? sides : std::vector<double>();
}

// Where an array of `rows` rows of `row_bytes` starts.
std::uint64_t first_byte_of(const Hdf5File::Array& array, std::uint64_t row_bytes, const Path& path,
                            std::uint64_t file_bytes) {
  if (!array.offset) {
    throw InputError(
        "{} has chunked or compressed images; rewrite it with `h5repack -f NONE -l CONTI`",
        path.string());
  }
  if (*array.offset > file_bytes || array.dims[0] > (file_bytes - *array.offset) / row_bytes) {
    throw DamagedShard(path, "the file ends before its images do");
  }
  return *array.offset;
}

// These two return the number of samples.
std::uint64_t locate_pixels(const Hdf5File& file, const Path& path, std::uint64_t file_bytes,
                            Shard& shard) {
  const Hdf5File::Array array = file.describe("/images");
  const std::vector<std::uint64_t>& dims = array.dims;
  if (array.kind != Hdf5File::Kind::bytes || dims.size() != 4 || dims[0] == 0 ||
      !is_supported_image(dims[1], dims[2], dims[3])) {
    throw DamagedShard(path, "/images is not uint8 of shape N x H x W x C");
  }
  shard.header.image = {1, static_cast<int>(dims[1]), static_cast<int>(dims[2]),
                        static_cast<int>(dims[3])};
  shard.index.first_byte = first_byte_of(array, shard.header.image.elements(), path, file_bytes);
  return dims[0];
}

std::uint64_t locate_files(const Hdf5File& file, const Path& path, std::uint64_t file_bytes,
                           Shard& shard) {
  const Hdf5File::Array array = file.describe("/data");
  const std::vector<std::uint64_t> dims = file.describe("/offsets").dims;
  if (array.kind != Hdf5File::Kind::bytes || array.dims.size() != 1 || dims.size() != 1 ||
      dims[0] < 2 || dims[0] - 1 > array.dims[0]) {
    throw DamagedShard(path, "/data is not a list of bytes that /offsets cuts into images");
  }
  shard.index.first_byte = first_byte_of(array, 1, path, file_bytes);
  std::vector<std::int64_t>& offsets = shard.index.offsets;
  offsets.resize(dims[0]);
  file.read("/offsets", DType::i64, offsets.data());
  const auto wrong = [](std::int64_t from, std::int64_t to) {
    return to <= from || to - from > kLargestRecord;
  };
  if (offsets.front() < 0 || std::ranges::adjacent_find(offsets, wrong) != offsets.end() ||
      static_cast<std::uint64_t>(offsets.back()) > array.dims[0]) {
    throw DamagedShard(path, "/offsets do not rise, within /data");
  }
  shard.header.image = common_image(shard.header.sides, read_count(file, "channels") == 1 ? 1 : 3);
  return dims[0] - 1;
}

Shard parse_shard(const Path& path) {
  const std::uint64_t file_bytes = File::open(path).size();
  const Hdf5File file = Hdf5File::open(path);
  check_format(file, path);
  Shard shard;
  auto& [header, index] = shard;
  header.sides = read_sides(file);
  if (file.describe("/labels").dims == std::vector<std::uint64_t>{0}) {
    throw InputError("{} is empty: it has no samples; remove it, and number the rest without a gap",
                     path.string());
  }
  const std::uint64_t samples = file.has("/data") ? locate_files(file, path, file_bytes, shard)
                                                  : locate_pixels(file, path, file_bytes, shard);
  header.classes = file.read_strings("/classes");
  header.normalisation = read_normalisation(file, path, header.image.c);
  header.shards = read_count(file, "shards");
  header.val_shards = read_count(file, "val_shards");
  header.test_shards = read_count(file, "test_shards");
  header.exif_applied = read_count(file, "exif_applied") != 0;
  header.val_is_test = read_count(file, "val_is_test") != 0;

  index.labels = read_column(file, path, "/labels", samples);
  if (file.has("/checksums")) {
    index.checksums = read_column(file, path, "/checksums", samples);
  }
  for (std::size_t i = 0; i < index.labels.size(); ++i) {
    if (index.labels[i] < 0 || index.labels[i] >= std::ssize(header.classes)) {
      throw DamagedShard(path, fmt::format("sample {} has label {}, but there are {} classes", i,
                                           index.labels[i], header.classes.size()));
    }
  }
  return shard;
}

}  // namespace

bool is_supported_image(std::uint64_t height, std::uint64_t width, std::uint64_t channels) {
  const std::uint64_t bytes = height * width * channels;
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

std::int32_t sample_checksum(std::span<const std::uint8_t> bytes, std::int32_t label) {
  return static_cast<std::int32_t>(XXH3_64bits_withSeed(bytes.data(), bytes.size(), label));
}

std::uint64_t write_shard_frame(const Path& path, const Shard& shard,
                                std::span<const std::string> names) {
  const auto& [header, index] = shard;
  const Shape& image = header.image;
  const std::array<std::uint64_t, 4> dims = {
      index.labels.size(), static_cast<std::uint64_t>(image.h), static_cast<std::uint64_t>(image.w),
      static_cast<std::uint64_t>(image.c)};
  Hdf5File file = Hdf5File::create(path);
  file.set_attribute("convoy_format", kShardFormat);
  file.set_attribute("shards", header.shards);
  file.set_attribute("val_shards", header.val_shards);
  file.set_attribute("test_shards", header.test_shards);
  file.set_attribute("channels", image.c);
  file.set_attribute("sides", header.sides);
  file.set_attribute("exif_applied", header.exif_applied ? 1 : 0);
  file.set_attribute("val_is_test", header.val_is_test ? 1 : 0);
  file.set_attribute("mean", header.normalisation.mean);
  file.set_attribute("std", header.normalisation.std);
  file.write_strings("/classes", header.classes);
  if (!names.empty()) {
    file.write_strings("/names", names);
  }
  file.write("/labels", DType::i32, std::span(dims).first(1), index.labels.data());
  file.write("/checksums", DType::i32, std::span(dims).first(1), index.checksums.data());
  std::uint64_t offset = 0;
  if (index.offsets.empty()) {
    offset = file.reserve_bytes("/images", dims);
  } else {
    file.write("/offsets", DType::i64, std::array{dims[0] + 1}, index.offsets.data());
    offset =
        file.reserve_bytes("/data", std::array{static_cast<std::uint64_t>(index.offsets.back())});
  }
  file.flush();
  return offset;
}

Shard read_shard(const Path& path) {
  return retrying([&] { return parse_shard(path); });
}

std::vector<std::string> read_sample_names(const Path& path) {
  return retrying([&] {
    const Hdf5File file = Hdf5File::open(path);
    return file.has("/names") ? file.read_strings("/names") : std::vector<std::string>();
  });
}

}  // namespace convoy
