// Holds a source's samples on disk until it is known how to lay them out. Neither memory nor open
// files grow with their number.
#pragma once

#include <mutex>

#include "data/pack/pack_options.h"
#include "data/shards/pixel_moments.h"

namespace convoy {

// Where some bytes lie in a spool.
struct Extent {
  std::uint64_t offset = 0;
  std::uint32_t segment = 0;
  std::uint32_t size = 0;  // 0 if there are none
};

// A sample that has been decoded and found good. It has one form at least.
struct Spooled {
  struct Facts {
    Extent file;
    Extent pixels;
    Shape shape;
    DType type = DType::u8;
    std::uint64_t hash = 0;   // of the pixels as they were decoded
    std::int32_t label = 0;   // among the labels in the order in which they turned up
    std::int32_t group = -1;  // likewise, if it has one
    std::uint64_t lot = 0;    // as in SourceSample
    std::int32_t fold = 0;    // once that is known
  } facts;
  std::string name;
  PixelMoments moments;  // empty unless it has 8 bits

  // For a FlatWriter or a FlatReader.
  static void visit(auto& flat, auto& sample) {
    flat.value(sample.facts);
    flat.list(sample.name);
    flat.value(sample.moments.pixels);
    flat.list(sample.moments.sums);
  }
};

// Its files have no names, and vanish with the process, unless it `lasts`.
class Spool {
 public:
  Spool(Path folder, const PackOptions& options, bool lasts)
      : folder_(std::move(folder)), by_lot_(options.shuffles), lasts_(lasts) {}

  // These two are safe to call from several threads. Samples that are to be shuffled lie with those
  // of similar lots, so that a shard is read from one small part of the spool.
  Extent put(ByteSpan bytes, std::uint64_t lot);
  void get(const Extent& extent, std::span<std::uint8_t> bytes) const;
  // Disk space is given back as soon as all that was held in a segment has been dropped.
  void hold(const Spooled::Facts& sample);
  void drop(const Spooled::Facts& sample);
  void sync() const;

 private:
  static constexpr std::size_t kSegments = 32;
  struct Segment {
    std::unique_ptr<File> file;
    std::uint64_t used = 0;
    std::uint64_t held = 0;
  };

  Path path_of(std::size_t segment) const;
  const File& file_of(std::size_t segment) const;

  Path folder_;
  bool by_lot_;
  bool lasts_;
  mutable std::mutex mutex_;
  mutable std::array<Segment, kSegments> segments_;
  std::size_t current_ = 0;
};

// A list on disk, which can be gone through again and again.
class SpooledList {
 public:
  // With `by_lot` it comes back in the order of the lots.
  explicit SpooledList(const Path& folder, bool by_lot = false)
      : file_(File::scratch(folder)), buckets_(by_lot ? 256 : 1) {}

  void add(const Spooled& sample);
  std::int64_t size() const { return size_; }
  void for_each(const std::function<void(const Spooled&)>& use);

 private:
  struct Bucket {
    std::string pending;
    std::vector<std::pair<std::uint64_t, std::size_t>> blocks;  // where, and how long
  };

  void flush(Bucket& bucket);
  void read(Bucket& bucket, const std::function<void(const Spooled&)>& use);

  File file_;
  std::vector<Bucket> buckets_;
  std::uint64_t bytes_ = 0;
  std::int64_t size_ = 0;
};

// Which of so many equal ranges a lot lies in.
inline std::size_t range_of_lot(std::uint64_t lot, std::size_t ranges) {
  return static_cast<std::size_t>(static_cast<__uint128_t>(lot) * ranges >> 64);
}

}  // namespace convoy
