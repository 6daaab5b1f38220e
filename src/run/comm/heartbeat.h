// What one rank's watchdog tells another's, several times a second.
#pragma once

#include <cstdint>

#include "base/activity.h"
#include "base/node_map.h"
#include "base/storage.h"

namespace convoy {

struct Whereabouts {
  std::int64_t step = 0;
  std::int32_t rank = 0;
  Phase phase = Phase::starting;
  bool waiting = false;
};

// It speaks for its sender and for all ranks that report to that one. It is sent as it lies in
// memory: all ranks run the same program.
struct Heartbeat {
  Whereabouts sender;
  std::uint64_t progress = 0;
  bool cut_off = false;
  bool stopping = false;
  bool last = false;              // the sender is done, and sends no more
  std::uint8_t abort_status = 0;  // if set, all ranks are to exit with it
  bool storing = sender.phase == Phase::saving || sender.phase == Phase::restoring;
  bool tied = true;  // none is more suspect than another
  Whereabouts suspect = sender;
  Whereabouts quietest = sender;
  double silence = 0;  // of that one, in seconds

  static Heartbeat of(int rank, const Activity& activity) {
    return {{activity.step, rank, activity.phase, activity.waiting},
            activity.progress + counted_progress(),
            activity.cut_off,
            activity.stopping};
  }
};

// The ranks that this one exchanges heartbeats with: its subordinates, and then its superior.
inline std::vector<int> contacts_of(int rank, const NodeMap& nodes) {
  std::vector<int> ranks = nodes.subordinates_of(rank);
  if (rank != 0) {
    ranks.push_back(nodes.superior_of(rank));
  }
  return ranks;
}

}  // namespace convoy
