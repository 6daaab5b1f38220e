// Supplies an engine with batches: from loader threads, or from a dataset that lives on the device.
#pragma once

#include <optional>

#include "base/activity.h"
#include "data/dataset.h"
#include "data/loader.h"
#include "runtime/engine.h"

namespace convoy {

inline constexpr int kBatchesAhead =
    3;  // all workers share each batch, so more of them need no more

// Copies the training split and then the validation split to the device, if they are to live there.
void upload_resident_data(const Dataset& data, Engine& engine, Activity& activity);

// One pass over a split. Steps are acquired and released in order.
class Feed {
 public:
  Feed(Engine& engine, const Dataset& data, const Split& split, const Framing& framing,
       const Sampler& sampler, std::int64_t steps, int workers);

  int slot_of(std::int64_t step) const { return static_cast<int>(step % std::ssize(slots_)); }
  // Returns the step's slot, once its batch is in it.
  int acquire(std::int64_t step);
  void release();
  const Sampler& sampler() const { return sampler_; }

 private:
  void draw_regularisers(std::int64_t step, const HostBatch& batch) const;

  std::span<const HostBatch> slots_;
  std::span<const double> class_weights_;
  const Split& split_;
  Shape image_;
  Sampler sampler_;
  std::int64_t first_row_;
  std::optional<Loader> loader_;
};

}  // namespace convoy
