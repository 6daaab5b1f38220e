#include "run/metrics/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace convoy {
namespace {

// A corner is kept if it shows.
void extend(Trace::Points& curve, double x, double y) {
  constexpr float kVisible = 0.005F;
  const std::array point = {static_cast<float>(x), static_cast<float>(y)};
  if (const std::size_t size = curve.size();
      size > 1 && std::hypot(curve[size - 1][0] - curve[size - 2][0],
                             curve[size - 1][1] - curve[size - 2][1]) < kVisible) {
    curve.pop_back();
  }
  curve.push_back(point);
}

// The worst ones, in their own order. Two classes have one curve between them: the rarer one's.
std::vector<std::size_t> outputs_to_trace(const Diagnosis& diagnosis) {
  const std::vector<double>& auc = diagnosis.outputs.at("auc");
  std::vector<std::size_t> all(auc.size());
  std::iota(all.begin(), all.end(), 0);
  std::erase_if(all, [&](std::size_t output) { return std::isnan(auc[output]); });
  if (diagnosis.task == Task::classes && auc.size() == 2 && !all.empty()) {
    return {diagnosis.of(Diagnosis::kSamples, 0) < diagnosis.of(Diagnosis::kSamples, 1) ? 0U : 1U};
  }
  std::ranges::stable_sort(all, {}, [&](std::size_t output) { return auc[output]; });
  all.resize(std::min(all.size(), kMostTraces));
  std::ranges::sort(all);
  return all;
}

}  // namespace

void Ranking::add(std::span<const double> outputs, double peak, double tail, const Truth& truth) {
  const std::vector<float> logits(outputs.begin(), outputs.end());
  const std::array shift = {peak, tail};
  rows_.append(std::as_bytes(std::span(shift)));
  rows_.append(std::as_bytes(std::span(logits)));
  if (truth.targets.empty()) {
    positives_.push_back({truth.label, logits[truth.label] - peak - tail});
  }
  for (std::int64_t tag = 0; tag < std::ssize(truth.targets); ++tag) {
    if (truth.targets[tag] > 0) {
      positives_.push_back({tag, logits[tag] - peak - tail});
    }
  }
}

void Ranking::find_thresholds(std::vector<Positive> all) {
  std::ranges::sort(all);
  starts_.assign(outputs_ + 1, 0);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i == 0 || all[i] != all[i - 1]) {
      thresholds_.push_back(all[i].score);
      hits_.push_back(0);
      ++starts_[all[i].output + 1];
    }
    ++hits_.back();
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

void Ranking::count_scores() {
  levels_.resize(thresholds_.size());
  std::array<double, 2> shift{};
  std::vector<float> logits(outputs_);
  const double* thresholds = thresholds_.data();
  for (std::uint64_t offset = 0; offset < rows_.size(); count_progress()) {
    rows_.read(offset, std::as_writable_bytes(std::span(shift)));
    rows_.read(offset, std::as_writable_bytes(std::span(logits)));
    for (std::size_t output = 0; output < outputs_; ++output) {
      const double score = logits[output] - shift[0] - shift[1];
      const double* first = thresholds + starts_[output];
      const double* end = thresholds + starts_[output + 1];
      if (first != end && score >= *first) {
        const double* below = std::upper_bound(first, end, score) - 1;
        Level& level = levels_[below - thresholds];
        ++(*below == score ? level.tied : level.above);
      }
    }
  }
}

std::array<double, 2> Ranking::measure(std::size_t output, const Diagnosis& diagnosis,
                                       Trace* trace) const {
  const double positives = diagnosis.of(Diagnosis::kSamples, output);
  const double negatives = static_cast<double>(diagnosis.samples) - positives;
  double found = 0;
  double false_alarms = 0;
  double pairs = 0;  // of a positive and a negative, in the right order
  double precisions = 0;
  for (std::size_t i = starts_[output + 1]; i-- > starts_[output];) {
    const double tied = levels_[i].tied - hits_[i];
    false_alarms += levels_[i].above;
    pairs += hits_[i] * (negatives - false_alarms - tied / 2);
    const double precision = (found + hits_[i]) / (found + hits_[i] + false_alarms + tied);
    precisions += hits_[i] * precision;
    if (trace != nullptr) {
      extend(trace->roc, false_alarms / negatives, found / positives);
      extend(trace->roc, (false_alarms + tied) / negatives, (found + hits_[i]) / positives);
      extend(trace->precision_by_recall, found / positives, precision);
      extend(trace->precision_by_recall, (found + hits_[i]) / positives, precision);
    }
    false_alarms += tied;
    found += hits_[i];
  }
  // As in scikit-learn, the average precision is 0 without positives.
  return {positives * negatives > 0 ? pairs / (positives * negatives) : kUnmeasured,
          positives > 0 ? precisions / positives : 0};
}

void Ranking::finish(World& world, Diagnosis& diagnosis) {
  find_thresholds(gather_values(world, positives_));
  count_scores();
  world.sum(levels_.data(), 2 * levels_.size(), DType::f64);
  for (std::size_t output = 0; output < outputs_; ++output) {
    const auto [auc, precision] = measure(output, diagnosis, nullptr);
    diagnosis.outputs["auc"].push_back(auc);
    diagnosis.outputs["map"].push_back(precision);
  }
  for (const std::size_t output : outputs_to_trace(diagnosis)) {
    Trace& trace = diagnosis.traces.emplace_back(static_cast<int>(output), Trace::Points(1));
    measure(output, diagnosis, &trace);
    extend(trace.roc, 1, 1);
  }
}

}  // namespace convoy
