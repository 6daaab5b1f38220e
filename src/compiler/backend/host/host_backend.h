// What the back ends that compute in host memory share: all but the arithmetic.
#pragma once

#include <vector>

#include "compiler/backend/host/sum_lane.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// Compute and transfers run at once, on the calling thread. Only all-reduces are queued.
class HostBackend : public Backend {
 public:
  explicit HostBackend(World& world) : activity_(world.activity()), sums_(world) {}

  Kernel prepare(const Op& op) final;
  Allocation allocate(std::size_t bytes, Place place) final;
  std::size_t free_bytes() const final;
  void copy(void* to, const void* from, std::size_t bytes, Direction direction, Lane lane) final;
  void clear(void* device, std::size_t bytes, Lane lane) final;
  Event create_event() final;
  void signal(Event event, Lane lane) final;
  void await(Event event, Lane lane) final;
  void wait(Event event) final;
  void stamp(StepClock* clock, Spent spent) final;
  void tick() final { activity_.tick(); }

 private:
  // Any operation but AllReduce.
  virtual Kernel prepare_compute(const Op& op) = 0;

  Activity& activity_;
  SumLane sums_;
  std::vector<std::uint64_t> tickets_;  // by event: how many sums precede its mark
};

}  // namespace convoy
