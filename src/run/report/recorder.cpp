#include "run/report/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "run/report/diagnosis_file.h"
#include "run/report/spending.h"

namespace convoy {

Recorder::Recorder(const Path& run, MetricsLog& log, JobRecord job, bool evaluated,
                   std::int64_t log_every, Observer& observer, std::function<void()> confirm)
    : run_(run),
      log_(log),
      job_(std::move(job)),
      from_{job_.step, evaluated, job_.steps_per_epoch, job_.global_batch},
      csv_(run / "metrics.csv", from_),
      events_(run / "tensorboard", from_, observer),
      observer_(observer),
      confirm_(std::move(confirm)),
      totals_(job_.hosts.size()),
      recent_(job_.hosts.size()) {
  record_job(run_, job_, confirm_);
  log_.copy_to(observer_);
  observer_.on_start(job_, log_every);
}

void Recorder::record(const StepRecord& record, const RankFigures* ranks) {
  if (since_confirming_.seconds() >=
      1) {  // far less than another job needs to take the folder over
    confirm_();
    since_confirming_.lap();
  }
  log_.write(record);
  csv_.write(record, ranks != nullptr ? ranks->mean() : RankMetrics());
  events_.write_scalar(record.step, "train/loss", record.loss);
  events_.write_scalar(record.step, "train/lr", record.lr);
  events_.write_scalar(record.step, "train/images_per_s", record.images_per_s);
  observer_.on_step(record);
  if (ranks != nullptr) {
    record_ranks(record, *ranks);
  }
}

void Recorder::record_ranks(const StepRecord& record, const RankFigures& ranks) {
  constexpr double kJudgedSeconds = 30;
  log_.write(record, ranks);
  totals_.add(ranks);
  recent_.add(ranks);
  const auto plot = [&](const RankMetrics& own, double seconds, const char* word, auto whose) {
    for (const auto& [name, field, is_time] : std::span(kRankMetrics).subspan(1)) {
      if (std::isfinite(own.*field)) {
        fmt::memory_buffer tag;
        fmt::format_to(fmt::appender(tag), "{}{}/{}{}", name, is_time ? "_percent" : "", word,
                       whose);
        events_.write_scalar(record.step, {tag.data(), tag.size()},
                             own.*field * (is_time ? 100 / seconds : 1));
      }
    }
  };
  if (ranks.lists_all()) {
    for (const auto& [rank, own] : ranks.rows()) {
      plot(own, own.seconds, "rank ", rank);
    }
  } else {
    for (const auto& [kind, values] : ranks.spread()) {
      plot(values, ranks.mean().seconds, "", kind);
    }
    const auto& [rank, own] = ranks.rows().front();
    plot(own, own.seconds, "", "busiest rank");
    events_.write_scalar(record.step, "ranks/busiest", rank);
  }
  flush();
  if (recent_.seconds() >= kJudgedSeconds) {
    if (const Bottleneck found = find_bottleneck(recent_, job_.hosts);
        found.kind != std::exchange(announced_, found.kind)) {
      observer_.info(found.sentence);
    }
    recent_.clear();
  }
}

void Recorder::record(const EvalRecord& record) {
  confirm_();
  job_.evaluation_seconds += record.seconds;
  log_.write(record);
  csv_.write(record);
  for (const auto& [scores, prefix] :
       {std::pair{&record.scores, ""}, {&record.training, kOfTraining}}) {
    for (const auto& [key, value] : scores->values) {
      if (!std::isnan(value) || key == kLossMetric.key) {
        events_.write_scalar(record.step,
                             fmt::format("{}/{}{}", EventFile::kEvaluation, prefix, key), value);
      }
    }
  }
  observer_.on_eval(record);
}

void Recorder::record(const GoalRecord& record) {
  log_.write(record);
  observer_.info("reached " + describe(record));
}

void Recorder::record(const Diagnosis& diagnosis, bool is_best, bool keep) {
  write_diagnosis(run_, diagnosis, is_best, confirm_);
  int number = 0;
  for (const Mistake& mistake : diagnosis.mistakes) {
    if (keep && !mistake.png.empty()) {
      const auto [predicted, truth] = describe(mistake, diagnosis);
      const std::string tag =
          fmt::format("{} misclassified at epoch {}/{:02} predicted {}, true {}",
                      EventFile::kEvaluation, diagnosis.epoch, ++number, predicted, truth);
      events_.write_image(diagnosis.step, as_utf8(tag), mistake.png);
    }
  }
}

void Recorder::flush() {
  csv_.flush();
  events_.flush();
}

void Recorder::end(const std::string& outcome, const std::string& message, double seconds) {
  observer_.end_progress();
  if (const Bottleneck found = find_bottleneck(totals_, job_.hosts);
      !found.sentence.empty() && outcome != "failed") {
    observer_.info(found.sentence);
  }
  job_.outcome = outcome;
  job_.message = message;
  job_.seconds = seconds;
  try {
    confirm_();
    flush();
    record_job(run_, job_, confirm_);
  } catch (const Error& error) {
    observer_.warning(fmt::format("the job's end was not recorded: {}", error.what()));
  }
}

}  // namespace convoy
