#include "report/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

namespace convoy {
namespace {

constexpr double kRedrawSeconds = 0.2;
constexpr double kSmoothingSeconds = 10;

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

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
  const auto left =
      std::llround(static_cast<double>(length_.steps - record.step) * seconds_per_step_);
  fmt::memory_buffer line;
  const auto out = fmt::appender(line);
  fmt::format_to(out, "epoch {}/{}  step {}/{}  loss {:.4f}  ", record.epoch, length_.epochs,
                 record.step, length_.steps, recent_.loss / recent_.steps);
  if (!terminal_) {
    fmt::format_to(out, "lr {:.3g}  ", record.lr);
  }
  fmt::format_to(out, "{:.0f} img/s  {}:{:02}:{:02} left", recent_.images / recent_.seconds,
                 left / 3600, left / 60 % 60, left % 60);
  const std::string_view text(line.data(), line.size());
  if (!terminal_) {
    fmt::print(stderr, "{}\n", text);
    return;
  }
  // A line that wraps could not be redrawn.
  const int columns = terminal_columns() - 1;
  const int width = std::min(columns - static_cast<int>(text.size()) - 3, 40);
  if (width >= 5) {
    const std::int64_t done = width * record.step / length_.steps;
    fmt::print(stderr, "\r[{:#<{}}{:.<{}}] {}\033[K", "", done, "", width - done, text);
  } else {
    fmt::print(stderr, "\r{}\033[K", text.substr(0, columns));
  }
  bar_drawn_ = true;
}

void Console::show(const EvalRecord& record) {
  erase_bar();
  fmt::print(stderr, "epoch {}/{}  val {}\n", record.epoch, length_.epochs, describe(record));
}

void Console::erase_bar() {
  if (bar_drawn_) {
    std::fputs("\r\033[K", stderr);
    bar_drawn_ = false;
  }
}

}  // namespace convoy
