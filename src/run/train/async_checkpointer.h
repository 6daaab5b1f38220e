// Writes checkpoints in the background. Training waits only while the state is copied to the host.
#pragma once

#include <atomic>
#include <future>
#include <mutex>

#include "base/activity.h"
#include "compiler/runtime/engine.h"
#include "run/train/checkpoint_schedule.h"
#include "run/train/run_folder.h"

namespace convoy {

class AsyncCheckpointer {
 public:
  AsyncCheckpointer(RunFolder& folder, Engine& engine, Activity& activity, Metadata description,
                    const CheckpointSchedule& schedule);

  // The step after which to save, by the schedule, the clock or a user's request. It is never
  // before the steps that are `submitted`.
  std::int64_t next_due(std::int64_t submitted);
  void skip(std::int64_t step) { schedule_.saved(step); }

  // Saves the state as it is after the steps submitted so far. With `last` it writes the last
  // weights too. It waits for earlier saves that are still under way.
  void start(RunRecord record, bool last);
  // Likewise at an epoch's end, but without waiting for a slow write, unless the schedule asks for
  // this very step. Best weights then wait for their turn in a second copy, and other states pass.
  void offer(RunRecord record);
  // Like the others, it rethrows the failure of a save.
  void wait();

  // How long the saves under way and one more may take.
  double seconds_to_finish() const { return (spare_ ? 3 : 2) * seconds_; }

 private:
  bool busy();
  void write(RunRecord record, bool last);
  void write_all(RunRecord record, bool last);

  RunFolder& folder_;
  Engine& engine_;
  Activity& activity_;
  Metadata description_;
  CheckpointSchedule schedule_;
  Stopwatch since_request_poll_;
  Stopwatch since_start_;
  Allocation snapshot_;
  std::atomic<double> seconds_ = 0;

  std::mutex mutex_;  // for the next three
  bool takes_more_ = false;
  std::optional<RunRecord> queued_;
  Allocation queue_;  // its state
  bool spare_ = false;

  std::future<void> writing_;  // last, since its destructor waits for the thread
};

}  // namespace convoy
