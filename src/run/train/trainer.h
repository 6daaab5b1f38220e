// The training loop.
#pragma once

#include <optional>

#include "data/shards/block_cache.h"
#include "run/report/recorder.h"
#include "run/train/async_checkpointer.h"
#include "run/train/divergence.h"
#include "run/train/monitor.h"
#include "run/train/resume_point.h"
#include "run/train/stop_request.h"

namespace convoy {

enum class Outcome : std::uint8_t { finished, stopped };

class Trainer {
 public:
  // Prepares and allocates. It neither writes nor communicates, so it may fail on some ranks alone.
  // `record` is what checkpoints are to say, and holds the progress so far. `folder` is rank 0's.
  Trainer(const TrainConfig& config, RankConfig rank, const Dataset& data, Backend& backend,
          World& world, StepPlan step, RunRecord record, RunFolder* folder);

  // All ranks call these two together. `config_toml` is the text of config.toml, `init` may be
  // null, and `job` has what the trainer cannot know.
  void start(const std::string& config_toml, const std::optional<ResumePoint>& point,
             const WeightsFile* init, JobRecord job, Observer& observer);
  // `blocks` is null unless the run shuffles them.
  Outcome run(BlockCache* blocks = nullptr);
  const Progress& progress() const { return progress_; }

 private:
  void complete(JobRecord& job) const;
  void begin_records(JobRecord job, Observer& observer);
  Outcome train();
  Transform enter_size();
  void train_epoch();
  void evaluate();
  void save(bool last);
  void finish(Outcome outcome, const std::function<std::string()>& message);
  double seconds_to_stop() const;
  // NaN on all ranks but 0.
  Spending spent() const;

  const TrainConfig& config_;
  RankConfig rank_;
  const Dataset& data_;
  Backend& backend_;
  World& world_;
  Activity& activity_;
  Share share_;
  RunLength length_;
  Graph network_;
  Engine engine_;
  DivergenceGuard guard_;
  StopRequest stop_;
  Monitor monitor_;
  RunRecord record_;
  Progress& progress_ = record_.progress;
  BlockCache* blocks_ = nullptr;
  ImageSize size_;  // of the last steps
  double step_seconds_ = 0;
  double val_loss_ = 0;

  // Rank 0's alone.
  RunFolder* folder_;
  std::unique_ptr<Recorder> recorder_;
  std::optional<AsyncCheckpointer> checkpointer_;
};

}  // namespace convoy
