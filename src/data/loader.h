// Threads that read one pass's batches ahead of the steps that use them.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "data/dataset.h"
#include "data/sampler.h"

namespace convoy {

// Step s goes into slot s modulo the number of slots. Each worker fills a whole batch at a time,
// and no batch depends on which worker that is.
class Loader {
 public:
  // Loads the sampler's first `steps` steps.
  Loader(const Split& split, const Sampler& sampler, std::int64_t steps,
         std::span<const HostBatch> slots, int workers);

  int slot_of(std::int64_t step) const { return static_cast<int>(step % std::ssize(slots_)); }
  // Waits until the step's batch is in its slot. Rethrows a worker's failure.
  void await(std::int64_t step);
  // Hands back the oldest slot that is still held.
  void release();

 private:
  void work(const std::stop_token& stop);
  void fill(std::int64_t step, const HostBatch& batch) const;

  const Split& split_;
  Sampler sampler_;
  std::int64_t steps_;
  std::span<const HostBatch> slots_;

  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable_any freed_;
  std::int64_t claimed_ = 0;
  std::int64_t released_ = 0;
  std::vector<std::int64_t> held_;  // by slot: the step whose batch is complete in it
  std::exception_ptr failure_;
  std::vector<std::jthread> workers_;
};

}  // namespace convoy
