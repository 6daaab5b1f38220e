#include "data/dataset.h"

#include <xxhash.h>

#include <algorithm>

#include "base/error.h"
#include "data/hdf5_file.h"
#include "data/pixel_moments.h"

namespace convoy {
namespace {

constexpr std::int64_t kSmallBytes = std::int64_t{256} << 20;

void require_alike(const ShardHeader& a, const Path& a_path, const ShardHeader& b,
                   const Path& b_path) {
  const bool same_pack = a.normalisation.mean == b.normalisation.mean;
  if (a.image != b.image || a.classes != b.classes || !same_pack) {
    throw InputError(
        "{} and {} differ in image size, classes or mean, so they belong to different datasets; "
        "run `convoy pack` into an empty folder",
        a_path.string(), b_path.string());
  }
}

template <class T>
std::uint64_t hash(std::span<const T> values, std::uint64_t seed) {
  return XXH3_64bits_withSeed(values.data(), values.size_bytes(), seed);
}

}  // namespace

std::vector<ShardName> list_shards(const Path& folder) {
  std::error_code error;
  std::vector<ShardName> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (const auto name = ShardName::parse(entry.path().filename())) {
      names.push_back(*name);
    }
  }
  if (error) {
    throw InputError("cannot open the data folder {}: {}; give the folder that `convoy pack` wrote",
                     folder.string(), error.message());
  }
  return names;
}

Split::Split(const Path& folder, const std::string& name, int shards_found) {
  int expected = shards_found;
  for (int number = 0; number < expected; ++number) {
    const Path path = folder / ShardName{name, number}.file_name();
    if (!std::filesystem::exists(path)) {
      throw InputError("the shard {} is missing; copy it again, or run `convoy pack` again",
                       path.string());
    }
    const Shard& shard = shards_.emplace_back(read_shard_index(path), File::open(path));
    const ShardHeader& own = shard.index.header;
    require_alike(header(), shards_.front().file.path(), own, path);
    if (own.shards != 0 && number >= own.shards) {
      throw InputError("{} is a stray: the split has {} shards; remove it", path.string(),
                       own.shards);
    }
    expected = std::max(expected, own.shards);
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + std::ssize(shard.index.labels));
  }
}

std::int32_t Split::read(std::int64_t sample, std::span<std::uint8_t> pixels) const {
  const auto number = std::ranges::upper_bound(ends_, sample) - ends_.begin();
  const auto& [index, file] = shards_[number];
  const std::int64_t row = sample - (ends_[number] - std::ssize(index.labels));
  file.read_at(index.pixels_offset + row * pixels.size(), std::as_writable_bytes(pixels));
  const std::int32_t label = index.labels[row];
  if (!index.checksums.empty() && index.checksums[row] != sample_checksum(pixels, label)) {
    throw DamagedShard(file.path(), fmt::format("sample {} does not match its checksum", row));
  }
  return label;
}

std::uint64_t Split::fingerprint() const {
  std::vector<std::int32_t> all;
  for (const Shard& shard : shards_) {
    const auto& column = shard.index.checksums.empty() ? shard.index.labels : shard.index.checksums;
    all.insert(all.end(), column.begin(), column.end());
  }
  return hash<std::int32_t>(all, hash<Shape>({&header().image, 1}, header().classes.size()));
}

Dataset::Dataset(const Path& folder) {
  const std::vector<ShardName> names = list_shards(folder);
  const auto count = [&](const std::string& split) {
    return static_cast<int>(std::ranges::count(names, split, &ShardName::split));
  };
  if (count("train") == 0) {
    throw InputError(
        "{0} holds no training shards (train-00000.h5); make them with `convoy pack SOURCE {0}`",
        folder.string());
  }
  splits_.emplace_back(folder, "train", count("train"));
  if (const int shards = std::max(count("val"), train().header().val_shards); shards > 0) {
    splits_.emplace_back(folder, "val", shards);
    require_alike(train().header(), folder / ShardName{"train"}.file_name(),
                  splits_.back().header(), folder / ShardName{"val"}.file_name());
  }
}

Normalisation Dataset::normalisation() const {
  if (!train().header().normalisation.mean.empty()) {
    return train().header().normalisation;
  }
  PixelMoments moments(image().c);
  std::vector<std::uint8_t> pixels(image().elements());
  const std::int64_t stride = std::max<std::int64_t>(train().size() / 4096, 1);
  for (std::int64_t sample = 0; sample < train().size(); sample += stride) {
    train().read(sample, pixels);
    moments.add(pixels);
  }
  return moments.normalisation();
}

std::uint64_t Dataset::fingerprint() const {
  std::vector<std::uint64_t> parts;
  parts.reserve(splits_.size());
  for (const Split& split : splits_) {
    parts.push_back(split.fingerprint());
  }
  return hash<std::uint64_t>(parts, 0);
}

void Dataset::check_if_small(int rank, int ranks) const {
  std::vector<std::uint8_t> pixels(image().elements());
  for (const Split& split : splits_) {
    if (split.size() * image().elements() > kSmallBytes) {
      continue;
    }
    for (auto i = split.size() * rank / ranks; i < split.size() * (rank + 1) / ranks; ++i) {
      split.read(i, pixels);
    }
  }
}

}  // namespace convoy
