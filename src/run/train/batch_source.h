// Supplies an engine with batches: from loader threads, or from a dataset that lives on the device.
#pragma once

#include <optional>

#include "base/activity.h"
#include "compiler/runtime/engine.h"
#include "data/shards/dataset.h"
#include "data/shards/loader.h"

namespace convoy {

// Batches to prefetch. Workers fill one batch together, so this does not grow with --workers.
inline constexpr int kBatchesAhead = 3;

// Copies the training split and then the validation split to the device, if they are to live there.
void upload_resident_data(const Dataset& data, Engine& engine, Activity& activity);

// One pass over a split. Steps are acquired and released in order.
class BatchSource {
 public:
  BatchSource(Engine& engine, const Dataset& data, const Split& split, const Transform& transform,
              const Sampler& sampler, std::int64_t steps, int workers, Reading reading = {});

  int slot_of(std::int64_t step) const { return convoy::slot_of(step, slots_); }
  // Returns the step's slot, once its batch is in it.
  int acquire(std::int64_t step);
  void release();
  const Sampler& sampler() const { return sampler_; }

 private:
  void draw_regularisers(const HostBatch& batch) const;
  double loss_factor(const Cursor& cursor) const;
  void fill_targets(const HostBatch& batch) const;

  std::span<const HostBatch> slots_;
  const StepConfig& config_;
  const Split& split_;
  Shape image_;
  Sampler sampler_;
  std::int64_t first_row_;
  double usual_weight_ = 0;  // of a sample, by its class
  std::optional<Loader> loader_;
};

}  // namespace convoy
