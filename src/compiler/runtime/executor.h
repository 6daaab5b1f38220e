// The one executor: prepares a program on a back end, places and verifies it, and replays it.
#pragma once

#include <optional>
#include <vector>

#include "compiler/runtime/backend.h"

namespace convoy {

class Executor {
 public:
  Executor(Backend& backend, Program program);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const Program& program() const { return program_; }
  const Kernel& kernel(std::size_t instruction) const { return kernels_[instruction]; }

  // Gives the program its memory. Programs that never run together may share an arena.
  void bind(std::byte* state, std::byte* arena);
  // From here on, run() accounts for its time on this clock in device memory.
  void keep_time(StepClock* clock) { clock_ = clock; }
  // From here on, run() replays a recording, if the back end can make one in which `find_fault`
  // finds none. The program must have run once. All ranks call it together.
  void capture(const std::string& subject, const decltype(ReplayProof::find_fault)& find_fault);
  bool is_captured() const { return static_cast<bool>(replay_); }

  // Queues the program. It is done when the compute lane is.
  void run();
  // Queues one instruction, for profiling.
  void launch(std::size_t index);
  // Queues them all, one by one.
  void launch_all();

 private:
  void stamp(Spent spent);

  Backend& backend_;
  Program program_;
  std::vector<Kernel> kernels_;
  std::vector<std::optional<Event>> finished_;  // for the instructions that others await
  std::vector<std::byte*> addresses_;
  StepClock* clock_ = nullptr;
  Work replay_;
};

}  // namespace convoy
