// Shows how far a long job has come: a bar on a terminal, and a line now and then in a log.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/stopwatch.h"

namespace convoy {

// These are about standard error.
bool is_terminal();
// Draws over the current line, with a bar if there is room for one.
void draw_bar(std::string_view text, std::int64_t done, std::int64_t total);
void erase_line();

class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  // `total` is 0 if it is not known.
  void show(const char* phase, std::int64_t done, std::int64_t total);
  void erase();

 private:
  bool terminal_ = is_terminal();
  bool drawn_ = false;
  Stopwatch since_shown_;
};

}  // namespace convoy
