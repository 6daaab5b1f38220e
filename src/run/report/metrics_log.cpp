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

void MetricsLog::put(std::string_view line) {
  file_.write(line);
  if (observer_ != nullptr) {
    observer_->on_record(line);
  }
}

void MetricsLog::write(const StepRecord& record) {
  Line line("step", record.step, record.epoch);
  line.add("loss", record.loss);
  line.add("lr", record.lr);
  line.add("images_per_s", static_cast<float>(record.images_per_s));
  line.add("loss_scale", record.loss_scale);
  line.add("skipped", record.skipped);
  if (record.size != ImageSize()) {
    line.add("height", record.size.height);
    line.add("width", record.size.width);
  }
  put(line.finish());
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
    put(line.finish());
  }
  for (const auto& [rank, own] : figures.rows()) {
    Line line("system", last.step, last.epoch);
    line.add("rank", rank);
    for (const auto& [name, field, is_time] : kRankMetrics) {
      line.add(name, static_cast<float>(own.*field));
    }
    line.add("elapsed", last.elapsed);
    put(line.finish());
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
  put(line.finish());
}

void MetricsLog::write(const GoalRecord& record) {
  Line line("reached", record.step, record.epoch);
  line.add_word("metric", record.goal.metric.key);
  line.add("goal", record.goal.value);
  line.add("value", record.value);
  line.add("seconds", record.spent.seconds);
  line.add("gpu_hours", record.spent.gpu_hours);
  put(line.finish());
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
  const auto elapsed_in = [](std::string_view line) { return number_after(line, R"("elapsed":)"); };
  const auto has_it = [&](std::string_view line) { return std::isfinite(elapsed_in(line)); };
  const double elapsed = path_exists(path) ? elapsed_in(find_last_line(path, has_it).text) : 0;
  return std::isfinite(elapsed) ? elapsed : 0;
}

}  // namespace convoy
