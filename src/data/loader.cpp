#include "data/loader.h"

#include <algorithm>

#include "kernels/common/sampling.h"

namespace convoy {

Loader::Loader(const Split& split, const Sampler& sampler, std::int64_t steps,
               std::span<const HostBatch> slots, int workers)
    : split_(split), sampler_(sampler), steps_(steps), slots_(slots), held_(slots.size(), -1) {
  for (int i = 0; i < workers; ++i) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void Loader::await(std::int64_t step) {
  std::unique_lock lock(mutex_);
  filled_.wait(lock, [&] { return held_[slot_of(step)] == step || failure_; });
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void Loader::release() {
  const std::scoped_lock lock(mutex_);
  ++released_;
  freed_.notify_one();
}

void Loader::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto has_work = [&] { return claimed_ < std::min(steps_, released_ + std::ssize(slots_)); };
  while (freed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    const std::int64_t step = claimed_++;
    lock.unlock();
    try {
      fill(step, slots_[slot_of(step)]);
      lock.lock();
      held_[slot_of(step)] = step;
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
    }
    filled_.notify_one();
  }
}

void Loader::fill(std::int64_t step, const HostBatch& batch) const {
  const std::size_t bytes = split_.header().image.elements();
  const Cursor cursor = sampler_.cursor(step);
  for (int position = 0; position < std::ssize(batch.labels); ++position) {
    // An empty position keeps whatever pixels it had: nothing of it is counted.
    const std::int64_t sample = kernels::sample_at(cursor, position);
    const std::span pixels = batch.images.subspan(position * bytes, bytes);
    batch.labels[position] = sample == kernels::kNoSample ? kNoLabel : split_.read(sample, pixels);
    batch.picks[position] = kernels::pick_for(cursor, sample, position);
  }
}

}  // namespace convoy
