// Messages and progress on standard error: a bar on a terminal, plain lines in a log, and events
// for a program. A stream that fails or stalls loses its text, and holds nothing up.
#pragma once

#include <atomic>

#include "base/async_writer.h"
#include "run/api/api.h"

namespace convoy {

class Console final : public Observer {
 public:
  // With `events`, each line is a JSON object, as docs/formats.md describes. A run whose reader has
  // gone then stops, with a checkpoint.
  explicit Console(bool events = false);

  void info(std::string_view text) override;
  void warning(std::string_view text) override;
  // Why the command ends. It waits a little for the log to take it.
  void last_words(int status, std::string_view text);
  void flush();
  void progress(std::string_view phase, std::int64_t done, std::int64_t total) override;
  void end_progress() override;
  // Ends the process.
  void fatal(int status, std::string_view message, const std::function<void()>& end_job) override;

  // A log gets a line for the first step, the last, and every `log_every`.
  void on_start(const JobRecord& job, std::int64_t log_every) override;
  // Allocates nothing.
  void on_step(const StepRecord& record) override;
  void on_eval(const EvalRecord& record) override;
  void on_record(std::string_view json) override;

 private:
  // The steps since the last line or redraw.
  struct Recent {
    double steps = 0;
    double seconds = 0;
    double images = 0;
    double loss = 0;
  };

  void say(const char* event, std::string_view prefix, std::string_view text);
  void print(const StepRecord& record);
  // On a terminal, over the current line, and with a bar if there is room for one.
  void draw(std::string_view text, std::int64_t done, std::int64_t total);
  void erase_bar();

  AsyncWriter writer_;
  std::atomic<bool> stalled_ = false;
  bool events_;
  bool terminal_;  // or else a program, which may draw a bar as often
  std::atomic<bool> bar_drawn_ = false;
  std::optional<Stopwatch> since_progress_;
  std::int64_t steps_ = 0;
  std::int64_t epochs_ = 0;
  std::int64_t log_every_ = 1;
  Recent recent_;
  std::int64_t steps_shown_ = 0;
  SizeSchedule sizes_;
  ImageSize size_;  // of the last step
  std::int64_t steps_at_size_ = 0;
  double seconds_per_step_ = 0;  // at that size, and smoothed, for the time left
};

}  // namespace convoy
