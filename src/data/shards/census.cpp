#include "data/shards/census.h"

#include <xxhash.h>

#include <bit>
#include <cmath>

namespace convoy {
namespace {

// Checkpoints hold this value, so nothing that goes into it may change.
class Fingerprint {
 public:
  explicit Fingerprint(const DatasetHeader& header) : header_(header) {
    const Shape& image = header.image;
    const std::int32_t extents[] = {image.n, image.h, image.w, image.c};
    XXH3_64bits_reset_withSeed(
        state_.get(), XXH3_64bits_withSeed(extents, sizeof extents, header.classes.size()));
  }

  void add(const ShardIndex& index, std::size_t row) {
    add((index.checksums.empty() ? index.labels : index.checksums)[row]);
    if (header_.task != Task::classes) {
      const TargetRow own = index.targets[row];
      add(static_cast<std::int32_t>(
          XXH3_64bits_withSeed(own.data(), own.size_bytes(), static_cast<int>(header_.task))));
    }
  }

  std::uint64_t finish() {
    if (const PixelFormat& pixels = header_.pixels; pixels.stored != DType::u8) {
      for (const double end : {pixels.range.black, pixels.range.white}) {
        add(std::bit_cast<std::int32_t>(static_cast<float>(end)));
      }
    }
    return XXH3_64bits_digest(state_.get());
  }

 private:
  void add(std::int32_t word) { XXH3_64bits_update(state_.get(), &word, sizeof word); }

  const DatasetHeader& header_;
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

// After Welford.
class TargetMoments {
 public:
  explicit TargetMoments(std::size_t width)
      : scale_{std::vector<double>(width), std::vector<double>(width)}, row_(width) {}

  void add(TargetRow targets) {
    spread_out(targets, row_);
    ++count_;
    for (std::size_t i = 0; i < row_.size(); ++i) {
      const double before = row_[i] - scale_.mean[i];
      scale_.mean[i] += before / count_;
      scale_.std[i] += before * (row_[i] - scale_.mean[i]);
    }
  }

  TargetScale finish() {
    for (double& squares : scale_.std) {
      squares = squares > 0 ? std::sqrt(squares / count_) : 1;
    }
    return scale_;
  }

 private:
  TargetScale scale_;
  std::vector<float> row_;
  double count_ = 0;
};

}  // namespace

Census take_census(const DatasetHeader& header, std::size_t shards, const IndexOf& index_of,
                   FoldChoice choice) {
  const bool regresses = header.task == Task::regression;
  Census census{.samples = std::vector<std::int64_t>(shards),
                .class_counts = std::vector<std::int64_t>(regresses ? 0 : header.classes.size())};
  Fingerprint fingerprint(header);
  TargetMoments moments(regresses ? header.classes.size() : 0);
  for (std::size_t shard = 0; shard < shards; ++shard, count_progress()) {
    const std::shared_ptr<const ShardIndex> index = index_of(shard);
    for (std::size_t row = 0; row < index->labels.size(); ++row) {
      if (!choice.takes(*index, row)) {
        continue;
      }
      ++census.samples[shard];
      fingerprint.add(*index, row);
      if (regresses) {
        moments.add(index->targets[row]);
      } else if (header.task == Task::classes) {
        ++census.class_counts[index->labels[row]];
      } else {
        std::ranges::for_each(index->targets[row],
                              [&](const TargetEntry& tag) { ++census.class_counts[tag.output]; });
      }
    }
  }
  census.fingerprint = fingerprint.finish();
  census.scale = moments.finish();
  return census;
}

}  // namespace convoy
