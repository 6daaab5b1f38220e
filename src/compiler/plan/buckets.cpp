#include "compiler/plan/buckets.h"

#include <fmt/format.h>

#include <algorithm>

namespace convoy {
namespace {

// Below this, an all-reduce's latency outweighs what an earlier start gains.
constexpr std::size_t kSmallestBucketBytes = std::size_t{256} << 10;

// The 16-bit gradients that belong to a bucket, if there are any.
Tensor narrow_part(const StateLayout& state, const Bucket& bucket) {
  const std::int64_t count = std::min(bucket.count, state.filter_elements() - bucket.first);
  const bool mixed = state.filter_gradients.type != state.gradients.type;
  return mixed && count > 0 ? state.filter_gradients.slice(bucket.first, count) : Tensor{};
}

std::size_t last_use(const std::vector<Instruction>& instructions, const Tensor& wide,
                     const Tensor& narrow) {
  std::size_t last = 0;
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    for (const auto& [tensor, access] : uses_of(instructions[i].op)) {
      if (tensor.overlaps(wide) || tensor.overlaps(narrow)) {
        last = i;
      }
    }
  }
  return last;
}

}  // namespace

std::vector<Bucket> make_buckets(const StateLayout& state, const StepConfig& config) {
  const std::int64_t total = state.gradients.elements();
  std::vector<Bucket> buckets;
  std::int64_t first = state.first_trained();
  for (const Slot& slot : state.slots()) {
    const std::int64_t count = slot.first - first;
    if (config.ranks == 1 || slot.parameter.role != Role::filter || count <= 0) {
      continue;
    }
    // Nothing overlaps the last bucket, so buckets shrink toward the end.
    const std::size_t bytes = count * size_of(state.gradients.type);
    const bool dwarfs_the_rest = bytes >= kSmallestBucketBytes && count >= 3 * (total - slot.first);
    if (bytes >= config.bucket_bytes || dwarfs_the_rest) {
      buckets.push_back({first, count});
      first = slot.first;
    }
  }
  buckets.push_back({first, total - first});
  return buckets;
}

void insert_buckets(const Pass& pass, std::size_t begin) {
  const auto& [config, state, micro, program] = pass;
  std::vector<Instruction>& merged = program.instructions;
  const std::vector<Instruction> original(merged.begin() + static_cast<std::ptrdiff_t>(begin),
                                          merged.end());
  merged.resize(begin);
  std::size_t copied = 0;
  const auto copy_up_to = [&](std::size_t end) {
    for (; copied < end; ++copied) {
      merged.push_back(original[copied]);
    }
  };
  const bool last = micro.index + 1 == config.micro_batches;
  int number = 0;
  for (const Bucket& bucket : make_buckets(state, config)) {
    const std::string label = fmt::format("bucket {}", number++);
    const Tensor wide = state.gradients.slice(bucket.first, bucket.count);
    const Tensor narrow = narrow_part(state, bucket);
    copy_up_to(last_use(original, wide, narrow) + 1);
    if (narrow) {
      program.add(label, Convert{narrow, wide.slice(0, narrow.elements())});
    }
    if (const Tensor earlier = state.accumulated.slice(bucket.first, bucket.count)) {
      program.add(label, last ? Blend{earlier, wide, 1}
                              : Blend{wide, earlier, micro.index > 0 ? 1.0 : 0.0});
    }
    if (last && config.ranks > 1) {
      program.add(label, AllReduce{wide});
    }
  }
  copy_up_to(original.size());
}

}  // namespace convoy
