#include "run/train/async_checkpointer.h"

#include <array>

#include "base/side_by_side.h"
#include "base/stopwatch.h"
#include "compiler/runtime/host_state.h"

namespace convoy {

AsyncCheckpointer::AsyncCheckpointer(RunFolder& folder, Engine& engine, Activity& activity,
                                     Metadata description, const CheckpointSchedule& schedule)
    : folder_(folder),
      engine_(engine),
      activity_(activity),
      description_(std::move(description)),
      schedule_(schedule),
      snapshot_(engine.state().allocate_host_copy()) {}

std::int64_t AsyncCheckpointer::next_due(std::int64_t submitted) {
  if (!busy()) {
    const bool poll = since_request_poll_.seconds() >= 1;  // spares a shared file system
    if (poll) {
      since_request_poll_.lap();
    }
    if ((poll && folder_.take_save_request()) || schedule_.is_overdue()) {
      schedule_.bring_forward(submitted);
    }
  }
  return schedule_.next();
}

void AsyncCheckpointer::start(RunRecord record, bool last) {
  wait();
  engine_.state().copy_to_host(snapshot_.get());
  record.kept = schedule_.keeps(record.progress.step);
  schedule_.saved(record.progress.step);
  takes_more_ = true;
  since_start_.lap();
  writing_ =
      std::async(std::launch::async, &AsyncCheckpointer::write_all, this, std::move(record), last);
}

void AsyncCheckpointer::offer(RunRecord record) {
  // A write that is younger than this is waited for, so a small model has every epoch's checkpoint.
  constexpr double kBriefWrite = 0.25;
  const std::int64_t step = record.progress.step;
  if (busy()) {
    writing_.wait_for(std::chrono::duration<double>(kBriefWrite - since_start_.seconds()));
  }
  if (const std::scoped_lock lock(mutex_); takes_more_ && !schedule_.asks_for(step)) {
    if (record.progress.best_step == step) {
      if (!std::exchange(spare_, true)) {
        queue_ = engine_.state().allocate_host_copy();
      }
      engine_.state().copy_to_host(queue_.get());
      record.kept = false;
      queued_ = std::move(record);
      schedule_.saved(step);
    }
    return;
  }
  start(std::move(record), false);
}

bool AsyncCheckpointer::busy() {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    writing_.get();
  }
  return writing_.valid();
}

void AsyncCheckpointer::wait() {
  if (writing_.valid()) {
    const Phase before = activity_.phase;
    activity_.enter(Phase::saving);
    writing_.get();
    activity_.enter(before);
  }
}

void AsyncCheckpointer::write_all(RunRecord record, bool last) {
  for (std::optional<RunRecord> next = std::move(record); next;) {
    write(std::move(*next), last);
    const std::scoped_lock lock(mutex_);
    next = std::exchange(queued_, std::nullopt);
    takes_more_ = next.has_value();
    if (next) {
      std::swap(snapshot_, queue_);
    }
  }
}

void AsyncCheckpointer::write(RunRecord record, bool last) {
  const Stopwatch watch;
  const HostState host(engine_.layout(), snapshot_.get());
  record.loss_scale = host.step().loss_scale;
  record.clean_steps = host.step().clean_steps;
  record.updates = host.step().updates;
  Checkpoint checkpoint{std::move(record), description_};
  checkpoint.description["step"] = std::to_string(checkpoint.record.progress.step);
  const std::array parts = {std::pair{&checkpoint.weights, &HostState::weights},
                            std::pair{&checkpoint.moments, &HostState::moments},
                            std::pair{&checkpoint.averages, &HostState::averages}};
  // Any other save leaves the cores to the steps that go on beside it.
  side_by_side(parts.size(), last ? parts.size() : 1,
               [&](std::size_t i) { *parts[i].first = (host.*parts[i].second)(); });
  folder_.save(checkpoint, last, schedule_.keep_last());
  seconds_ = watch.seconds();
}

}  // namespace convoy
