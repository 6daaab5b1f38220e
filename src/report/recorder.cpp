#include "report/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/messages.h"
#include "base/shape.h"
#include "base/text.h"
#include "report/diagnosis_file.h"

namespace convoy {

Recorder::Recorder(const Path& run, MetricsLog& log, JobRecord job, bool evaluated,
                   std::int64_t log_every)
    : run_(run),
      log_(log),
      job_(std::move(job)),
      from_{job_.step, evaluated, job_.steps_per_epoch, job_.global_batch},
      csv_(run / "metrics.csv", from_),
      events_(run / "tensorboard", from_),
      console_({job_.steps, ceil_div(job_.steps, job_.steps_per_epoch)}, log_every),
      totals_(job_.hosts.size()),
      recent_(job_.hosts.size()) {
  record_job(run_, job_);
}

void Recorder::record(const StepRecord& record, std::span<const RankFigures> ranks) {
  log_.write(record);
  csv_.write(record, ranks);
  events_.write_scalar(record.step, "train/loss", record.loss);
  events_.write_scalar(record.step, "train/lr", record.lr);
  events_.write_scalar(record.step, "train/images_per_s", record.images_per_s);
  console_.show(record);
  if (!ranks.empty()) {
    record_ranks(record, ranks);
  }
}

void Recorder::record_ranks(const StepRecord& record, std::span<const RankFigures> ranks) {
  constexpr double kJudgedSeconds = 30;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    const RankFigures& own = ranks[rank];
    log_.write(record, rank, own);
    accumulate(totals_[rank], own);
    accumulate(recent_[rank], own);
    for (const auto& [name, field, is_time] : std::span(kFigures).subspan(1)) {
      if (std::isfinite(own.*field)) {
        fmt::memory_buffer tag;
        fmt::format_to(fmt::appender(tag), "{}{}/rank {}", name, is_time ? "_percent" : "", rank);
        events_.write_scalar(record.step, {tag.data(), tag.size()},
                             own.*field * (is_time ? 100 / own.seconds : 1));
      }
    }
  }
  flush();
  if (recent_.front().seconds >= kJudgedSeconds) {
    if (const Bottleneck found = find_bottleneck(recent_, job_.hosts);
        found.kind != std::exchange(announced_, found.kind)) {
      console_.erase_bar();
      fmt::print(stderr, "{}\n", found.sentence);
    }
    std::ranges::fill(recent_, RankFigures{});
  }
}

void Recorder::record(const EvalRecord& record) {
  log_.write(record);
  csv_.write(record);
  for (const auto& [name, value] :
       {std::pair{"loss", record.loss()}, {"top1", record.top1()}, {"top5", record.top5()}}) {
    events_.write_scalar(record.step, fmt::format("{}/{}", EventFile::kEvaluation, name), value);
  }
  console_.show(record);
}

void Recorder::record(const Diagnosis& diagnosis, bool keep) {
  write_diagnosis(run_, diagnosis);
  int number = 0;
  for (const Mistake& mistake : diagnosis.mistakes) {
    if (keep && !mistake.png.empty()) {
      const std::string tag =
          fmt::format("{} misclassified at epoch {}/{:02} predicted {}, true {}",
                      EventFile::kEvaluation, diagnosis.epoch, ++number,
                      diagnosis.classes[mistake.predicted], diagnosis.classes[mistake.label]);
      events_.write_image(diagnosis.step, as_utf8(tag), mistake.png);
    }
  }
}

void Recorder::flush() {
  csv_.flush();
  events_.flush();
}

void Recorder::end(const std::string& outcome, const std::string& message) {
  console_.erase_bar();
  if (const Bottleneck found = find_bottleneck(totals_, job_.hosts);
      !found.sentence.empty() && outcome != "failed") {
    fmt::print(stderr, "{}\n", found.sentence);
  }
  job_.outcome = outcome;
  job_.message = message;
  try {
    flush();
    record_job(run_, job_);
  } catch (const Error& error) {
    warn(fmt::format("the job's end was not recorded: {}", error.what()));
  }
}

}  // namespace convoy
