#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "base/json.h"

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

Console::Console(bool events)
    : writer_(STDERR_FILENO), events_(events), terminal_(events || is_terminal()) {}

// A healthy stream has the message before anything that follows it, such as a kill.
void Console::say(const char* event, std::string_view prefix, std::string_view text) {
  erase_bar();
  const std::string line = events_ ? as_json({{"event", event}, {"text", printable_lines(text)}})
                                   : std::string(prefix) + printable_lines(text);
  if (writer_.post(line + "\n") || !stalled_) {
    stalled_ = writer_.drain(0.2) == ETIMEDOUT;
  }
}

void Console::info(std::string_view text) { say("message", "", text); }

void Console::warning(std::string_view text) { say("warning", "convoy: warning: ", text); }

void Console::last_words(int status, std::string_view text) {
  status == kExitStopped ? info(text) : say("error", "convoy: error: ", text);
  flush();
}

void Console::flush() { writer_.drain(3); }

void Console::fatal(int status, std::string_view message, const std::function<void()>& end_job) {
  ::alarm(30);
  message.empty() ? flush() : last_words(status, message);
  end_job();
  std::_Exit(status);
}

void Console::progress(std::string_view phase, std::int64_t done, std::int64_t total) {
  Stopwatch& since = since_progress_ ? *since_progress_ : since_progress_.emplace();
  if (terminal_ ? !bar_drawn_ || since.seconds() >= 0.1 : since.seconds() >= 15) {
    since.lap();
    draw(fmt::format("{} {}{}", phase, done > 0 ? with_commas(done) : "",
                     total > 0 ? " of " + with_commas(total) : ""),
         done, total);
  }
}

void Console::end_progress() {
  since_progress_.reset();
  erase_bar();
}

void Console::on_start(const JobRecord& job, std::int64_t log_every) {
  steps_ = job.steps;
  epochs_ = ceil_div(job.steps, job.steps_per_epoch);
  log_every_ = log_every;
  sizes_ = job.sizes;
}

void Console::on_step(const StepRecord& record) {
  recent_.steps += 1;
  recent_.seconds += record.seconds;
  recent_.images += record.images_per_s * record.seconds;
  recent_.loss += record.loss;
  ++steps_shown_;
  steps_at_size_ = std::exchange(size_, record.size) == record.size ? steps_at_size_ + 1 : 1;
  // A plain mean at first, then one that forgets.
  const double weight = std::max(1 / static_cast<double>(steps_at_size_),
                                 1 - std::exp(-record.seconds / kSmoothingSeconds));
  seconds_per_step_ += weight * (record.seconds - seconds_per_step_);

  const bool due =
      terminal_ ? recent_.seconds >= kRedrawSeconds || !bar_drawn_ : record.step % log_every_ == 0;
  if (due || steps_shown_ == 1 || record.step == steps_) {
    print(record);
    recent_ = {};
  }
}

void Console::print(const StepRecord& record) {
  const double left = sizes_.steps_like(size_, record.step, steps_) * seconds_per_step_;
  fmt::memory_buffer line;
  const auto out = fmt::appender(line);
  fmt::format_to(out, "epoch {}/{}  step {}/{}  loss {:.4f}  ", record.epoch, epochs_, record.step,
                 steps_, recent_.loss / recent_.steps);
  if (size_ != ImageSize()) {
    fmt::format_to(out, "{}x{}  ", size_.height, size_.width);
  }
  if (!terminal_) {
    fmt::format_to(out, "lr {:.3g}  ", record.lr);
  }
  fmt::format_to(out, "{:.0f} img/s  {} left", recent_.images / recent_.seconds, clock_time(left));
  draw({line.data(), line.size()}, record.step, steps_);
}

void Console::on_eval(const EvalRecord& record) {
  info(fmt::format("epoch {}/{}  {} {}", record.epoch, epochs_, record.split(),
                   describe(record.scores)));
}

void Console::on_record(std::string_view json) {
  if (!events_) {
    return;
  }
  if (writer_.drain(0) == EPIPE) {
    ::kill(::getpid(), SIGTERM);
  }
  writer_.post(json);
}

void Console::draw(std::string_view text, std::int64_t done, std::int64_t total) {
  if (events_) {
    writer_.post(
        as_json({{"event", "progress"}, {"text", text}, {"done", done}, {"total", total}}) + "\n");
    bar_drawn_ = true;
    return;
  }
  fmt::memory_buffer line;
  if (!terminal_) {
    fmt::format_to(fmt::appender(line), "{}\n", text);
    writer_.post({line.data(), line.size()});
    return;
  }
  // A line that wraps could not be redrawn.
  const int columns = terminal_columns() - 1;
  const int width = std::min(columns - static_cast<int>(text.size()) - 3, 40);
  if (width >= 5 && total > 0) {
    const std::int64_t full = width * std::min(done, total) / total;
    fmt::format_to(fmt::appender(line), "\r[{:#<{}}{:.<{}}] {}\033[K", "", full, "", width - full,
                   text);
  } else {
    fmt::format_to(fmt::appender(line), "\r{}\033[K", text.substr(0, columns));
  }
  writer_.post({line.data(), line.size()});
  bar_drawn_ = true;
}

void Console::erase_bar() {
  if (bar_drawn_.exchange(false) && !events_) {
    writer_.post("\r\033[K");
  }
}

}  // namespace convoy
