#include "run/report/metrics_log.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "run/report/log_file.h"

namespace convoy {
namespace {

// One line, built on the stack.
class Line {
 public:
  Line(const char* event, std::int64_t step, std::int64_t epoch) {
    fmt::format_to(fmt::appender(text_), R"({{"event": "{}")", event);
    add("step", step);
    add("epoch", epoch);
  }

  template <class T>
  void add(const char* key, T value) {
    if (std::isfinite(static_cast<double>(value))) {
      fmt::format_to(fmt::appender(text_), R"(, "{}": {})", key, value);
    } else {
      fmt::format_to(fmt::appender(text_), R"(, "{}": null)", key);
    }
  }

  void add_word(const char* key, const char* word) {
    fmt::format_to(fmt::appender(text_), R"(, "{}": "{}")", key, word);
  }

  std::string_view finish() {
    text_.append(std::string_view("}\n"));
    return {text_.data(), text_.size()};
  }

 private:
  fmt::memory_buffer text_;
};

bool stands(std::string_view line, std::int64_t step, bool evaluated) {
  const auto record = nlohmann::json::parse(line, nullptr, false);
  if (!record.contains("step") || !record["step"].is_number()) {
    return false;
  }
  const bool repeated = !evaluated && record.contains("event") &&
                        (record["event"] == "eval" || record["event"] == "reached");
  return record["step"] < step || (record["step"] == step && !repeated);
}

}  // namespace

MetricsLog::MetricsLog(const Path& path, std::int64_t step, bool evaluated)
    : file_(File::append(path)) {
  cut_back(file_, [&](std::string_view line) { return stands(line, step, evaluated); });
}

void MetricsLog::write(const StepRecord& record) {
  Line line("step", record.step, record.epoch);
  line.add("loss", record.loss);
  line.add("lr", record.lr);
  line.add("images_per_s", static_cast<float>(record.images_per_s));
  line.add("loss_scale", record.loss_scale);
  line.add("skipped", record.skipped);
  line.add("elapsed", std::round(1000 * record.elapsed) / 1000);
  if (record.size != ImageSize()) {
    line.add("height", record.size.height);
    line.add("width", record.size.width);
  }
  file_.write(line.finish());
}

void MetricsLog::write(const StepRecord& last, const RankFigures& figures) {
  if (!figures.lists_all()) {
    Line line("ranks", last.step, last.epoch);
    line.add("ranks", figures.ranks());
    for (const auto& [kind, values] : figures.spread()) {
      for (const auto& [name, field, is_time] : kRankMetrics) {
        line.add(fmt::format("{}_{}", name, kind).c_str(), static_cast<float>(values.*field));
      }
    }
    file_.write(line.finish());
  }
  for (const auto& [rank, own] : figures.rows()) {
    Line line("system", last.step, last.epoch);
    line.add("rank", rank);
    for (const auto& [name, field, is_time] : kRankMetrics) {
      line.add(name, static_cast<float>(own.*field));
    }
    file_.write(line.finish());
  }
}

void MetricsLog::write(const EvalRecord& record) {
  Line line("eval", record.step, record.epoch);
  const Scores& scores = record.scores;
  for (const Metric& metric : metrics_of(scores.task)) {
    line.add(metric.key, scores[metric]);
  }
  if (scores.correct) {
    line.add("correct", *scores.correct);
  }
  line.add("samples", scores.samples);
  line.add_word("split", record.split());
  line.add("best", record.is_best);
  for (const Metric& metric : metrics_of(scores.task)) {
    line.add((std::string(kOfTraining) + metric.key).c_str(), record.training[metric]);
  }
  line.add("train_samples", record.training.samples);
  file_.write(line.finish());
}

void MetricsLog::write(const GoalRecord& record) {
  Line line("reached", record.step, record.epoch);
  line.add_word("metric", record.goal.metric.key);
  line.add("goal", record.goal.value);
  line.add("value", record.value);
  line.add("seconds", record.spent.seconds);
  line.add("gpu_hours", record.spent.gpu_hours);
  file_.write(line.finish());
}

double number_after(std::string_view line, std::string_view key) {
  const std::size_t at = line.find(key);
  if (at == std::string_view::npos) {
    return kUnmeasured;
  }
  line.remove_prefix(at + key.size());
  return parse_number<double>(trimmed(line.substr(0, line.find_first_of(",}"))))
      .value_or(kUnmeasured);
}

double last_elapsed(const Path& path) {
  constexpr std::uint64_t kTailBytes = 1 << 18;  // far more than all that can follow a step
  constexpr std::string_view kKey = R"("elapsed":)";
  if (!path_exists(path)) {
    return 0;
  }
  const File file = File::open(path);
  const std::uint64_t size = file.size();
  std::string tail(std::min(size, kTailBytes), ' ');
  file.read_at(size - tail.size(), std::as_writable_bytes(std::span(tail)));
  tail.resize(tail.rfind('\n') + 1);
  const double elapsed = number_after(tail.substr(std::min(tail.rfind(kKey), tail.size())), kKey);
  return std::isfinite(elapsed) ? elapsed : 0;
}

}  // namespace convoy
