#include "data/shards/dataset.h"

#include <xxhash.h>

#include <algorithm>
#include <set>

#include "base/container.h"
#include "base/error.h"
#include "data/shards/format_1.h"
#include "data/shards/pixel_moments.h"
#include "data/shards/renderer.h"

namespace convoy {
namespace {

constexpr std::uint64_t kSmallBytes = std::uint64_t{256} << 20;

void require_no_strays(const Path& folder, std::span<const ShardName> found,
                       const Manifest& manifest, std::span<const std::string> splits) {
  std::set<ShardName> known;
  std::ranges::transform(manifest.shards, std::inserter(known, known.end()), &ShardEntry::name);
  for (const ShardName& name : found) {
    if (!known.contains(name) && std::ranges::count(splits, name.split) > 0) {
      throw InputError("{} is a stray, which {} does not list; remove it",
                       (folder / name.file_name()).string(), kManifestFile);
    }
  }
}

std::vector<std::string> names_of(Dataset::Splits wanted) {
  std::vector<std::string> names = {"train", "val", "test"};
  names.resize(wanted == Dataset::Splits::all ? 3 : 2);
  return names;
}

// By their sizes, for which no file has to be opened.
void require_whole_files(const Path& folder, std::span<const ShardEntry> entries,
                         const std::function<void()>& tick) {
  for (const ShardEntry& entry : entries) {
    const Path path = folder / entry.name.file_name();
    if (std::error_code error; std::filesystem::file_size(path, error) != entry.bytes) {
      open_shard(path, entry);
    }
    tick();
  }
}

}  // namespace

Dataset::Dataset(const Path& folder, Splits wanted, const std::function<void()>& tick) {
  const std::vector<ShardName> found = list_shards(folder);
  const std::vector<std::string> names = names_of(wanted);
  if (std::optional<Manifest> written = Manifest::read(folder)) {
    require_no_strays(folder, found, *written, names);
    for (const std::string& name : names) {
      require_whole_files(folder, written->shards_of(name), tick);
    }
    manifest_ = std::make_shared<Manifest>(std::move(*written));
  } else if (path_exists(folder / kPartsFolder)) {
    throw InputError(
        "{0} is being packed in parts; when all are done, finish it with `convoy pack SOURCE {0} "
        "--merge`",
        folder.string());
  } else {
    manifest_ = std::make_shared<Manifest>(std::ranges::count(found, "train", &ShardName::split) > 0
                                               ? manifest_of_format_1(folder, found, names, tick)
                                               : Manifest());
  }
  open_splits(folder, wanted);
}

Dataset::Dataset(const Path& folder, Splits wanted, std::string_view description)
    : manifest_(std::make_shared<Manifest>(Manifest::parse(description, folder / kManifestFile))) {
  open_splits(folder, wanted);
}

std::string Dataset::description() const {
  return manifest_->shards.front().arrays.empty() ? "" : manifest_->text();
}

void Dataset::open_splits(const Path& folder, Splits wanted) {
  for (const std::string& name : names_of(wanted)) {
    if (!manifest_->shards_of(name).empty()) {
      splits_.emplace_back(folder, manifest_, name);
    } else if (splits_.empty()) {
      throw InputError(
          "{0} holds no training shards (train-00000.h5); make them with `convoy pack SOURCE "
          "{0}`{1}",
          folder.string(), mount_hint(folder));
    }
  }
  if (header().folds > 0) {
    folds_checksum_ =
        fmt::format("{:016x}", train().fingerprint() ^ train().of_fold(0, true).fingerprint());
  }
}

void Dataset::take_fold(int fold) {
  if (const int folds = header().folds; fold >= folds) {
    throw InputError("--fold is {}, and the data has {}", fold,
                     folds == 0 ? "no folds; make them with `convoy pack --folds 5`"
                                : fmt::format("{} folds; give 0 to {}", folds, folds - 1));
  }
  std::erase_if(splits_, [](const Split& split) { return split.name() == "val"; });
  splits_.insert(splits_.begin() + 1, train().of_fold(fold, true));
  splits_.front() = train().of_fold(fold, false);
  has_fold_ = true;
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
  if (!header().normalisation.mean.empty()) {
    return header().normalisation;
  }
  PixelMoments moments(image().c);
  Bytes bytes;
  Renderer renderer;
  const std::int64_t stride =
      std::max<std::int64_t>(train().size() / (train().is_plain() ? 4096 : 256), 1);
  for (std::int64_t sample = 0; sample < train().size(); sample += stride) {
    moments.add(PixelMoments(renderer.whole(train(), sample, train().fetch(sample, bytes).bytes)));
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
  for (Bytes buffer; const Split& split : splits_) {
    if (is_small(split)) {
      split.scan(split.size() * rank / ranks, split.size() * (rank + 1) / ranks, buffer,
                 [&](const StoredSample& stored) { split.check(stored); });
    }
  }
}

}  // namespace convoy
