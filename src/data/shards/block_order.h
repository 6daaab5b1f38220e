// An epoch's order that can be read in large blocks. It does not depend on the ranks.
#pragma once

#include <cstdint>
#include <optional>

#include "base/step_data.h"

namespace convoy {

// Each virtual node fills its own positions of every global batch, from its own range of the split.
// An epoch turns that range round by a random amount, cuts it into blocks, and takes those in a
// random order: a shard's worth at a time, so that few files are in use. That is the virtual node's
// stream. Its samples are shuffled within windows of a few blocks.
class BlockOrder {
 public:
  struct Request {
    std::int64_t samples = 0;
    std::uint64_t mean_bytes = 0;  // of a sample
    int global_batch = 1;
    std::uint64_t seed = 0;
    std::optional<int> virtual_nodes;
    std::optional<int> window;  // samples
  };
  // A place in a virtual node's stream.
  struct Spot {
    int node = 0;
    std::int64_t window = 0;
    std::int64_t offset = 0;  // within that
  };
  // Samples that follow each other in the split.
  struct Run {
    std::int64_t first = 0;
    std::int64_t end = 0;
  };

  explicit BlockOrder(const Request& request);

  int virtual_nodes() const { return nodes_; }
  int global_batch() const { return global_batch_; }
  std::int64_t steps() const { return samples_ / global_batch_; }
  std::int64_t block() const { return block_; }
  std::int64_t window() const { return window_; }

  // Of a position in the global batch.
  int node_at(int position) const;
  // How many samples it gives to each step. That is never more than a window.
  int width_of(int node) const;
  Run range_of(int node) const;
  std::int64_t window_size(int node, std::int64_t window) const;

  // `place` counts the positions of the epoch's batches. Past the last one, streams start again.
  Spot spot_at(std::int64_t epoch, std::int64_t place) const;
  // From that spot to its block's end, or less.
  Run run_at(std::int64_t epoch, const Spot& spot) const;
  std::int64_t sample_at(std::int64_t epoch, std::int64_t place) const {
    return run_at(epoch, spot_at(epoch, place)).first;
  }

 private:
  int first_position_of(int node) const;

  std::int64_t samples_;
  int global_batch_;
  std::uint64_t seed_;
  int nodes_;
  std::int64_t block_ = 0;
  std::int64_t window_ = 0;
  std::int64_t group_ = 0;  // blocks in a shard's worth
};

}  // namespace convoy
