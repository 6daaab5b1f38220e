// What a run reports.
#pragma once

#include <cstdint>

#include <array>
#include <limits>
#include <string>
#include <vector>
#include "base/step_data.h"

namespace convoy {

struct RunLength {
  std::int64_t steps = 0;
  std::int64_t epochs = 0;
};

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
};

struct EvalRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  EvalTotals totals;  // over all ranks

  double loss() const { return totals.loss / totals.samples; }
  double top1() const { return 100 * totals.top1 / totals.samples; }
  double top5() const { return 100 * totals.top5 / totals.samples; }
};

// Where a job takes up its run.
struct Resumption {
  std::int64_t step = 0;
  bool evaluated = false;  // at that very step
  std::int64_t steps_per_epoch = 1;
  int global_batch = 1;
};

inline constexpr double kUnmeasured = std::numeric_limits<double>::quiet_NaN();

// One rank over a stretch of steps. All fields are doubles, so that ranks can sum a table of them.
struct RankFigures {
  double seconds = 0;    // of the stretch, which includes the next three
  double data_wait = 0;  // while the device had nothing to do
  double compute = 0;
  double comm_wait = 0;
  double cpu_usage = kUnmeasured;  // percent of one core
  double mem_usage = kUnmeasured;  // MiB
  double gpu_utilization = kUnmeasured;
  double gpu_memory_usage = kUnmeasured;
  double gpu_power = kUnmeasured;  // watts
};

struct Figure {
  const char* name;
  double RankFigures::* field;
  bool is_time = false;
};
inline constexpr Figure kFigures[] = {{"seconds", &RankFigures::seconds, true},
                                      {"data_wait", &RankFigures::data_wait, true},
                                      {"compute", &RankFigures::compute, true},
                                      {"comm_wait", &RankFigures::comm_wait, true},
                                      {"cpu_usage", &RankFigures::cpu_usage},
                                      {"mem_usage", &RankFigures::mem_usage},
                                      {"gpu_utilization", &RankFigures::gpu_utilization},
                                      {"gpu_memory_usage", &RankFigures::gpu_memory_usage},
                                      {"gpu_power", &RankFigures::gpu_power}};

struct Mistake {
  std::string name;  // of the sample
  int label = 0;
  int predicted = 0;
  double probability = 0;
  std::string png;  // empty if the image is neither grey nor RGB
};

// What an evaluation got right and wrong.
struct Diagnosis {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  std::vector<std::string> classes;
  std::vector<std::array<std::int64_t, 3>> confusion;  // label, prediction and a count above 0
  std::vector<Mistake> mistakes;                       // the most confident ones
};

}  // namespace convoy
