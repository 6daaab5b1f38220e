// Writes to a stream that may be full, closed or stalled, without ever waiting for it unasked.
#pragma once

#include <memory>
#include <string_view>

namespace convoy {

// Any thread may use it. Its own thread starts with the first text, so fork before that.
class AsyncWriter {
 public:
  explicit AsyncWriter(int descriptor);
  AsyncWriter(const AsyncWriter&) = delete;
  AsyncWriter& operator=(const AsyncWriter&) = delete;
  ~AsyncWriter();

  // Returns whether all earlier text had gone. Beyond 1 MiB of backlog, text is dropped. Only the
  // first call allocates.
  bool post(std::string_view text);
  // Waits up to that long for all text to go. Returns 0, or the errno of the last write that
  // failed, or ETIMEDOUT.
  int drain(double seconds);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;  // a thread that is stuck keeps it
};

}  // namespace convoy
