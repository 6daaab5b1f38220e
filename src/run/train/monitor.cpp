#include "run/train/monitor.h"

#include <algorithm>
#include <cmath>

namespace convoy {

Monitor::Monitor(World& world, const std::string& gpu) : world_(world), system_(gpu) {}

Monitor::~Monitor() { world_.activity().log = -1; }

void Monitor::open_log(const Path& run, const std::string& heading) {
  if (world_.size() > kMostListedRanks && !world_.is_root()) {
    return;
  }
  std::error_code error;
  std::filesystem::create_directory(run / "ranks", error);
  try {
    world_.activity().log =
        log_.emplace(File::append(run / fmt::format("ranks/rank-{}.log", world_.rank())))
            .descriptor();
  } catch (const Error&) {
    return;  // only rank 0 has to see the run's folder
  }
  world_.activity().note(heading + "\n");
}

void Monitor::resume() {
  RankMetrics discarded;
  system_.read(discarded);
}

const RankFigures* Monitor::finish_step(const StepRecord& record, const StepClock& clock,
                                        bool last) {
  own_.seconds += record.seconds;
  if (++steps_ < interval_ && !last) {
    return nullptr;
  }
  gather(record, clock);
  // Often at first, and then seldom enough to keep the files of a long run small.
  double elapsed = own_.seconds;
  world_.broadcast(std::as_writable_bytes(std::span(&elapsed, 1)));
  seconds_ += elapsed;
  interval_ = std::llround(
      std::ceil(std::clamp(seconds_ / 20, 2.0, 60.0) * static_cast<double>(steps_) / elapsed));
  steps_ = 0;
  own_ = {};
  return &all_;
}

void Monitor::gather(const StepRecord& record, const StepClock& clock) {
  own_.compute = 1e-9 * static_cast<double>(clock.compute - gathered_clock_.compute);
  own_.comm_wait = 1e-9 * static_cast<double>(clock.waiting - gathered_clock_.waiting);
  gathered_clock_ = clock;
  own_.seconds = std::max(own_.seconds, own_.compute + own_.comm_wait);
  // A GPU works through its queue while the host waits for data, and that part costs nothing.
  own_.data_wait = std::min(own_.data_wait, own_.seconds - (own_.compute + own_.comm_wait));
  system_.read(own_);
  fmt::memory_buffer line;
  fmt::format_to(fmt::appender(line),
                 "step {}: of {:.3f} s, {:.3f} compute, {:.3f} waiting for data, {:.3f} for other "
                 "ranks; CPU {:.0f}%, {:.0f} MiB\n",
                 record.step, own_.seconds, own_.compute, own_.data_wait, own_.comm_wait,
                 own_.cpu_usage, own_.mem_usage);
  world_.activity().note({line.data(), line.size()});
  all_ = {world_.rank(), world_.size(), own_};
  world_.merge_at_root(all_);
}

}  // namespace convoy
