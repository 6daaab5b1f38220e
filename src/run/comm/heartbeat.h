// What one rank's watchdog tells another's, several times a second.
#pragma once

#include <cstdint>

#include "base/activity.h"
#include "base/storage.h"

namespace convoy {

// Sent as it lies in memory: all ranks run the same program.
struct Heartbeat {
  std::int64_t step = 0;
  std::uint64_t progress = 0;
  std::int32_t rank = 0;
  Phase phase = Phase::starting;
  bool waiting = false;
  bool cut_off = false;
  bool stopping = false;
  bool last = false;              // the rank is done, and sends no more
  std::uint8_t abort_status = 0;  // if set, all ranks are to exit with it

  static Heartbeat of(int rank, const Activity& activity) {
    return {activity.step,
            activity.progress + counted_progress(),
            rank,
            activity.phase,
            activity.waiting,
            activity.cut_off,
            activity.stopping};
  }
};

}  // namespace convoy
