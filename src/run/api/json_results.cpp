#include "run/api/json_results.h"

#include <cmath>

#include "base/json.h"

namespace convoy {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OperationTime, op, label, ms, gflop_per_s, gb_per_s, of_peak,
                                   implementation, estimated_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanResult, flop, bytes_moved, launches, arena_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepBenchResult, model, device, precision, batch_size, ranks,
                                   images_per_s, step_ms, step_ms_p25, step_ms_p75, memory_bytes,
                                   fast_paths, dropped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoaderBenchResult, images_per_s, workers, images)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AllReduceTime, bytes, time_us, algorithm_gb_per_s, bus_gb_per_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TuningTrial, setting, value, step_ms)

namespace {

nlohmann::json as_object(const GoalRecord& record) {
  return {{"step", record.step},
          {"epoch", record.epoch},
          {"metric", record.goal.metric.key},
          {"goal", record.goal.value},
          {"value", record.value},
          {"seconds", record.spent.seconds},
          {"gpu_hours", record.spent.gpu_hours}};
}

}  // namespace

std::string json_of(const ShardsInfo& info) {
  const PixelFormat& pixels = info.header.pixels;
  nlohmann::json facts = {{"classes", info.header.classes},
                          {"task", name_of(info.header.task)},
                          {"folds", info.header.folds},
                          {"groups", info.header.groups},
                          {"channels", info.header.image.c},
                          {"val_is_test", info.header.val_is_test},
                          {"mean", info.normalisation.mean},
                          {"std", info.normalisation.std},
                          {"stored", info.holds_pixels ? "pixels" : "files"},
                          {"exif", pixels.viewing.upright ? "apply" : "ignore"},
                          {"alpha", kAlphaNames[static_cast<int>(pixels.viewing.alpha)]},
                          {"type", pixel_type_name(pixels.stored)},
                          {"value_range", {pixels.range.black, pixels.range.white}}};
  if (const std::vector<double>& sides = info.header.sides; !sides.empty()) {
    facts["heights"] = std::vector<int>(sides.begin(), sides.begin() + 2);
    facts["widths"] = std::vector<int>(sides.begin() + 2, sides.end());
  }
  for (const SplitInfo& split : info.splits) {
    facts["splits"][split.name] = split.samples;
    facts["bytes"][split.name] = split.bytes;
    facts["class_counts"][split.name] = split.class_counts;
  }
  return as_json(facts);
}

std::string json_of(const WeightsInfo& info) {
  return as_json({{"values", info.values}, {"metadata", info.metadata}});
}

std::string json_of(const RunInfo& info) {
  const History& run = info.history;
  const Evaluation none;
  const Scores& best = (run.best() != nullptr ? *run.best() : none).scores;
  const Scores& last = (run.evaluations.empty() ? none : run.evaluations.back()).scores;
  const std::optional<double> left = run.seconds_left();
  return as_json({{"state", run.state()},
                  {"alive", run.alive},
                  {"val_is_test", run.jobs.back().val_is_test},
                  {"step", run.step},
                  {"steps", run.jobs.back().steps},
                  {"jobs", run.jobs.size()},
                  {"slurm_job", run.jobs.back().slurm_job},
                  {"best_top1", best["top1"]},
                  {"last_top1", last["top1"]},
                  {"best_by", run.best_by().key},
                  {"best", best.values},
                  {"last", last.values},
                  {"doubts", run.doubts()},
                  {"images_per_s", left ? run.rate : kUnmeasured},
                  {"seconds_left", left.value_or(kUnmeasured)},
                  {"seconds", run.spent.seconds},
                  {"gpu_hours", run.spent.gpu_hours},
                  {"reached", run.reached ? as_object(*run.reached) : nlohmann::json()},
                  {"bottleneck", info.bottleneck}});
}

std::string json_of(const EvalResult& result) {
  nlohmann::json record = result.scores.values;
  record.update({{"event", "eval"},
                 {"split", result.split},
                 {"samples", result.samples},
                 {"weights", result.weights}});
  const Diagnosis& diagnosis = result.diagnosis;
  for (const auto& [name, output] : result.by_class) {
    nlohmann::json& own = record["by_class"].emplace_back(nlohmann::json{{"class", name}});
    for (const auto& [key, values] : diagnosis.outputs) {
      own[key] = Diagnosis::is_count(key) ? nlohmann::json(std::llround(values[output]))
                                          : nlohmann::json(values[output]);
    }
    if (result.scores.correct) {
      own["top1"] = 100 * own["correct"].get<double>() / own["samples"].get<double>();
      record["correct"] = *result.scores.correct;
    }
  }
  return as_json(record);
}

std::string json_of(const ImagePrediction& prediction) {
  nlohmann::json record = {{"image", prediction.image}, {"weights", prediction.weights}};
  for (const auto& [name, index, value] : prediction.top) {
    if (prediction.task == Task::regression) {
      record["values"][name] = value;
    } else {
      record["top"].push_back({{"class", name}, {"index", index}, {"probability", value}});
    }
  }
  return as_json(record);
}

std::string json_of(const PlanResult& result) {
  nlohmann::json record = result;
  if (result.estimated_images_per_s) {
    record["estimated_images_per_s"] = *result.estimated_images_per_s;
  }
  return as_json(record);
}

std::string json_of(const StepBenchResult& result) {
  nlohmann::json record = result;
  if (!result.profile.empty()) {
    record.update({{"profile", result.profile},
                   {"peak_gflop_per_s", result.peak_gflop_per_s},
                   {"peak_gb_per_s", result.peak_gb_per_s}});
  }
  return as_json(record);
}

std::string json_of(const LoaderBenchResult& result) { return as_json(result); }

std::string json_of(const AllReduceBenchResult& result) {
  nlohmann::json record = {{"ranks", result.ranks}, {"transport", result.transport}};
  if (result.trials.empty()) {
    record["sizes"] = result.sizes;
  } else {
    record.update({{"trials", result.trials}, {"settings", result.settings}});
  }
  return as_json(record);
}

}  // namespace convoy
