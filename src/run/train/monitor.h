// Measures where a rank's time goes, keeps its log, and now and then gathers all ranks' figures.
#pragma once

#include <optional>

#include "base/file.h"
#include "base/step_data.h"
#include "base/world.h"
#include "run/report/rank_figures.h"
#include "run/train/system_metrics.h"

namespace convoy {

class Monitor {
 public:
  // `gpu` is a PCI address, or empty.
  Monitor(World& world, const std::string& gpu);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  // Opens RUN/ranks/rank-N.log, if this node can, and for a large job's rank 0 alone. `heading` is
  // its first line for this job.
  void open_log(const Path& run, const std::string& heading);
  std::string driver_version() const { return system_.driver_version(); }

  // Before an epoch's steps, so that evaluation does not count.
  void resume();
  void waited_for_data(double seconds) { own_.data_wait += seconds; }
  // All ranks call it after each step. Every few seconds, and at the `last` step before a pause, it
  // returns the figures since the time before, which on rank 0 are of all ranks; otherwise null.
  // The host alone takes part in that.
  const RankFigures* finish_step(const StepRecord& record, const StepClock& clock, bool last);

  // No rank may queue more steps than this: the host waits at a gathering, perhaps before it has
  // queued a step that another rank's host would wait for.
  std::int64_t steps_to_gathering() const { return interval_ - steps_; }

 private:
  void gather(const StepRecord& record, const StepClock& clock);

  World& world_;
  SystemMetrics system_;
  std::optional<File> log_;
  RankMetrics own_;
  StepClock gathered_clock_;
  RankFigures all_;
  std::int64_t steps_ = 0;     // since the last gathering
  std::int64_t interval_ = 2;  // in steps, which all ranks work out alike
  double seconds_ = 0;         // of the job so far
};

}  // namespace convoy
