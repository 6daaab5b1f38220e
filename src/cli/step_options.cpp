#include "cli/step_options.h"

#include "base/error.h"

namespace convoy {
namespace {

constexpr int kMostMicroBatches = 256;  // a program holds each one's operations

}  // namespace

OptionGroup step_options() {
  using enum ValueKind;
  return {
      "Memory and communication",
      {{"accumulate", number, "N", "split each rank's batch into N micro-batches", "1"},
       {"recompute", flag, "", "keep fewer activations, and compute them again in backward"},
       {"sync-bn", flag, "", "take batch norm's statistics over all ranks"},
       {"bucket-mb", number, "X", "gradients are summed in buckets of about this many MiB", "25"}}};
}

void read_step_options(const Options& options, StepConfig& config) {
  config.micro_batches = static_cast<int>(options.integer("accumulate", 1, kMostMicroBatches));
  if (const int smallest = config.global_batch / config.ranks; smallest < config.micro_batches) {
    throw InputError(
        "--accumulate {} cannot split a rank's batch of {}; lower it, or raise --batch-size, which "
        "counts all micro-batches",
        config.micro_batches, smallest);
  }
  config.recompute = options.flag("recompute");
  config.sync_norms = options.flag("sync-bn");
  config.bucket_bytes = static_cast<std::size_t>(
      options.number("bucket-mb", {.highest = 1 << 20, .excludes_lowest = true}) * (1 << 20));
}

}  // namespace convoy
