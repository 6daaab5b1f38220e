// Divides the gradients into buckets, and sums each over the ranks while backward goes on.
#pragma once

#include <vector>

#include "plan/program.h"
#include "plan/state_layout.h"

namespace convoy {

// A range of the flat gradient buffer, in elements.
struct Bucket {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

// The buckets cover the whole buffer, and depend on nothing that differs between ranks.
std::vector<Bucket> make_buckets(const StateLayout& state, const StepConfig& config);

// Takes a program that ends with backward. After the operation that completes a bucket, widens
// the bucket to fp32 where needed and starts its all-reduce. Returns the last all-reduce, which
// whatever reads the sums must await.
std::optional<std::size_t> insert_buckets(Program& program, const StateLayout& state,
                                          const StepConfig& config);

}  // namespace convoy
