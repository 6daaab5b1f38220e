// What `eval` and `predict` share: the models, their device, and the way from a split to files.
#pragma once

#include "run/api/result_files.h"
#include "run/setup/inputs.h"
#include "run/setup/trained_model.h"
#include "run/train/evaluation.h"

namespace convoy {

// All ranks call its functions together, in this order. Those that take no part in that say so.
class Inference {
 public:
  // Loads the weights.
  Inference(const Session& session, const TrainedModelOptions& options,
            const ResultOptions& results);

  // One of these two. Weights from elsewhere have the task of labelled data.
  void open_split(const Option<Path>& data, const InferenceInputOptions& input, const Path& cache,
                  bool is_labelled);
  void open_files(std::vector<Path> inputs);

  // Keeps only these outputs, in this order.
  void select(std::span<const std::int32_t> outputs);

  // The batch is this rank's.
  void start(const DeviceOptions& device, std::optional<int> workers, int batch,
             std::int64_t samples);

  // `own` sees this rank's samples. If there is an `all`, it sees everybody's, on rank 0.
  using UseRows = std::function<void(const ResultRows&)>;
  void run_split(const std::function<void(const EvaluatedBatch&)>& own, const UseRows& all);
  // For this rank's `outputs` of rows whose names rank 0 has.
  void hand_on(ResultRows rows, const UseRows& all);
  void finish();

  // These communicate with nobody.
  const Objective& objective() const { return objective_; }
  const std::vector<std::string>& names() const { return names_; }  // of the outputs
  std::span<const TrainedModel> models() const { return models_; }
  std::vector<std::string> weights() const;
  const Split& split() const { return *split_; }
  std::string split_name() const;
  int batch() const { return share_.count; }
  Engine& engine(std::size_t model) { return *engines_[model]; }
  Ensemble& ensemble() { return *ensemble_; }
  int workers() const { return device_->workers; }
  ResultFiles* files() { return files_.get(); }  // null but on rank 0

 private:
  void choose_split(const Option<Path>& data, const InferenceInputOptions& input);
  void build_models(const Shape& stored);
  void add_member(const TrainedModel& model);
  void claim_files(std::vector<Path> inputs);

  const Session& session_;
  World& world_;
  const TrainedModelOptions& options_;
  const ResultOptions& results_;
  std::vector<WeightsFile> weights_;  // until the models have them
  std::vector<TrainedModel> models_;
  std::vector<Ensemble::Member> members_;
  Objective objective_;
  std::vector<std::string> names_;
  OpenData opened_;
  const Split* split_ = nullptr;
  bool has_truth_ = false;
  Share share_;
  std::unique_ptr<ResultFiles> files_;
  std::unique_ptr<Device> device_;
  std::vector<std::unique_ptr<Engine>> engines_;
  std::unique_ptr<Ensemble> ensemble_;
};

}  // namespace convoy
