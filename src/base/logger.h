// Where library code sends what it has to say. It neither prints nor ends the process itself.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace convoy {

// As it stands, it ignores everything. The watchdog calls warning() and fatal() from its own
// thread.
class Logger {
 public:
  Logger() = default;
  Logger(const Logger&) = delete;
  Logger& operator=(const Logger&) = delete;
  virtual ~Logger() = default;

  // One or more lines for people, without a last line end.
  virtual void info(std::string_view /*text*/) {}
  virtual void warning(std::string_view /*text*/) {}

  // How far a long piece of work has come. `total` is 0 if it is not known.
  virtual void progress(std::string_view /*phase*/, std::int64_t /*done*/, std::int64_t /*total*/) {
  }
  virtual void end_progress() {}

  // This rank cannot go on, and unwinding may wait for ever on other ranks or a GPU. A program
  // should show the message if there is one, call `end_job`, and exit with the status. If this
  // returns instead, a call that has failed throws, and one that hangs stays where it is.
  virtual void fatal(int /*status*/, std::string_view /*message*/,
                     const std::function<void()>& /*end_job*/) {}
};

inline Logger& silent_logger() {
  static Logger logger;
  return logger;
}

// Ends its progress however the work ends.
class ScopedProgress {
 public:
  explicit ScopedProgress(Logger& logger) : logger_(logger) {}
  ScopedProgress(const ScopedProgress&) = delete;
  ScopedProgress& operator=(const ScopedProgress&) = delete;
  ~ScopedProgress() { logger_.end_progress(); }

  void show(std::string_view phase, std::int64_t done, std::int64_t total) const {
    logger_.progress(phase, done, total);
  }

 private:
  Logger& logger_;
};

}  // namespace convoy
