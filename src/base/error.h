// The exceptions that end a command, and the exit statuses they stand for.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "base/blames_node.h"

namespace convoy {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitStopped = 75;  // on request, with all that was trained saved

// A failure. Its message says what is wrong, where, and what to do.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A failure that trying again cannot mend: the user has to change arguments, files or the launch
// line.
class InputError : public Error {
 public:
  using Error::Error;
};

// A failure of this node's device, or of its way to storage. Another node may do.
class NodeFault : public Error, public BlamesNode {
 public:
  using Error::Error;
};

// A failure that is nobody's bad input, and that another attempt of the job would not mend either.
class FinalError : public Error {
 public:
  using Error::Error;
};

// A request to stop that came before training had begun, when there is nothing to save.
class StoppedEarly : public Error {
 public:
  StoppedEarly()
      : Error("stopped on request before training had begun; the same command starts again") {}
};

// A file whose contents are not what was written. The message is the reason alone.
class Damage : public InputError {
 public:
  using InputError::InputError;
};

// A failure that every rank knows of and throws at the same point. Rank 0 alone reports it.
class SharedError : public Error {
 public:
  SharedError(int status, const std::string& message) : Error("{}", message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

inline int exit_status(const std::exception& error) {
  if (const auto* shared = dynamic_cast<const SharedError*>(&error)) {
    return shared->status();
  }
  if (dynamic_cast<const StoppedEarly*>(&error) != nullptr) {
    return kExitStopped;
  }
  return dynamic_cast<const InputError*>(&error) != nullptr ? kExitBadInput : kExitFailed;
}

}  // namespace convoy
