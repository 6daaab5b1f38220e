// Progress on standard error: a bar on a terminal, and plain lines in a log.
#pragma once

#include <cstdint>
#include <string>

#include "report/records.h"

namespace convoy {

class Console {
 public:
  // A log gets a line for the first step, the last, and every `log_every`.
  Console(RunLength length, std::int64_t log_every);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { erase_bar(); }

  // Allocates nothing.
  void show(const StepRecord& record);
  void show(const EvalRecord& record);
  // Makes room for another message. The next step draws the bar again.
  void erase_bar();

 private:
  // The steps since the last line or redraw.
  struct Recent {
    double steps = 0;
    double seconds = 0;
    double images = 0;
    double loss = 0;
  };

  void print(const StepRecord& record);

  RunLength length_;
  std::int64_t log_every_;
  bool terminal_;
  bool bar_drawn_ = false;
  Recent recent_;
  std::int64_t steps_shown_ = 0;
  double seconds_per_step_ = 0;  // smoothed, for the time left
};

// "top-1 87.12% (8712 of 10000), top-5 99.80%, loss 0.3571"
std::string describe(const EvalRecord& record);

}  // namespace convoy
