#include "data/shards/block_order.h"

#include <algorithm>
#include <bit>

#include "base/shape.h"
#include "kernels/common/random.h"

// A run records its virtual nodes and its window. The rest of its order follows from the data and
// from these constants, which therefore may not change.
namespace convoy {
namespace {

constexpr std::uint64_t kBlockBytes = std::uint64_t{4} << 20;
constexpr std::uint64_t kGroupBytes = std::uint64_t{1} << 30;
constexpr std::uint64_t kMostGroupSamples = 65536;

enum Draw : std::uint8_t { kTurn, kGroups, kBlocks, kWindow };

kernels::Random random_for(std::uint64_t seed, std::int64_t epoch, int node, Draw draw,
                           std::uint64_t which) {
  const kernels::Random of_epoch(seed, kernels::Purpose::blocks, epoch);
  return {of_epoch.bits(node), kernels::Purpose::blocks, which * 4 + draw};
}

// So many that any real node has several, and so few that each has several blocks.
int usual_nodes(std::int64_t samples, int global_batch) {
  const auto affordable = std::bit_floor(std::max<std::uint64_t>(samples / 512, 1));
  return static_cast<int>(std::min<std::uint64_t>(std::max(global_batch / 16, 32), affordable));
}

}  // namespace

BlockOrder::BlockOrder(const Request& request)
    : samples_(request.samples),
      global_batch_(request.global_batch),
      seed_(request.seed),
      nodes_(std::min(request.virtual_nodes.value_or(usual_nodes(samples_, global_batch_)),
                      global_batch_)) {
  const std::uint64_t bytes = std::max<std::uint64_t>(request.mean_bytes, 1);
  const std::uint64_t stream = samples_ / nodes_;
  const std::uint64_t block =
      std::clamp<std::uint64_t>(std::bit_ceil(kBlockBytes / bytes), 128,
                                std::clamp<std::uint64_t>(std::bit_floor(stream / 32), 256, 4096));
  const std::uint64_t blocks =
      std::clamp<std::uint64_t>(std::min(4 * kBlockBytes / bytes, stream / 16) / block, 2, 8);
  const std::int64_t window = std::max(request.window.value_or(blocks * block), width_of(0));
  block_ = std::min<std::int64_t>(static_cast<std::int64_t>(block), window);
  window_ = ceil_div(window, block_) * block_;
  group_ = ceil_div<std::int64_t>(
      std::clamp<std::int64_t>(static_cast<std::int64_t>(kGroupBytes / bytes), 1,
                               kMostGroupSamples),
      block_);
}

int BlockOrder::first_position_of(int node) const {
  return static_cast<int>(ceil_div<std::int64_t>(std::int64_t{node} * global_batch_, nodes_));
}

int BlockOrder::node_at(int position) const {
  return static_cast<int>(std::int64_t{position} * nodes_ / global_batch_);
}

int BlockOrder::width_of(int node) const {
  return first_position_of(node + 1) - first_position_of(node);
}

BlockOrder::Run BlockOrder::range_of(int node) const {
  return {samples_ * first_position_of(node) / global_batch_,
          samples_ * first_position_of(node + 1) / global_batch_};
}

std::int64_t BlockOrder::window_size(int node, std::int64_t window) const {
  const auto [first, end] = range_of(node);
  return std::min(window_, end - first - window * window_);
}

BlockOrder::Spot BlockOrder::spot_at(std::int64_t epoch, std::int64_t place) const {
  const auto position = static_cast<int>(place % global_batch_);
  const int node = node_at(position);
  const std::int64_t turn =
      place / global_batch_ % steps() * width_of(node) + position - first_position_of(node);
  const std::int64_t window = turn / window_;
  return {node, window,
          static_cast<std::int64_t>(random_for(seed_, epoch, node, kWindow, window)
                                        .permute(turn % window_, window_size(node, window)))};
}

// A last block or group that is short keeps its place, and the turn puts other samples there in
// each epoch.
BlockOrder::Run BlockOrder::run_at(std::int64_t epoch, const Spot& spot) const {
  const auto random = [&](Draw draw, std::uint64_t which) {
    return random_for(seed_, epoch, spot.node, draw, which);
  };
  const auto [first, end] = range_of(spot.node);
  const std::int64_t size = end - first;
  const std::int64_t at = spot.window * window_ + spot.offset;
  const std::int64_t blocks = size / block_;
  std::int64_t block = at / block_;
  if (block < blocks) {
    std::uint64_t group = block / group_;
    const std::uint64_t groups = blocks / group_;
    const std::uint64_t within =
        random(kBlocks, group).permute(block % group_, group < groups ? group_ : blocks % group_);
    group = group < groups ? random(kGroups, 0).permute(group, groups) : group;
    block = static_cast<std::int64_t>(group * group_ + within);
  }
  const auto turn = static_cast<std::int64_t>(random(kTurn, 0).bits(0) % size);
  const std::int64_t start = first + (block * block_ + at % block_ + turn) % size;
  return {start, start + std::min({block_ - at % block_, size - at, end - start})};
}

}  // namespace convoy
