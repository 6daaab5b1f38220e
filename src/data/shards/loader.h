// Threads that read and decode one pass's batches ahead of the steps that use them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "data/shards/block_cache.h"
#include "data/shards/renderer.h"
#include "data/shards/sampler.h"

namespace convoy {

// How a loader gets its samples, if not by one read for each.
struct Reading {
  BlockCache* blocks = nullptr;  // of the sampler's order
  bool in_runs = false;          // for a pass that is in order
};

// Step s goes into slot s modulo the number of slots, and no batch depends on which thread made it.
//
// A read from a shared file system takes milliseconds, so while reads sleep, many more threads than
// workers are let in. Each reads a sample, and then waits for one of the workers' renderers: only
// those use the cores. Data in the page cache is fastest with one thread a worker.
class Loader {
 public:
  // Loads the sampler's first `steps` steps.
  Loader(const Split& split, const Transform& transform, Sampler sampler, std::int64_t steps,
         std::span<const HostBatch> slots, int workers, Reading reading = {});
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  // Waits until the step's batch is in its slot. Rethrows a thread's failure.
  void await(std::int64_t step);
  // Hands back the oldest slot that is still held.
  void release();

 private:
  void work();
  // These return whether a read slept.
  bool run_task(std::int64_t step, int first, Bytes& buffer);
  bool fill(const HostBatch& batch, const Cursor& cursor, int position, Bytes& buffer);
  void place(const HostBatch& batch, const Cursor& cursor, int position,
             const StoredSample& stored);
  void finish_task(std::int64_t step);
  bool has_task() const;

  const Split& split_;
  Transform transform_;
  Sampler sampler_;
  std::int64_t steps_;
  std::span<const HostBatch> slots_;
  int workers_;
  Reading reading_;
  int batch_;
  int task_size_;  // positions that a thread takes at a time
  int tasks_per_step_;

  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable freed_;
  std::condition_variable returned_;
  std::int64_t claimed_ = 0;  // tasks
  std::int64_t loaded_ = 0;   // steps, without a gap
  std::int64_t released_ = 0;
  int busy_ = 0;                 // threads
  double spare_readers_ = 0;     // that may be busy beyond the workers
  std::vector<int> tasks_done_;  // by slot
  std::vector<std::unique_ptr<Renderer>> idle_renderers_;
  std::exception_ptr failure_;
  std::atomic<bool> ending_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace convoy
