#include "compiler/runtime/executor.h"

#include "compiler/plan/arena.h"
#include "compiler/plan/printer.h"
#include "compiler/plan/verify.h"

namespace convoy {

Executor::Executor(Backend& backend, Program program)
    : backend_(backend), program_(std::move(program)), finished_(program_.instructions.size()) {
  for (Instruction& instruction : program_.instructions) {
    const Kernel& kernel = kernels_.emplace_back(backend.prepare(instruction.op));
    backend.tick();
    if (kernel.scratch_bytes > 0) {
      instruction.scratch = program_.add_buffer(kernel.scratch_bytes);
    }
    if (instruction.after) {
      finished_.at(*instruction.after) = backend.create_event();
    }
  }
  place_buffers(program_);
  verify(program_);
}

void Executor::bind(std::byte* state, std::byte* arena) {
  addresses_.clear();
  for (const Buffer& buffer : program_.buffers) {
    addresses_.push_back(arena + buffer.offset);
  }
  addresses_[kStateBuffer] = state;
}

void Executor::capture(const std::string& subject,
                       const decltype(ReplayProof::find_fault)& find_fault) {
  std::string text = print_program(program_);
  for (const Kernel& kernel : kernels_) {
    text += kernel.implementation + "\n";
  }
  replay_ = backend_.capture([this] { launch_all(); }, {subject, text, find_fault});
}

void Executor::run() { replay_ ? replay_() : launch_all(); }

void Executor::launch(std::size_t index) {
  const Instruction& instruction = program_.instructions[index];
  if (instruction.after) {
    const bool stalls = instruction.lane == Lane::compute;
    if (stalls) {
      stamp(Spent::compute);
    }
    backend_.await(finished_[*instruction.after].value_or(Event{}), instruction.lane);
    if (stalls) {
      stamp(Spent::waiting);
    }
  }
  std::byte* scratch = instruction.scratch < 0 ? nullptr : addresses_[instruction.scratch];
  kernels_[index].run({addresses_, scratch, instruction.lane});
  backend_.tick();
  if (const auto& event = finished_[index]) {
    backend_.signal(*event, instruction.lane);
  }
}

void Executor::stamp(Spent spent) {
  if (clock_ != nullptr) {
    backend_.stamp(clock_, spent);
  }
}

void Executor::launch_all() {
  stamp(Spent::idle);
  const std::vector<Instruction>& all = program_.instructions;
  for (std::size_t i = 0; i < all.size();) {
    const std::string_view phase = all[i].phase;
    const ScopedRange range(backend_, all[i].phase);
    for (; i < all.size() && all[i].phase == phase; ++i) {
      launch(i);
    }
  }
  stamp(Spent::compute);
}

}  // namespace convoy
