#include "run/metrics/prediction.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/unicode.h"

namespace convoy {
namespace {

// The tags whose values are above 0, or the targets. Several numbers make a list.
std::string summary_of(Task task, std::span<const std::string> names,
                       std::span<const float> values) {
  if (task == Task::regression) {
    return values.size() == 1 ? fmt::to_string(values[0])
                              : fmt::format("[{}]", fmt::join(values, ", "));
  }
  std::vector<std::string> tags;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] > 0) {
      tags.push_back(names[i]);
    }
  }
  return join(tags, "|");
}

}  // namespace

Softmax::Softmax(std::span<const double> logits)
    : top(static_cast<int>(std::ranges::max_element(logits) - logits.begin())), peak(logits[top]) {
  double rest = peak - peak;
  for (int i = 0; i < std::ssize(logits); ++i) {
    rest += i == top ? 0 : std::exp(logits[i] - peak);
  }
  tail = std::log1p(rest);
}

std::vector<double> values_of(Task task, std::span<const double> outputs) {
  std::vector<double> values(outputs.begin(), outputs.end());
  if (task == Task::classes) {
    std::ranges::transform(values, values.begin(), [softmax = Softmax(outputs)](double logit) {
      return std::exp(softmax.log_probability(logit));
    });
  } else if (task == Task::multi_label) {
    std::ranges::transform(values, values.begin(),
                           [](double logit) { return 1 / (1 + std::exp(-logit)); });
  }
  return values;
}

std::string PredictionTable::header() const {
  std::string line = start(fold >= 0, !labels.empty());
  for (const std::string& name : outputs) {
    line.append(1, ',') += csv_cell(name);
  }
  return line + "\n";
}

std::string PredictionTable::row(const std::string& name, const Truth& truth,
                                 std::span<const double> own) const {
  const bool classes = task == Task::classes;
  const std::vector<float> rounded(own.begin(), own.end());
  std::string line = csv_cell(as_utf8(name)) + (fold < 0 ? "" : fmt::format(",{}", fold));
  if (!labels.empty()) {
    line.append(1, ',') +=
        csv_cell(classes ? labels[truth.label] : summary_of(task, labels, truth.targets));
  }
  line.append(1, ',') += csv_cell(classes ? outputs[std::ranges::max_element(own) - own.begin()]
                                          : summary_of(task, outputs, rounded));
  if (task == Task::regression) {
    return line + fmt::format(",{}\n", fmt::join(rounded, ","));
  }
  // With fewer digits, sure predictions would tie at 1.
  return line + fmt::format(",{}\n", fmt::join(values_of(task, own), ","));
}

std::string PredictionTable::start(bool has_fold, bool has_truth) {
  return fmt::format("name,{}{}prediction", has_fold ? "fold," : "", has_truth ? "truth," : "");
}

}  // namespace convoy
