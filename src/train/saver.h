// Writes checkpoints in the background. Training waits only while the state is copied to the host.
#pragma once

#include <atomic>
#include <future>

#include "base/activity.h"
#include "runtime/engine.h"
#include "train/run_folder.h"

namespace convoy {

class Saver {
 public:
  Saver(RunFolder& folder, Engine& engine, Activity& activity, Metadata description, int keep_last);

  // Saves the state as it is after the steps submitted so far. With `last` it writes the last
  // weights too. It waits for an earlier save that is still under way.
  void start(RunRecord record, bool last);
  // These two rethrow the failure of a save.
  bool busy();
  void wait();

  // How long the last save took.
  double seconds() const { return seconds_; }

 private:
  void write(RunRecord record, bool last);

  RunFolder& folder_;
  Engine& engine_;
  Activity& activity_;
  Metadata description_;
  int keep_last_;
  Allocation snapshot_;
  std::atomic<double> seconds_ = 0;
  std::future<void> writing_;  // last, since its destructor waits for the thread
};

}  // namespace convoy
