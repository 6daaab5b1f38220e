#include "train/saver.h"

#include "base/stopwatch.h"
#include "runtime/state_image.h"

namespace convoy {

Saver::Saver(RunFolder& folder, Engine& engine, Activity& activity, Metadata description,
             int keep_last)
    : folder_(folder),
      engine_(engine),
      activity_(activity),
      description_(std::move(description)),
      keep_last_(keep_last),
      snapshot_(engine.state().allocate_image()) {}

void Saver::start(RunRecord record, bool last) {
  wait();
  engine_.state().read_image(snapshot_.get());
  writing_ = std::async(std::launch::async, &Saver::write, this, std::move(record), last);
}

bool Saver::busy() {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    writing_.get();
  }
  return writing_.valid();
}

void Saver::wait() {
  if (writing_.valid()) {
    const Phase before = activity_.phase;
    activity_.enter(Phase::saving);
    writing_.get();
    activity_.enter(before);
  }
}

void Saver::write(RunRecord record, bool last) {
  const Stopwatch watch;
  const StateImage image(engine_.layout(), snapshot_.get());
  record.loss_scale = image.step().loss_scale;
  record.clean_steps = image.step().clean_steps;
  record.updates = image.step().updates;
  Metadata description = description_;
  description["step"] = std::to_string(record.progress.step);
  folder_.save({std::move(record), std::move(description), image.weights(), image.moments(),
                image.averages()},
               last, keep_last_, [&] { activity_.tick(); });
  seconds_ = watch.seconds();
}

}  // namespace convoy
