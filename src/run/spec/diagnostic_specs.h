// What the user asks of the commands that plan, check and time.
#pragma once

#include "run/spec/shared_options.h"

namespace convoy {

// clang-format off

// A step without a dataset.
struct SyntheticOptions final : OptionGroup {
  explicit SyntheticOptions(OptionGroup* parent) : OptionGroup(parent, "Step") {}
  Option<std::string> model{this, "--model NAME", "", syntax::name_or_path(),
      "as for `convoy train`"};
  Option<int> batch_size{this, "--batch-size N", "32", syntax::integer(1, kLargestBatch),
      "samples a step for each rank"};
  Option<int> image_size{this, "--image-size N", "224", syntax::integer(1, kLargestSide),
      "height and width"};
  Option<int> channels{this, "--channels N", "3", syntax::integer(1, kMostChannels),
      "of the images"};
  Option<int> classes{this, "--classes N", "1000", syntax::integer(1, 1 << 20), "outputs"};
  Option<std::vector<std::string>> freeze{this, "--freeze STAGE", "", syntax::words(),
      "as for `convoy train`"};
  StepOptions step{this};
};

struct PlanSpec final : OptionGroup {
  explicit PlanSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Target") {}
  SyntheticOptions synthetic{this};
  Option<DeviceKind> device{this, "--device NAME", "",
      syntax::one_of<DeviceKind>({{"cpu", DeviceKind::cpu}, {"cuda", DeviceKind::cuda}}),
      "cpu, or cuda, which --gpu implies; no GPU is needed (default: cpu)"};
  Option<std::string> gpu{this, "--gpu NAME", "",
      syntax::one_of<std::string>({{"a100", "A100"}, {"h100", "H100"}}),
      "a100 or h100: also estimate the images/s on that card, by a model that measures nothing"};
  Option<Precision> precision{this, "--precision NAME", "", syntax::precision(),
      "fp32, tf32, fp16, or bf16, which --gpu implies (default: fp32)"};
  Option<int> ranks{this, "--ranks N", "1", syntax::integer(1, 1 << 16), "in the job"};
  // A plan chooses no engine and joins no job, but takes the line that train would.
  FastPathOptions fast_paths{this};
  Option<std::string> launcher = launcher_option(this);
};

struct DoctorSpec final : OptionGroup {
  explicit DoctorSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Job") {}
  Option<Path> data{this, "--data DIR", "", syntax::path(),
      "check that all ranks read the same shards here", {.alias = "data-path"}};
  Option<Path> out{this, "--out RUN", "", syntax::path(),
      "check that this folder outlives the job", {.alias = "output-dir"}};
  Option<int> workers{this, "--workers N", "", syntax::integer(0, kMostWorkers),
      "check the cores for this many loader threads", {.alias = "num-workers"}};
  DeviceOptions device{this};
  LaunchOptions launch{this};
};

struct StepBenchSpec final : OptionGroup {
  explicit StepBenchSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Measurement") {}
  SyntheticOptions synthetic{this};
  DeviceOptions device{this};
  LaunchOptions launch{this};
  Option<int> steps{this, "--steps N", "20", syntax::integer(1, 1'000'000),
      "steps to time, after warming up"};
  Flag profile{this, "--profile", "false", syntax::flag(), "also time each operation"};
};

struct LoaderBenchSpec final : OptionGroup {
  explicit LoaderBenchSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Measurement") {}
  Option<Path> data{this, "--data DIR", "", syntax::path(), "a folder of shards",
      {.alias = "data-path"}};
  Option<int> workers = workers_option(this);
  Option<int> batch_size{this, "--batch-size N", "128", syntax::integer(1, 1 << 16),
      "samples at a time"};
  Option<double> seconds{this, "--seconds TIME", "3", syntax::seconds(), "how long to go on"};
  Option<Shuffle> shuffle = shuffle_option(this, "global",
      "global or blocks, as for `convoy train`; auto is global");
  AugmentationOptions augmentation{this};
  PreprocessingOptions preprocessing{this};
};

struct AllReduceBenchSpec final : OptionGroup {
  explicit AllReduceBenchSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Measurement") {}
  Option<int> largest_mb{this, "--largest-mb N", "64", syntax::integer(1, 4096),
      "where the sweep of sizes ends, in MiB"};
  Flag tune{this, "--tune", "false", syntax::flag(),
      "instead time the steps of --model with each bucket size, and NCCL's algorithms and "
      "protocols"};
  Option<int> steps{this, "--steps N", "10", syntax::integer(1, 1'000'000),
      "timings of each size or setting"};
  SyntheticOptions synthetic{this};
  DeviceOptions device{this};
  LaunchOptions launch{this};
};

// clang-format on

}  // namespace convoy
