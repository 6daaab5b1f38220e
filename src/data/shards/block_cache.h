// Reads the windows of a BlockOrder ahead, into memory that a node's ranks share.
#pragma once

#include <thread>

#include "base/shared_memory.h"
#include "data/shards/sampler.h"
#include "data/shards/split.h"

namespace convoy {

// Which virtual nodes a real node serves, and the memory that takes.
struct BlockPlan {
  // For the ranks with these shares. With `mixes`, each also needs the position after its own.
  BlockPlan(const BlockOrder& order, const Split& split, std::span<const Share> shares, bool mixes);

  static constexpr std::size_t kEntryBytes = 24;  // for each sample of a window

  struct Stream {
    int node = 0;
    std::vector<int> takers;  // places among the shares; the first reads for all
  };
  std::vector<Stream> streams;  // in the order of their nodes
  std::size_t ranks = 0;
  std::size_t sample_bytes = 0;  // room for those of one window
  std::size_t slot_bytes = 0;
  std::size_t bytes = 0;
};

// Each stream has two slots: for the window in use, and for the next. Its reader fills a slot once
// all who take from the stream have loaded the last step of the window that was there. What cannot
// be read, is damaged or does not fit is left out, so that its taker reads it alone and finds why.
class BlockCache {
 public:
  struct Steps {
    std::int64_t first = 0;  // counted from 0, over all epochs
    std::int64_t end = 0;
  };
  // For the rank at that place in the plan. All of them have the same memory, which starts as
  // zeros.
  BlockCache(const BlockOrder& order, const Split& split, BlockPlan plan, int rank,
             SharedMemory memory, Steps steps);
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();

  // Waits for the sample at a position of the cursor's batch, which stays until its step is
  // loaded(). Nothing if the cache will not have it, or once the caller `gives_up`.
  std::optional<StoredSample> find(const Cursor& cursor, int position,
                                   const std::atomic<bool>& gives_up) const;
  // This rank needs nothing more for the cursor's step, or for those before it.
  void loaded(const Cursor& cursor);

 private:
  struct Entry;
  struct Slot;
  struct Duty {
    std::size_t stream;
    std::int64_t first;  // window, counted over all epochs
    std::int64_t end;
    std::int64_t next = first;
  };

  std::int64_t windows_of(int node) const;
  std::int64_t window_at(int node, std::int64_t step, int position) const;
  std::int64_t step_of(const Cursor& cursor) const;
  std::int64_t progress_of(int rank) const;
  Slot slot_of(std::size_t stream, std::int64_t window) const;
  bool may_fill(const Duty& duty) const;
  void read_ahead();
  void fill(std::size_t stream, std::int64_t window, Bytes& buffer) const;

  const BlockOrder& order_;
  const Split& split_;
  BlockPlan plan_;
  int rank_;
  SharedMemory memory_;
  Steps steps_;
  std::vector<int> taken_;  // the virtual nodes that this rank takes from
  std::mutex mutex_;
  std::vector<Duty> duties_;
  std::atomic<bool> ending_ = false;
  std::vector<std::jthread> readers_;
};

}  // namespace convoy
