#include "run/train/ensemble.h"

#include <algorithm>
#include <cmath>

#include "run/metrics/prediction.h"

namespace convoy {

std::size_t Ensemble::outputs() const {
  const Member& first = members_.front();
  return first.columns.empty() ? first.network->classes() : first.columns.size();
}

std::size_t Ensemble::features() const {
  const Member& first = members_.front();
  return members_.size() == 1 && first.engine->layout().features
             ? first.network->features().elements()
             : 0;
}

void Ensemble::submit(int slot) {
  for (const Member& member : members_) {
    member.engine->evaluate(slot);
  }
}

Outputs Ensemble::collect(int slot, int count) {
  std::vector<std::vector<double>> answers;
  const auto hear_all = [&] {
    for (const Member& member : members_) {
      member.engine->collect(slot);
      answers.push_back(logits_of(member, slot, count));
    }
  };
  hear_all();
  Outputs outputs{.features = features_of(slot, count)};
  if (mirrors_) {
    for (const Member& member : members_) {
      const HostBatch& batch = member.engine->batches()[slot];
      batch.cursor->flips = kAlways;
      std::ranges::for_each(batch.picks, [](Pick& pick) { pick.flip = 1; });
    }
    submit(slot);
    hear_all();
  }
  outputs.logits = answers.size() == 1 ? std::move(answers.front()) : mean_of(answers);
  // So that scores are exactly those of the fp32 values that are saved.
  if (members_.front().engine->layout().logits.type != DType::f64) {
    std::ranges::transform(outputs.logits, outputs.logits.begin(),
                           [](double own) { return static_cast<float>(own); });
  }
  return outputs;
}

std::vector<double> Ensemble::logits_of(const Member& member, int slot, int count) const {
  const auto& [mean, std] = member.scale;
  const std::size_t width = outputs();
  std::vector<double> logits(count * width);
  for (int position = 0; position < count; ++position) {
    const std::vector<double> own =
        member.engine->output(slot, member.engine->layout().logits, position);
    for (std::size_t i = 0; i < width; ++i) {
      const std::size_t column = member.columns.empty() ? i : member.columns[i];
      logits[position * width + i] =
          mean.empty() ? own[column] : own[column] * std[column] + mean[column];
    }
  }
  return logits;
}

std::vector<float> Ensemble::features_of(int slot, int count) const {
  const Engine& engine = *members_.front().engine;
  const Tensor& tensor = engine.layout().features;
  std::vector<float> all;
  for (int position = 0; position < count && features() > 0; ++position) {
    const Shape& shape = members_.front().network->features();
    const std::vector<double> own = engine.output(slot, tensor, position);
    for (std::int64_t i = 0; i < shape.elements(); ++i) {
      all.push_back(static_cast<float>(own[i % shape.rows() * tensor.shape.c + i / shape.rows()]));
    }
  }
  return all;
}

std::vector<double> Ensemble::mean_of(std::span<const std::vector<double>> answers) const {
  const std::size_t width = outputs();
  const auto count = static_cast<double>(answers.size());
  std::vector<double> yes(answers.front().size());
  std::vector<double> no(yes.size());  // a tag's, since 1 - yes would lose its digits
  for (const std::vector<double>& answer : answers) {
    for (std::size_t row = 0; row < yes.size(); row += width) {
      const std::vector<double> values = values_of(task_, std::span(answer).subspan(row, width));
      for (std::size_t i = 0; i < width; ++i) {
        yes[row + i] += values[i] / count;
        no[row + i] += task_ == Task::multi_label ? 1 / (1 + std::exp(answer[row + i])) / count : 0;
      }
    }
  }
  const auto log_of = [](double chance) {
    return std::log(std::max(chance, std::numeric_limits<double>::min()));
  };
  std::vector<double> logits(yes.size());
  for (std::size_t i = 0; i < logits.size(); ++i) {
    logits[i] = task_ == Task::regression ? yes[i]
                : task_ == Task::classes  ? log_of(yes[i])
                                          : log_of(yes[i]) - log_of(no[i]);
  }
  return logits;
}

}  // namespace convoy
