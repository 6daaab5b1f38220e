#include "data/shards/dataset.h"

#include <xxhash.h>

#include <algorithm>

#include "base/container.h"
#include "base/error.h"
#include "data/shards/pixel_moments.h"
#include "data/shards/renderer.h"

namespace convoy {
namespace {

constexpr std::uint64_t kSmallBytes = std::uint64_t{256} << 20;

}  // namespace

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

Dataset::Dataset(const Path& folder, Splits wanted, const std::function<void()>& tick) {
  const std::vector<ShardName> names = list_shards(folder);
  const auto count = [&](const std::string& split) {
    return static_cast<int>(std::ranges::count(names, split, &ShardName::split));
  };
  if (count("train") == 0) {
    throw InputError(
        "{0} holds no training shards (train-00000.h5); make them with `convoy pack SOURCE {0}`{1}",
        folder.string(), mount_hint(folder));
  }
  splits_.emplace_back(folder, "train", count("train"), tick);
  const auto add = [&](const std::string& name, int promised) {
    if (const int shards = std::max(count(name), promised); shards > 0) {
      const Split& split = splits_.emplace_back(folder, name, shards, tick);
      require_alike(train().header(), train().files().front(), split.header(),
                    split.files().front());
    }
  };
  add("val", train().header().val_shards);
  if (wanted == Splits::all) {
    add("test", train().header().test_shards);
  }
}

const Split* Dataset::find(std::string_view name) const {
  const auto found = std::ranges::find(splits_, name, &Split::name);
  if (found == splits_.end()) {
    return name == "test" && val_is_test() ? val() : nullptr;
  }
  return &*found;
}

std::vector<Path> Dataset::files() const {
  std::vector<Path> paths;
  for (const Split& split : splits_) {
    std::ranges::copy(split.files(), std::back_inserter(paths));
  }
  return paths;
}

bool Dataset::is_small(const Split& split) { return split.bytes() <= kSmallBytes; }

Normalisation Dataset::normalisation() const {
  if (!train().header().normalisation.mean.empty()) {
    return train().header().normalisation;
  }
  PixelMoments moments(image().c);
  Bytes bytes;
  Renderer renderer;
  const std::int64_t stride =
      std::max<std::int64_t>(train().size() / (train().is_plain() ? 4096 : 256), 1);
  for (std::int64_t sample = 0; sample < train().size(); sample += stride) {
    moments.add(PixelMoments(renderer.whole(train(), sample, train().fetch(sample, bytes))));
  }
  return moments.normalisation();
}

std::uint64_t Dataset::fingerprint() const {
  std::vector<std::uint64_t> parts = {train().fingerprint()};
  if (val() != nullptr) {
    parts.push_back(val()->fingerprint());
  }
  return XXH3_64bits_withSeed(parts.data(), parts.size() * sizeof parts[0], 0);
}

void Dataset::check_if_small(int rank, int ranks) const {
  for (const Split& split : splits_) {
    if (is_small(split)) {
      split.scan(split.size() * rank / ranks, split.size() * (rank + 1) / ranks,
                 [&](std::int64_t sample, ByteSpan bytes) { split.check(sample, bytes); });
    }
  }
}

}  // namespace convoy
