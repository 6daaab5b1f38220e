#include "data/shards/block_cache.h"

#include <algorithm>
#include <map>

namespace convoy {
namespace {

constexpr std::size_t kReaders = 4;  // for each rank
constexpr std::size_t kLine = 64;

// The memory has this, then each rank's next step, and then the slots.
struct Bells {
  Bell freed;
  Bell filled;
};

std::size_t in_lines(std::size_t bytes) { return ceil_div(bytes, kLine) * kLine; }

Bells& bells_in(const SharedMemory& memory) { return *reinterpret_cast<Bells*>(memory.data()); }

std::atomic<std::int64_t>& progress_in(const SharedMemory& memory, int rank) {
  return *reinterpret_cast<std::atomic<std::int64_t>*>(memory.data() + kLine * (1 + rank));
}

}  // namespace

struct BlockCache::Entry {
  std::int64_t sample;
  std::uint64_t offset;
  std::uint32_t size;  // 0 if it is left out
  std::int32_t label;
};

struct BlockCache::Slot {
  std::atomic<std::int64_t>& holds;  // its window's number, plus one
  Entry* entries;
  std::uint8_t* bytes;
};

BlockPlan::BlockPlan(const BlockOrder& order, const Split& split, std::span<const Share> shares,
                     bool mixes)
    : ranks(shares.size()) {
  std::map<int, std::vector<int>> takers;
  for (int rank = 0; rank < std::ssize(shares); ++rank) {
    const Share& own = shares[rank];
    const int last = order.node_at(own.first + own.count - 1);
    for (int node = order.node_at(own.first); node <= last; ++node) {
      takers[node].push_back(rank);
    }
  }
  // For one sample a step, another real node's stream is not worth reading.
  for (int rank = 0; mixes && rank < std::ssize(shares); ++rank) {
    const Share& own = shares[rank];
    const auto next = takers.find(order.node_at((own.first + own.count) % own.global_batch));
    if (next != takers.end() && std::ranges::count(next->second, rank) == 0) {
      next->second.push_back(rank);
    }
  }
  for (auto& [node, own] : takers) {
    streams.push_back({node, std::move(own)});
  }
  // A quarter more than the mean is four deviations, for a window of photographs.
  const std::size_t usual = order.window() * split.mean_bytes();
  sample_bytes = split.is_plain() ? usual : usual + usual / 4 + 4 * split.mean_bytes();
  slot_bytes = kLine + in_lines(order.window() * kEntryBytes + sample_bytes);
  bytes = kLine * (1 + ranks) + 2 * streams.size() * slot_bytes;
}

BlockCache::BlockCache(const BlockOrder& order, const Split& split, BlockPlan plan, int rank,
                       SharedMemory memory, Steps steps)
    : order_(order),
      split_(split),
      plan_(std::move(plan)),
      rank_(rank),
      memory_(std::move(memory)),
      steps_(steps) {
  static_assert(sizeof(Entry) == BlockPlan::kEntryBytes && sizeof(Bells) <= kLine);
  for (std::size_t stream = 0; stream < plan_.streams.size(); ++stream) {
    const auto& [node, takers] = plan_.streams[stream];
    if (std::ranges::count(takers, rank) > 0) {
      taken_.push_back(node);
    }
    if (takers.front() == rank && steps.first < steps.end) {
      duties_.push_back({stream, window_at(node, steps.first, 0),
                         window_at(node, steps.end - 1, order.width_of(node) - 1) + 1});
    }
  }
  split.indexes().keep_only(3 * taken_.size() + 2);
  readers_.reserve(kReaders);
  try {
    while (readers_.size() < std::min(kReaders, duties_.size())) {
      readers_.emplace_back(&BlockCache::read_ahead, this);
    }
  } catch (const std::system_error&) {
    // A limit on processes costs only speed.
    if (readers_.empty()) {
      throw;
    }
  }
}

BlockCache::~BlockCache() {
  ending_ = true;
  bells_in(memory_).freed.ring();
}

std::int64_t BlockCache::windows_of(int node) const {
  return ceil_div(order_.steps() * order_.width_of(node), order_.window());
}

std::int64_t BlockCache::window_at(int node, std::int64_t step, int position) const {
  return step / order_.steps() * windows_of(node) +
         (step % order_.steps() * order_.width_of(node) + position) / order_.window();
}

std::int64_t BlockCache::step_of(const Cursor& cursor) const {
  return (cursor.epoch - 1) * order_.steps() + cursor.place / order_.global_batch();
}

std::int64_t BlockCache::progress_of(int rank) const {
  return std::max(progress_in(memory_, rank).load(), steps_.first);
}

BlockCache::Slot BlockCache::slot_of(std::size_t stream, std::int64_t window) const {
  std::byte* start =
      memory_.data() + kLine * (1 + plan_.ranks) + (2 * stream + window % 2) * plan_.slot_bytes;
  auto* entries = reinterpret_cast<Entry*>(start + kLine);
  return {*reinterpret_cast<std::atomic<std::int64_t>*>(start), entries,
          reinterpret_cast<std::uint8_t*>(entries + order_.window())};
}

std::optional<StoredSample> BlockCache::find(const Cursor& cursor, int position,
                                             const std::atomic<bool>& gives_up) const {
  const std::int64_t place = cursor.place + position;
  const std::int64_t step = step_of(cursor);
  const bool is_of_next_step = place / order_.global_batch() > cursor.place / order_.global_batch();
  const BlockOrder::Spot spot = order_.spot_at(cursor.epoch, place);
  if (step < progress_of(rank_) || step + (is_of_next_step ? 1 : 0) >= steps_.end ||
      place / order_.global_batch() >= order_.steps() ||
      !std::ranges::binary_search(taken_, spot.node)) {
    return std::nullopt;
  }
  const std::int64_t window = (cursor.epoch - 1) * windows_of(spot.node) + spot.window;
  const Slot slot =
      slot_of(std::ranges::lower_bound(plan_.streams, spot.node, {}, &BlockPlan::Stream::node) -
                  plan_.streams.begin(),
              window);
  bells_in(memory_).filled.wait_until([&] { return slot.holds == window + 1 || gives_up; });
  if (gives_up || slot.entries[spot.offset].size == 0) {
    return std::nullopt;
  }
  const Entry& entry = slot.entries[spot.offset];
  return StoredSample{entry.sample, entry.label, {slot.bytes + entry.offset, entry.size}};
}

void BlockCache::loaded(const Cursor& cursor) {
  const std::int64_t before = progress_of(rank_);
  const std::int64_t next = std::max(step_of(cursor) + 1, before);
  progress_in(memory_, rank_) = next;
  if (std::ranges::any_of(taken_, [&](int node) {
        return window_at(node, next, 0) != window_at(node, before, 0);
      })) {
    bells_in(memory_).freed.ring();
  }
}

bool BlockCache::may_fill(const Duty& duty) const {
  const BlockPlan::Stream& stream = plan_.streams[duty.stream];
  // A node may need nothing of an epoch's short last window, and pass it while it is being read.
  const bool is_idle =
      duty.next < duty.first + 2 || slot_of(duty.stream, duty.next).holds == duty.next - 1;
  return duty.next < duty.end && is_idle &&
         std::ranges::all_of(
             stream.takers,
             [&](int rank) {
               return duty.next <= window_at(stream.node, progress_of(rank), 0) + 1;
             });
}

void BlockCache::read_ahead() {
  for (Bytes buffer; !ending_;) {
    std::optional<Duty> task;
    bells_in(memory_).freed.wait_until([&] {
      const std::scoped_lock lock(mutex_);
      // The window that is needed soonest.
      const auto urgency = [&](const Duty& duty) {
        const int node = plan_.streams[duty.stream].node;
        return may_fill(duty) ? duty.next - window_at(node, progress_of(rank_), 0) : INT64_MAX;
      };
      if (Duty& duty = *std::ranges::min_element(duties_, {}, urgency); may_fill(duty)) {
        task = duty;
        ++duty.next;
      }
      return task || ending_;
    });
    if (task) {
      fill(task->stream, task->next, buffer);
    }
  }
}

void BlockCache::fill(std::size_t stream, std::int64_t window, Bytes& buffer) const {
  const int node = plan_.streams[stream].node;
  const Slot slot = slot_of(stream, window);
  BlockOrder::Spot spot{node, window % windows_of(node)};
  const std::int64_t size = order_.window_size(node, spot.window);
  std::fill_n(slot.entries, size, Entry{});
  std::uint64_t used = 0;
  const auto keep = [&](const StoredSample& stored) {
    if (stored.is_sound && used + stored.bytes.size() <= plan_.sample_bytes) {
      std::ranges::copy(stored.bytes, slot.bytes + used);
      slot.entries[spot.offset] = {stored.sample, used,
                                   static_cast<std::uint32_t>(stored.bytes.size()), stored.label};
      used += stored.bytes.size();
    }
    ++spot.offset;
  };
  try {
    while (spot.offset < size && !ending_) {
      const auto [first, end] = order_.run_at(window / windows_of(node) + 1, spot);
      split_.scan(first, end, buffer, std::cref(keep));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the taker meets it again
  }
  slot.holds = window + 1;
  bells_in(memory_).filled.ring();
}

}  // namespace convoy
