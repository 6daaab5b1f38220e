// What a run reports.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "base/size_schedule.h"
#include "run/metrics/diagnosis.h"
#include "run/metrics/goal.h"

namespace convoy {

// Steps and epochs count from 1.
struct StepRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  double loss = 0;  // the mean over the global batch
  double lr = 0;
  double seconds = 0;  // since the previous step ended
  double images_per_s = 0;
  double loss_scale = 1;
  bool skipped = false;
  double elapsed = 0;  // the seconds of Spending
  ImageSize size;      // zero unless the run has a schedule of sizes
};

struct EvalRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  Scores scores;
  Scores training;       // of some of the training samples, shown as for evaluation
  bool on_test = false;  // the dataset's test split stands in for a validation split
  bool is_best = false;  // so far
  double seconds = 0;    // that the passes and their scores took

  const char* split() const { return on_test ? "test" : "val"; }
};

// What a run has taken so far: its jobs from the start of their processes, with the work that a
// kill has lost, and without the time between them. Not a number where that is unknown.
struct Spending {
  double seconds = kUnmeasured;
  double gpu_hours = kUnmeasured;

  Spending after(double more_seconds, int gpus) const {
    return {seconds + more_seconds, gpu_hours + more_seconds * gpus / 3600};
  }
};

// The evaluation that met one of --stop-at's goals.
struct GoalRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  Goal goal{kLossMetric};
  double value = 0;
  Spending spent;
};

// What stands before a metric's key where it is of the training samples.
inline constexpr const char* kOfTraining = "train_";

// Where a job takes up its run.
struct Resumption {
  std::int64_t step = 0;
  bool evaluated = false;  // at that very step
  std::int64_t steps_per_epoch = 1;
  int global_batch = 1;
};

// One rank over some steps.
struct RankMetrics {
  double seconds = 0;    // of those steps, which include the next three
  double data_wait = 0;  // while the device had nothing to do
  double compute = 0;
  double comm_wait = 0;
  double cpu_usage = kUnmeasured;  // percent of one core
  double mem_usage = kUnmeasured;  // MiB
  double gpu_utilization = kUnmeasured;
  double gpu_memory_usage = kUnmeasured;
  double gpu_power = kUnmeasured;  // watts
};

struct RankMetric {
  const char* name;
  double RankMetrics::* field;
  bool is_time = false;
};
inline constexpr RankMetric kRankMetrics[] = {{"seconds", &RankMetrics::seconds, true},
                                              {"data_wait", &RankMetrics::data_wait, true},
                                              {"compute", &RankMetrics::compute, true},
                                              {"comm_wait", &RankMetrics::comm_wait, true},
                                              {"cpu_usage", &RankMetrics::cpu_usage},
                                              {"mem_usage", &RankMetrics::mem_usage},
                                              {"gpu_utilization", &RankMetrics::gpu_utilization},
                                              {"gpu_memory_usage", &RankMetrics::gpu_memory_usage},
                                              {"gpu_power", &RankMetrics::gpu_power}};

}  // namespace convoy
