// Keeps a device busy: queues steps ahead, and reads their results late.
#pragma once

#include <cstdint>

namespace convoy {

// Calls submit(i) and later retire(i) for each step in order, with at most `in_flight` steps
// submitted and not yet retired.
template <class Submit, class Retire>
class Pipeline {
 public:
  Pipeline(int in_flight, Submit submit, Retire retire)
      : in_flight_(in_flight), submit_(submit), retire_(retire) {}

  std::int64_t submitted() const { return submitted_; }
  std::int64_t retired() const { return retired_; }

  // Submits what it may of the first `steps` steps, and retires one.
  void advance(std::int64_t steps) {
    while (submitted_ < steps && submitted_ < retired_ + in_flight_) {
      submit_(submitted_++);
    }
    retire_(retired_++);
  }

  void run_to(std::int64_t steps) {
    while (retired_ < steps) {
      advance(steps);
    }
  }

 private:
  int in_flight_;
  Submit submit_;
  Retire retire_;
  std::int64_t submitted_ = 0;
  std::int64_t retired_ = 0;
};

}  // namespace convoy
