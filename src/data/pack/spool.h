// Holds a source's samples on disk until it is known how to lay them out. Memory does not grow with
// their number, and nothing of it outlives the process.
#pragma once

#include <mutex>

#include "data/pack/source.h"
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
  } facts;
  std::string name;
  PixelMoments moments;  // empty unless it has 8 bits
};

class Spool {
 public:
  explicit Spool(Path folder) : folder_(std::move(folder)) {}

  // Safe to call from several threads.
  Extent put(ByteSpan bytes);
  void get(const Extent& extent, std::span<std::uint8_t> bytes) const;
  // Gives disk space back as soon as all of a segment has been dropped.
  void drop(const Extent& extent);

 private:
  struct Segment {
    std::shared_ptr<File> file;
    std::uint64_t used = 0;
    std::uint64_t dropped = 0;
  };

  Path folder_;
  std::mutex mutex_;
  std::vector<Segment> segments_;
};

// A list on disk, which can be gone through again and again.
class SpooledList {
 public:
  explicit SpooledList(const Path& folder) : file_(File::scratch(folder)) {}

  void add(const Spooled& sample);
  std::int64_t size() const { return size_; }
  void for_each(const std::function<void(const Spooled&)>& use);

 private:
  void flush();

  File file_;
  std::string pending_;
  std::vector<std::size_t> blocks_;  // their sizes
  std::int64_t size_ = 0;
};

}  // namespace convoy
