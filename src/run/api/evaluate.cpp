#include "run/api/evaluate.h"

#include <numeric>

#include "base/agreement.h"
#include "base/text.h"
#include "run/api/inference.h"
#include "run/metrics/scorer.h"

namespace convoy {
namespace {

// The model's output for each of the data's classes. Empty if they cannot be matched, and outputs
// are only to be saved.
std::vector<std::int32_t> match_outputs(const Inference& inference, const EvalSpec& spec) {
  const DatasetHeader& data = inference.split().header();
  const TrainedModel& model = inference.models().front();
  const Task task = inference.objective().task;
  if (task != data.task && !(spec.results.save.given() && !spec.results.csv.given())) {
    throw InputError(
        "the weights' task is {}, and the data's is {}; pack it with --task {}, or give only "
        "--save to get logits and features",
        name_of(task), name_of(data.task), name_of(task));
  }
  if (task != data.task) {
    return {};
  }
  std::vector<std::int32_t> outputs = match_classes(data.classes, model.weights.card.classes,
                                                    model.network.classes(), *spec.match_classes);
  if (outputs.empty() && !spec.results.save.given()) {
    throw InputError(
        "the data's {} {}, such as '{}', cannot be matched with the model's {}, such as "
        "'{}'; name the model's with --classes FILE, say how with --match-classes position or "
        "number, or give --save to get logits and features alone",
        data.classes.size(), outputs_of(task), printable(data.classes.front()),
        model.classes.size(), printable(model.classes.front()));
  }
  return outputs;
}

}  // namespace

EvalResult evaluate(const Session& session, const EvalSpec& spec) {
  World& world = session.world();
  Inference inference(session, spec.model, spec.results);
  inference.open_split(spec.input.data, spec.input, spec.data_cache.value_or(""), true);
  const Split& split = inference.split();
  const DatasetHeader& data = split.header();
  std::vector<std::int32_t> outputs;
  int batch = 0;
  together(world, [&] {
    outputs = match_outputs(inference, spec);
    batch = spec.batch_size.within(syntax::integer(1, kLargestBatch / world.size()));
  });
  // A class competes with all of the model's, but a tag or a target stands by itself.
  if (data.task != Task::classes && !outputs.empty()) {
    inference.select(outputs);
    std::iota(outputs.begin(), outputs.end(), 0);
  }
  inference.start(spec.device, spec.input.workers.get(), batch, split.size());
  Scorer scorer(inference.objective(), inference.names(), split.size());
  std::optional<Assessment> assessment;
  or_abort(world, [&] {
    std::vector<float> targets;
    const auto score = [&](const EvaluatedBatch& own) {
      for (std::size_t i = 0; i < own.samples.size() && !outputs.empty(); ++i) {
        const Truth truth = truth_of(split, own.samples[i], targets);
        scorer.add(own.samples[i], own.logits(i), {outputs[truth.label], truth.targets});
      }
    };
    inference.run_split(score, nullptr);
    assessment = scorer.finish(world);
  });
  inference.finish();
  EvalResult result{inference.split_name(), split.size(), inference.weights()};
  if (assessment) {
    result.scores = std::move(assessment->scores);
    result.diagnosis = std::move(assessment->diagnosis);
  }
  for (std::size_t label = 0; label < outputs.size(); ++label) {
    if (data.task != Task::classes ||
        result.diagnosis.of(Diagnosis::kSamples, outputs[label]) > 0) {
      result.by_class.emplace_back(data.classes[label], outputs[label]);
    }
  }
  return result;
}

std::string describe(const EvalResult& result) {
  if (result.by_class.empty()) {
    return fmt::format("{} samples saved, and not scored: the data's classes are not the model's\n",
                       result.samples);
  }
  const Diagnosis& diagnosis = result.diagnosis;
  const std::vector<Metric> metrics = diagnosis.metrics();
  const bool counts = diagnosis.task != Task::regression;
  std::string text = counts ? "  correct  samples" : "";
  for (const Metric& metric : metrics) {
    text += fmt::format("{:>11}", metric.title);
  }
  text += counts ? "  class\n" : "  target\n";
  for (const auto& [name, output] : result.by_class) {
    text += counts ? fmt::format("{:9.0f}{:9.0f}", diagnosis.of(Diagnosis::kCorrect, output),
                                 diagnosis.of(Diagnosis::kSamples, output))
                   : "";
    for (const Metric& metric : metrics) {
      text += fmt::format("{:>11}", metric.show(diagnosis.of(metric.key, output)));
    }
    text += "  " + printable(name) + "\n";
  }
  for (const std::string& doubt : doubts_about(diagnosis)) {
    text += doubt + "\n";
  }
  return fmt::format("{}{}: {}\n", text, result.split, describe(result.scores));
}

}  // namespace convoy
