#include "data/shards/split.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/container.h"
#include "data/shards/format_1.h"

namespace convoy {
namespace {

constexpr std::uint64_t kScanBytes = std::uint64_t{4} << 20;

constexpr std::int64_t kSpareFiles = 256;  // for sockets, libraries and the run's folder

bool matches_checksum(const ShardIndex& index, std::int64_t row, ByteSpan bytes) {
  return index.checksums.empty() ||
         index.checksums[row] == sample_checksum(bytes, index.labels[row]);
}

}  // namespace

Split::Split(const Path& folder, DatasetHeader header, std::span<ShardEntry> entries,
             const std::function<void()>& tick)
    : name_(entries.front().name.split), header_(std::move(header)) {
  const std::int64_t limit = raise_open_file_limit();
  for (ShardEntry& entry : entries) {
    const Path path = folder / entry.name.file_name();
    require_shard(path);
    File file = File::open(path);
    ShardIndex index =
        entry.arrays.empty() ? std::exchange(entry.parsed, {}) : read_index(file, entry, header_);
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + entry.samples);
    Part& part = parts_->emplace_back(std::move(index), std::move(entry), path);
    if (part.index.offsets.empty() != is_plain()) {
      throw DamagedShard(path, "only some of the split's shards have /images");
    }
    // Opening a file costs a round trip to a shared file system's one server for names.
    if (file.descriptor() < limit - std::min(limit / 2, kSpareFiles)) {
      part.file.emplace(std::move(file));
    }
    tick();
  }
}

Split Split::of_fold(int fold, bool held_out) const {
  Split view = *this;
  view.name_ = held_out ? "val" : name_;
  view.header_.val_is_test = false;
  for (std::int64_t sample = 0; sample < size(); ++sample) {
    if (const auto [part, row] = place_of(sample); (part.index.folds[row] == fold) == held_out) {
      view.members_.push_back(sample);
    }
  }
  if (view.members_.empty()) {
    throw DamagedShard(parts_->front().path, fmt::format("fold {} has no samples, or all", fold));
  }
  return view;
}

void Split::use_copies_in(const Path& folder) {
  for (Part& part : *parts_) {
    part.copy = folder / part.path.filename();
    if (part.file) {
      part.file.emplace(File::open(part.copy));
    }
  }
}

std::int64_t Split::closed_files() const {
  return std::ranges::count_if(*parts_, [](const Part& part) { return !part.file; });
}

bool Split::has_checksums() const {
  return std::ranges::none_of(*parts_,
                              [](const Part& part) { return part.index.checksums.empty(); });
}

std::uint64_t Split::bytes() const {
  std::uint64_t total = 0;
  for (const Part& part : *parts_) {
    total += offset_of(part, std::ssize(part.index.labels));
  }
  return total;
}

std::vector<Path> Split::files() const {
  std::vector<Path> paths(parts_->size());
  std::ranges::transform(*parts_, paths.begin(), &Part::path);
  return paths;
}

Split::Place Split::place_of(std::int64_t sample) const {
  sample = members_.empty() ? sample : members_[sample];
  const auto number = std::ranges::upper_bound(ends_, sample) - ends_.begin();
  return {(*parts_)[number], sample - (number == 0 ? 0 : ends_[number - 1])};
}

std::uint64_t Split::offset_of(const Part& part, std::int64_t row) const {
  return is_plain() ? row * header_.image_bytes() : part.index.offsets[row];
}

bool Split::read_from_copy(const Place& first, std::int64_t count,
                           std::span<std::uint8_t> bytes) const try {
  const Part& part = first.part;
  const std::uint64_t start = offset_of(part, first.row);
  const std::uint64_t offset = part.index.first_byte + start;
  part.file ? part.file->read_at(offset, std::as_writable_bytes(bytes))
            : File::open(part.copy).read_at(offset, std::as_writable_bytes(bytes));
  for (std::int64_t row = first.row; row < first.row + count; ++row) {
    const std::uint64_t at = offset_of(part, row);
    if (!matches_checksum(part.index, row,
                          bytes.subspan(at - start, offset_of(part, row + 1) - at))) {
      return false;
    }
  }
  return true;
} catch (const Error&) {
  return false;
}

void Split::read_rows(const Place& first, std::int64_t count, std::span<std::uint8_t> bytes) const {
  const Part& part = first.part;
  if (!part.copy.empty()) {
    if (read_from_copy(first, count, bytes)) {
      return;
    }
    ::unlink(part.copy.c_str());
    if (part.file) {
      part.file->redirect(part.path);
    }
  }
  const std::uint64_t offset = part.index.first_byte + offset_of(part, first.row);
  try {
    part.file&& part.copy.empty()
        ? part.file->read_at(offset, std::as_writable_bytes(bytes))
        : File::open(part.path).read_at(offset, std::as_writable_bytes(bytes));
  } catch (const InputError&) {
    if (disposable_) {
      give_up_on(part, "it is cut short, or gone");
    }
    throw;
  }
}

std::int32_t Split::label(std::int64_t sample) const {
  const auto [part, row] = place_of(sample);
  return part.index.labels[row];
}

TargetRow Split::targets(std::int64_t sample) const {
  const auto [part, row] = place_of(sample);
  return part.index.targets[row];
}

void Split::read(std::int64_t sample, std::span<std::uint8_t> pixels) const {
  read_rows(place_of(sample), 1, pixels);
  check(sample, pixels);
}

ByteSpan Split::fetch(std::int64_t sample, Bytes& buffer) const {
  const auto [part, row] = place_of(sample);
  const std::size_t size = offset_of(part, row + 1) - offset_of(part, row);
  buffer.resize(std::max(buffer.size(), size));
  read(sample, std::span(buffer).first(size));
  return std::span(buffer).first(size);
}

void Split::scan(std::int64_t first, std::int64_t end,
                 const std::function<void(std::int64_t, ByteSpan)>& use) const {
  for (Bytes block; first < end;) {
    const Place place = place_of(first);
    const auto at = [&](std::int64_t i) {
      return offset_of(place.part, place.row + i) - offset_of(place.part, place.row);
    };
    const std::int64_t most =
        std::min(end - first, std::ssize(place.part.index.labels) - place.row);
    std::int64_t count = 1;
    while (count < most && at(count + 1) <= kScanBytes &&
           (members_.empty() || members_[first + count] == members_[first] + count)) {
      ++count;
    }
    block.resize(at(count));
    read_rows(place, count, block);
    for (std::int64_t i = 0; i < count; ++i) {
      use(first++, std::span(block).subspan(at(i), at(i + 1) - at(i)));
    }
  }
}

void Split::check(std::int64_t sample, ByteSpan bytes) const {
  if (const auto [part, row] = place_of(sample); !matches_checksum(part.index, row, bytes)) {
    damaged(sample, "does not match its checksum");
  }
}

void Split::check_frames() const {
  for (const Part& part : *parts_) {
    if (!part.entry.arrays.empty()) {
      check_frame(File::open(part.path), part.entry);
    }
  }
}

void Split::damaged(std::int64_t sample, const std::string& fault) const {
  const auto [part, row] = place_of(sample);
  give_up_on(part, fmt::format("sample {} {}", row, fault));
}

void Split::give_up_on(const Part& part, const std::string& fault) const {
  if (!disposable_) {
    throw DamagedShard(part.path, fault);
  }
  ::unlink(part.path.c_str());
  throw Error("the cached {} is damaged: {}; the same command packs it again, and goes on",
              part.path.string(), fault);
}

std::vector<std::int64_t> Split::class_counts() const {
  std::vector<std::int64_t> counts(header_.task == Task::regression ? 0 : header_.classes.size());
  for (std::int64_t sample = 0; sample < size() && !counts.empty(); ++sample) {
    if (header_.task == Task::classes) {
      ++counts[label(sample)];
    }
    for (const TargetEntry& tag : targets(sample)) {
      ++counts[tag.output];
    }
  }
  return counts;
}

TargetScale Split::target_scale() const {
  if (header_.task != Task::regression) {
    return {};
  }
  const std::size_t width = header_.classes.size();
  TargetScale scale{std::vector<double>(width), std::vector<double>(width)};
  std::vector<float> row(width);
  for (std::int64_t sample = 0; sample < size(); ++sample) {  // after Welford
    spread_out(targets(sample), row);
    for (std::size_t i = 0; i < width; ++i) {
      const double before = row[i] - scale.mean[i];
      scale.mean[i] += before / static_cast<double>(sample + 1);
      scale.std[i] += before * (row[i] - scale.mean[i]);
    }
  }
  for (double& squares : scale.std) {
    squares = squares > 0 ? std::sqrt(squares / static_cast<double>(size())) : 1;
  }
  return scale;
}

std::vector<std::string> Split::read_names() const {
  std::vector<std::string> names;
  std::int64_t sample = 0;  // among the files'
  for (const Part& part : *parts_) {
    const std::vector<std::string> own = part.entry.arrays.empty()
                                             ? names_of_format_1(part.path)
                                             : read_sample_names(File::open(part.path), part.entry);
    for (std::size_t row = 0; row < part.index.labels.size(); ++row, ++sample) {
      if (members_.empty() || std::ranges::binary_search(members_, sample)) {
        names.push_back(row < own.size() && !own[row].empty() ? own[row] : std::to_string(sample));
      }
    }
  }
  return names;
}

// Checkpoints hold this value, so nothing that goes into it may change.
std::uint64_t Split::fingerprint() const {
  std::vector<std::int32_t> all;
  all.reserve(size());
  for (std::int64_t sample = 0; sample < size(); ++sample) {
    const auto [part, row] = place_of(sample);
    all.push_back((part.index.checksums.empty() ? part.index.labels : part.index.checksums)[row]);
    if (header_.task != Task::classes) {
      const TargetRow own = part.index.targets[row];
      all.push_back(static_cast<std::int32_t>(
          XXH3_64bits_withSeed(own.data(), own.size_bytes(), static_cast<int>(header_.task))));
    }
  }
  const Shape& image = header_.image;
  const std::int32_t extents[] = {image.n, image.h, image.w, image.c};
  if (const PixelFormat& pixels = header_.pixels; pixels.stored != DType::u8) {
    for (const double end : {pixels.range.black, pixels.range.white}) {
      all.push_back(std::bit_cast<std::int32_t>(static_cast<float>(end)));
    }
  }
  return XXH3_64bits_withSeed(
      all.data(), all.size() * sizeof all[0],
      XXH3_64bits_withSeed(extents, sizeof extents, header_.classes.size()));
}

}  // namespace convoy
