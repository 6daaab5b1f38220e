#include "run/metrics/scorer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/shape.h"
#include "kernels/common/losses.h"

namespace convoy {
namespace {

// Beyond both of these, ranking the scores of classes would take a noticeable part of a run.
constexpr std::int64_t kFewClasses = 100;
constexpr std::int64_t kFewScores = 1 << 24;
constexpr std::int64_t kMostDots = 1000;

template <class Record>
void sum_over_ranks(World& world, std::span<Record> records) {
  world.sum(records.data(), records.size_bytes() / sizeof(double), DType::f64);
}

}  // namespace

Scorer::Scorer(Objective objective, std::vector<std::string> outputs, std::int64_t samples,
               std::span<const Metric> wanted)
    : objective_(std::move(objective)),
      names_(std::move(outputs)),
      samples_(samples),
      sums_(names_.size()) {
  const std::int64_t count = std::ssize(names_);
  if (objective_.task == Task::multi_label ||
      (objective_.task == Task::classes &&
       (count <= kFewClasses || count * samples <= kFewScores ||
        std::ranges::count(wanted, std::string_view("auc"), &Metric::key) > 0))) {
    ranking_.emplace(count);
  }
  if (objective_.scale.mean.empty()) {
    objective_.scale = {std::vector(count, 0.0), std::vector(count, 1.0)};
  }
}

void Scorer::add(std::int64_t sample, std::span<const double> outputs, const Truth& truth) {
  ++totals_.samples;
  if (objective_.task == Task::classes) {
    add_class(sample, outputs, truth);
  } else if (objective_.task == Task::multi_label) {
    add_tags(sample, outputs, truth);
  } else {
    add_values(sample, outputs, truth);
  }
}

void Scorer::add_class(std::int64_t sample, std::span<const double> logits, const Truth& truth) {
  const Softmax softmax(logits);
  const int label = truth.label;
  const double own = logits[label];
  if (objective_.loss.kind == LossKind::ce) {
    totals_.loss -= softmax.log_probability(own);
  }
  for (int c = 0; c < std::ssize(logits) && objective_.loss.kind != LossKind::ce; ++c) {
    totals_.loss +=
        kernels::element_loss<double>(objective_.loss, logits[c], c == label ? 1 : 0).loss /
        objective_.loss.divisor(static_cast<int>(logits.size()));
  }
  ++sums_[label].have;
  if (std::isnan(softmax.tail)) {
    return;  // it predicts nothing, and so is never right
  }
  // Of tied logits the first class ranks higher.
  const auto ahead =
      std::ranges::count_if(logits.first(label), [=](double other) { return other >= own; }) +
      std::ranges::count_if(logits.subspan(label), [=](double other) { return other > own; });
  totals_.among_five += ahead < 5 ? 1 : 0;
  ++sums_[softmax.top].said;
  pairs_.push_back({label, softmax.top});
  if (softmax.top == label) {
    ++sums_[label].right;
  } else {
    note({-softmax.tail, sample, label, softmax.top, std::exp(-softmax.tail), 0});
  }
  if (ranking_) {
    ranking_->add(logits, softmax.peak, softmax.tail, truth);
  }
}

void Scorer::add_tags(std::int64_t sample, std::span<const double> logits, const Truth& truth) {
  Miss worst{-1};
  double loss = 0;
  for (int tag = 0; tag < std::ssize(logits); ++tag) {
    const double logit = logits[tag];
    const double have = truth.targets[tag];
    const double said = logit > 0 ? 1 : 0;
    loss += kernels::element_loss(objective_.loss, logit, have).loss;
    sums_[tag].have += have;
    sums_[tag].said += said;
    sums_[tag].right += have * said;
    if (have != said && std::abs(logit) > worst.gravity) {
      worst = {std::abs(logit), sample, tag, tag, 1 / (1 + std::exp(-std::abs(logit))), have};
    }
  }
  totals_.loss += loss / objective_.loss.divisor(static_cast<int>(logits.size()));
  if (worst.gravity >= 0) {
    note(worst);
  }
  if (ranking_ && !std::isnan(loss)) {
    ranking_->add(logits, 0, 0, truth);
  }
}

void Scorer::add_values(std::int64_t sample, std::span<const double> values, const Truth& truth) {
  const auto& [mean, std] = objective_.scale;
  const bool is_shown = sample % ceil_div(samples_, kMostDots) == 0;
  Miss worst{};
  for (int target = 0; target < std::ssize(values); ++target) {
    const double wanted = truth.targets[target];
    const double error = values[target] - wanted;
    const double standard = (wanted - mean[target]) / std[target];
    totals_.loss += kernels::element_loss(objective_.loss, error / std[target], 0.0).loss /
                    static_cast<double>(values.size());
    Sums& sums = sums_[target];
    sums.absolute_error += std::abs(error);
    sums.squared_error += error * error;
    sums.truth += standard;
    sums.squared_truth += standard * standard;
    if (const double gravity = std::abs(error) / std[target];
        gravity > worst.gravity && std::isfinite(gravity)) {
      worst = {gravity, sample, target, target, values[target], wanted};
    }
    if (is_shown && target < static_cast<int>(kMostTraces) && std::isfinite(error)) {
      dots_.push_back(
          {sample, target, {truth.targets[target], static_cast<float>(values[target])}});
    }
  }
  if (worst.gravity > 0) {
    note(worst);
  }
}

void Scorer::note(const Miss& miss) {
  misses_.push_back(miss);
  if (misses_.size() > 4 * kMostMistakes) {
    keep_gravest();
  }
}

void Scorer::keep_gravest() {
  std::ranges::sort(misses_, {},
                    [](const Miss& miss) { return std::pair(-miss.gravity, miss.sample); });
  misses_.resize(std::min(misses_.size(), kMostMistakes));
}

void Scorer::measure_counts(World& world, Assessment& result) {
  auto& [scores, diagnosis] = result;
  std::vector<double> recalls;  // of the classes that occur
  double right = 0;
  for (const Sums& sums : sums_) {
    diagnosis.outputs[Diagnosis::kSamples].push_back(sums.have);
    diagnosis.outputs[Diagnosis::kPredicted].push_back(sums.said);
    diagnosis.outputs[Diagnosis::kCorrect].push_back(sums.right);
    recalls.push_back(sums.have > 0 ? 100 * sums.right / sums.have : kUnmeasured);
    right += sums.right;
  }
  diagnosis.derive_from_counts();
  if (ranking_ && !std::isnan(totals_.loss)) {
    ranking_->finish(world, diagnosis);
  }
  if (objective_.task != Task::classes) {
    return;
  }
  scores.correct = std::llround(right);
  scores.values["top1"] = 100 * right / totals_.samples;
  scores.values["top5"] = 100 * totals_.among_five / totals_.samples;
  scores.values["balanced"] = mean_of_defined(recalls);
  pairs_ = gather_values(world, pairs_);
  std::ranges::sort(pairs_);
  for (std::size_t i = 0; i < pairs_.size(); ++i) {
    if (i == 0 || pairs_[i] != pairs_[i - 1]) {
      diagnosis.confusion.push_back({pairs_[i][0], pairs_[i][1], 0});
    }
    ++diagnosis.confusion.back()[2];
  }
}

void Scorer::measure_errors(World& world, Diagnosis& diagnosis) {
  const double count = totals_.samples;
  for (std::size_t target = 0; target < sums_.size(); ++target) {
    const Sums& sums = sums_[target];
    const double spread = sums.squared_truth - sums.truth * sums.truth / count;
    const double unit = objective_.scale.std[target];
    diagnosis.outputs["mae"].push_back(sums.absolute_error / count);
    diagnosis.outputs["rmse"].push_back(std::sqrt(sums.squared_error / count));
    // Where the truth never varies, scikit-learn gives 1 for no error and otherwise 0.
    diagnosis.outputs["r2"].push_back(count < 2 || std::isnan(sums.squared_error) ? kUnmeasured
                                      : spread > 1e-12 * sums.squared_truth
                                          ? 1 - sums.squared_error / (spread * unit * unit)
                                      : sums.squared_error == 0 ? 1
                                                                : 0);
    if (target < kMostTraces) {
      diagnosis.traces.push_back({static_cast<int>(target)});
    }
  }
  dots_ = gather_values(world, dots_);
  std::ranges::stable_sort(dots_, {}, &Dot::sample);
  for (const Dot& dot : dots_) {
    diagnosis.traces[dot.output].predicted_by_true.push_back(dot.place);
  }
}

std::optional<Assessment> Scorer::finish(World& world) {
  sum_over_ranks(world, std::span(&totals_, 1));
  if (totals_.samples < static_cast<double>(samples_)) {
    return std::nullopt;
  }
  sum_over_ranks(world, std::span(sums_));
  const Task task = objective_.task;
  Assessment result{{task, static_cast<int>(names_.size()), samples_},
                    {.task = task, .samples = samples_, .classes = names_}};
  auto& [scores, diagnosis] = result;
  task == Task::regression ? measure_errors(world, diagnosis) : measure_counts(world, result);
  scores.values[kLossMetric.key] = totals_.loss / totals_.samples;
  for (const Metric& metric : metrics_of(task)) {
    const auto column = diagnosis.outputs.find(metric.key);
    double& value =
        scores.values
            .try_emplace(metric.key, column == diagnosis.outputs.end() || std::isnan(totals_.loss)
                                         ? kUnmeasured
                                         : mean_of_defined(column->second))
            .first->second;
    // The ranks decide by these, and MPI does not promise them the same bits of a sum.
    world.broadcast(std::as_writable_bytes(std::span(&value, 1)));
  }
  keep_gravest();
  misses_ = gather_values(world, misses_);
  keep_gravest();
  for (const Miss& miss : misses_) {
    diagnosis.mistakes.push_back(
        {"", miss.label, miss.predicted, miss.value, "", miss.truth, miss.gravity, miss.sample});
  }
  return result;
}

}  // namespace convoy
