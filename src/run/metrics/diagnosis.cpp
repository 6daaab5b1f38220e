#include "run/metrics/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"

namespace convoy {
namespace {

// "'a', 'b', 'c' and 4 more"; empty for none.
template <class Holds>
std::string outputs_where(const Diagnosis& diagnosis, Holds holds) {
  constexpr std::size_t kNamed = 4;
  std::vector<std::string> names;
  std::size_t count = 0;
  for (std::size_t output = 0; output < diagnosis.classes.size(); ++output) {
    if (holds(output) && ++count <= kNamed) {
      names.push_back(fmt::format("'{}'", printable(diagnosis.classes[output])));
    }
  }
  return join(names, ", ") + (count > kNamed ? fmt::format(" and {} more", count - kNamed) : "");
}

std::string doubt_about_classes(const Diagnosis& diagnosis) {
  const std::vector<double>& samples = diagnosis.outputs.at(Diagnosis::kSamples);
  const std::vector<double>& correct = diagnosis.outputs.at(Diagnosis::kCorrect);
  const auto commonest = std::ranges::max_element(samples);
  const double right = std::reduce(correct.begin(), correct.end());
  const double percent = 100 / static_cast<double>(diagnosis.samples);
  if (right > *commonest) {
    return "";
  }
  std::vector<double> recalls(samples.size());
  std::ranges::transform(correct, samples, recalls.begin(), std::divides{});
  return fmt::format(
      "The model's accuracy, {:.2f}%, is no better than that of always saying '{}', the commonest "
      "class: {:.2f}%. "
      "Its balanced accuracy is {:.2f}%, where that would get {:.2f}%.",
      right * percent, printable(diagnosis.classes[commonest - samples.begin()]),
      *commonest * percent, 100 * mean_of_defined(recalls),
      100 / static_cast<double>(std::ssize(samples) - std::ranges::count(samples, 0)));
}

std::string doubt_about_tags(const Diagnosis& diagnosis) {
  double wrong = 0;
  double by_rote = 0;
  for (std::size_t tag = 0; tag < diagnosis.classes.size(); ++tag) {
    const double have = diagnosis.of(Diagnosis::kSamples, tag);
    wrong += have + diagnosis.of(Diagnosis::kPredicted, tag) -
             2 * diagnosis.of(Diagnosis::kCorrect, tag);
    by_rote += std::min(have, static_cast<double>(diagnosis.samples) - have);
  }
  return wrong < by_rote
             ? ""
             : fmt::format(
                   "The model is no better than always giving each tag's commonest answer: "
                   "it gets {:.0f} tags wrong, and that would get {:.0f}.",
                   wrong, by_rote);
}

std::string doubt_about_targets(const Diagnosis& diagnosis) {
  const std::string names = outputs_where(
      diagnosis, [&](std::size_t target) { return !(diagnosis.of("r2", target) > 0); });
  return names.empty() ? ""
                       : fmt::format(
                             "For {} the model is no better than always saying the mean: R\u00b2 "
                             "is not above 0.",
                             names);
}

}  // namespace

double mean_of_defined(std::span<const double> values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    sum += std::isnan(value) ? 0 : value;
    count += std::isnan(value) ? 0 : 1;
  }
  return count > 0 ? sum / count : kUnmeasured;
}

double Diagnosis::of(const std::string& key, std::size_t output) const {
  const auto found = outputs.find(key);
  return found == outputs.end() ? kUnmeasured : found->second[output];
}

std::vector<Metric> Diagnosis::metrics() const {
  std::vector<Metric> own;
  std::ranges::copy_if(metrics_of(task), std::back_inserter(own),
                       [&](const Metric& metric) { return outputs.contains(metric.key); });
  for (Metric& metric : own) {
    metric.title =
        metric.key == std::string_view("map") ? "AP" : metric.title;  // of one, it is no mean
  }
  return own;
}

// As in scikit-learn, 0 / 0 is 0, and a class that neither occurs nor is predicted does not count.
void Diagnosis::derive_from_counts() {
  const std::vector<double>& have = outputs[kSamples];
  const std::vector<double>& said = outputs[kPredicted];
  const std::vector<double>& right = outputs[kCorrect];
  const auto derive = [&](const char* key, double weight_of_truth) {
    std::vector<double>& values = outputs[key] = right;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double whole = weight_of_truth * have[i] + (1 - weight_of_truth) * said[i];
      values[i] = whole > 0                                         ? right[i] / whole
                  : task == Task::classes && have[i] + said[i] == 0 ? kUnmeasured
                                                                    : 0;
    }
  };
  derive("precision", 0);
  derive("f1", 0.5);
  derive("recall", 1);
}

void Diagnosis::count_confusion() {
  for (const char* key : {kSamples, kPredicted, kCorrect}) {
    outputs[key].assign(classes.size(), 0);
  }
  samples = 0;
  for (const auto& [label, predicted, count] : confusion) {
    samples += count;
    outputs[kSamples][label] += static_cast<double>(count);
    outputs[kPredicted][predicted] += static_cast<double>(count);
    outputs[kCorrect][label] += static_cast<double>(label == predicted ? count : 0);
  }
  derive_from_counts();
}

Diagnosis pooled(std::span<const Diagnosis* const> folds) {
  Diagnosis all{.task = folds.front()->task, .classes = folds.front()->classes};
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> pairs;
  for (const Diagnosis* fold : folds) {
    all.samples += fold->samples;
    all.traces.insert(all.traces.end(), fold->traces.begin(), fold->traces.end());
    all.mistakes.insert(all.mistakes.end(), fold->mistakes.begin(), fold->mistakes.end());
    for (const auto& [label, predicted, count] : fold->confusion) {
      pairs[{label, predicted}] += count;
    }
  }
  for (const auto& [pair, count] : pairs) {
    all.confusion.push_back({pair.first, pair.second, count});
  }
  std::ranges::stable_sort(all.mistakes, std::greater{}, &Mistake::gravity);
  all.mistakes.resize(std::min(all.mistakes.size(), kMostMistakes));
  std::vector<double> values(folds.size());
  for (const auto& column : folds.front()->outputs) {
    const std::string& key = column.first;
    const bool adds_up = Diagnosis::is_count(key);
    for (std::size_t output = 0; output < all.classes.size(); ++output) {
      std::ranges::transform(folds, values.begin(),
                             [&](const Diagnosis* fold) { return fold->of(key, output); });
      all.outputs[key].push_back(adds_up ? std::reduce(values.begin(), values.end())
                                         : mean_of_defined(values));
    }
  }
  if (all.task != Task::regression) {
    all.derive_from_counts();
  }
  return all;
}

std::vector<std::string> doubts_about(const Diagnosis& diagnosis) {
  std::vector<std::string> doubts = {
      diagnosis.task == Task::classes       ? doubt_about_classes(diagnosis)
      : diagnosis.task == Task::multi_label ? doubt_about_tags(diagnosis)
                                            : doubt_about_targets(diagnosis)};
  const std::string silent = outputs_where(diagnosis, [&](std::size_t output) {
    return diagnosis.of(Diagnosis::kPredicted, output) == 0 &&
           diagnosis.of(Diagnosis::kSamples, output) > 0;
  });
  if (!silent.empty()) {
    doubts.push_back(fmt::format("The model never predicts {}.", silent));
  }
  std::erase(doubts, "");
  return doubts;
}

std::array<std::string, 2> describe(const Mistake& mistake, const Diagnosis& diagnosis) {
  const std::string& name = diagnosis.classes[mistake.predicted];
  if (diagnosis.task == Task::classes) {
    return {name, diagnosis.classes[mistake.label]};
  }
  if (diagnosis.task == Task::multi_label) {
    const std::string absent = fmt::format("no {}", name);
    return mistake.truth > 0 ? std::array{absent, name} : std::array{name, absent};
  }
  return {fmt::format("{} {:.4g}", name, mistake.probability),
          fmt::format("{:.4g}", mistake.truth)};
}

}  // namespace convoy
