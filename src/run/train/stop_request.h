// Whether the job has been asked to stop, by a signal or a call on any rank, or by its time limit.
#pragma once

#include <optional>
#include <string>

#include "base/world.h"
#include "run/train/train_config.h"

namespace convoy {

class StopRequest {
 public:
  StopRequest(const RankConfig& rank, World& world);

  // As far as this rank knows; once true it stays so. `seconds_needed` is what stopping would take.
  bool is_known(double seconds_needed);
  // The reason, if any rank knows of one. All ranks call it together.
  std::optional<std::string> agree(double seconds_needed);

 private:
  World& world_;
  Stopwatch clock_;
  double deadline_;
  bool out_of_time_ = false;
};

}  // namespace convoy
