#include "data/pack/spool.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/pack/flat_record.h"

namespace convoy {
namespace {

constexpr std::size_t kListBlockBytes = std::size_t{64} << 10;

// Each is larger than the one before, so that the last begins after 20 TB.
double room_in(std::size_t segment) { return std::ldexp(std::pow(1.3, segment), 31); }

}  // namespace

Path Spool::path_of(std::size_t segment) const {
  return folder_ / fmt::format("spool-{}", segment);
}

const File& Spool::file_of(std::size_t segment) const {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<File>& file = segments_[segment].file;
  if (!file) {
    const Path path = path_of(segment);
    file = std::make_unique<File>(!lasts_             ? File::scratch(folder_)
                                  : path_exists(path) ? File::update(path)
                                                      : File::create_private(path));
  }
  return *file;
}

Extent Spool::put(ByteSpan bytes, std::uint64_t lot) {
  std::unique_lock lock(mutex_);
  while (!by_lot_ && current_ + 1 < kSegments &&
         static_cast<double>(segments_[current_].used) >= room_in(current_)) {
    ++current_;
  }
  const std::size_t segment = by_lot_ ? range_of_lot(lot, kSegments) : current_;
  std::uint64_t& used = segments_[segment].used;
  const Extent extent{std::exchange(used, used + bytes.size()), static_cast<std::uint32_t>(segment),
                      static_cast<std::uint32_t>(bytes.size())};
  lock.unlock();
  file_of(segment).write_at(extent.offset, std::as_bytes(bytes));
  return extent;
}

void Spool::get(const Extent& extent, std::span<std::uint8_t> bytes) const {
  file_of(extent.segment).read_at(extent.offset, std::as_writable_bytes(bytes));
}

void Spool::hold(const Spooled::Facts& sample) {
  const std::scoped_lock lock(mutex_);
  for (const Extent& extent : {sample.file, sample.pixels}) {
    Segment& segment = segments_[extent.segment];
    segment.held += extent.size;
    segment.used = std::max(segment.used, extent.offset + extent.size);  // from an earlier attempt
  }
}

void Spool::drop(const Spooled::Facts& sample) {
  const std::scoped_lock lock(mutex_);
  for (const Extent& extent : {sample.file, sample.pixels}) {
    Segment& segment = segments_[extent.segment];
    segment.held -= extent.size;
    if (extent.size > 0 && segment.held == 0) {
      segment.file.reset();
      if (lasts_) {
        ::unlink(path_of(extent.segment).c_str());
      }
    }
  }
}

void Spool::sync() const {
  for (const Segment& segment : segments_) {
    std::unique_lock lock(mutex_);
    if (const File* file = segment.file.get()) {
      lock.unlock();
      file->sync();
    }
  }
}

void SpooledList::add(const Spooled& sample) {
  Bucket& bucket = buckets_[range_of_lot(sample.facts.lot, buckets_.size())];
  FlatWriter writer(bucket.pending);
  Spooled::visit(writer, sample);
  ++size_;
  if (bucket.pending.size() >= kListBlockBytes) {
    flush(bucket);
  }
}

void SpooledList::flush(Bucket& bucket) {
  if (const std::size_t size = bucket.pending.size(); size > 0) {
    file_.write(bucket.pending);
    bucket.blocks.emplace_back(std::exchange(bytes_, bytes_ + size), size);
    bucket.pending.clear();
  }
}

void SpooledList::read(Bucket& bucket, const std::function<void(const Spooled&)>& use) {
  flush(bucket);
  std::vector<std::byte> block;
  Spooled sample;
  for (const auto& [offset, size] : bucket.blocks) {
    block.resize(size);
    file_.read_at(offset, block);
    for (FlatReader reader(block); !reader.empty(); use(sample)) {
      Spooled::visit(reader, sample);
    }
  }
}

void SpooledList::for_each(const std::function<void(const Spooled&)>& use) {
  if (buckets_.size() == 1) {
    read(buckets_.front(), use);
    return;
  }
  for (Bucket& bucket : buckets_) {
    std::vector<Spooled> samples;
    read(bucket, [&](const Spooled& sample) { samples.push_back(sample); });
    std::ranges::sort(samples, {}, [](const Spooled& sample) { return sample.facts.lot; });
    std::ranges::for_each(samples, std::cref(use));
  }
}

}  // namespace convoy
