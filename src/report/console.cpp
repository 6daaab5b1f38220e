#include "report/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/text.h"
#include "report/progress_line.h"

namespace convoy {
namespace {

constexpr double kRedrawSeconds = 0.2;
constexpr double kSmoothingSeconds = 10;

}  // namespace

std::string describe(const EvalRecord& record) {
  return fmt::format("top-1 {:.2f}% ({:.0f} of {:.0f}), top-5 {:.2f}%, loss {:.4f}", record.top1(),
                     record.totals.top1, record.totals.samples, record.top5(), record.loss());
}

Console::Console(RunLength length, std::int64_t log_every)
    : length_(length), log_every_(log_every), terminal_(is_terminal()) {}

void Console::show(const StepRecord& record) {
  recent_.steps += 1;
  recent_.seconds += record.seconds;
  recent_.images += record.images_per_s * record.seconds;
  recent_.loss += record.loss;
  // A plain mean at first, then one that forgets.
  const double weight = std::max(1 / static_cast<double>(++steps_shown_),
                                 1 - std::exp(-record.seconds / kSmoothingSeconds));
  seconds_per_step_ += weight * (record.seconds - seconds_per_step_);

  const bool due =
      terminal_ ? recent_.seconds >= kRedrawSeconds || !bar_drawn_ : record.step % log_every_ == 0;
  if (due || steps_shown_ == 1 || record.step == length_.steps) {
    print(record);
    recent_ = {};
  }
}

void Console::print(const StepRecord& record) {
  const double left = static_cast<double>(length_.steps - record.step) * seconds_per_step_;
  fmt::memory_buffer line;
  const auto out = fmt::appender(line);
  fmt::format_to(out, "epoch {}/{}  step {}/{}  loss {:.4f}  ", record.epoch, length_.epochs,
                 record.step, length_.steps, recent_.loss / recent_.steps);
  if (!terminal_) {
    fmt::format_to(out, "lr {:.3g}  ", record.lr);
  }
  fmt::format_to(out, "{:.0f} img/s  {} left", recent_.images / recent_.seconds, clock_time(left));
  const std::string_view text(line.data(), line.size());
  if (!terminal_) {
    fmt::print(stderr, "{}\n", text);
    return;
  }
  draw_bar(text, record.step, length_.steps);
  bar_drawn_ = true;
}

void Console::show(const EvalRecord& record) {
  erase_bar();
  fmt::print(stderr, "epoch {}/{}  val {}\n", record.epoch, length_.epochs, describe(record));
}

void Console::erase_bar() {
  if (bar_drawn_) {
    erase_line();
    bar_drawn_ = false;
  }
}

}  // namespace convoy
