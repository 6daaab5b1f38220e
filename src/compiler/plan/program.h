// A program: a flat list of operations on lanes, and the buffers that they use.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/plan/ops.h"

namespace convoy {

// Work on one lane runs in order; lanes run beside each other. Programs use the first two.
enum class Lane : std::uint8_t { compute, communication, transfer };

struct Instruction {
  Op op;
  std::string label;       // the layer or bucket that it serves
  const char* phase = "";  // of the step, for profilers
  Lane lane = Lane::compute;
  std::optional<std::size_t> after;  // an instruction on the other lane that must finish first
  int scratch = -1;                  // the buffer that the back end asked for, if any
};

struct Buffer {
  std::size_t bytes = 0;
  std::size_t offset = 0;  // in the arena, once placed
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Buffer> buffers{1};  // the first stands for the state, and is not placed
  std::size_t arena_bytes = 0;
  const char* phase = "";  // of the instructions that are being added

  int add_buffer(std::size_t bytes) {
    buffers.push_back({bytes});
    return static_cast<int>(buffers.size()) - 1;
  }
  Tensor add_tensor(DType type, Shape shape) {
    return {add_buffer(shape.elements() * size_of(type)), 0, type, shape};
  }
  // With its channels padded to a multiple.
  Tensor add_padded(DType type, Shape shape, int multiple = kChannelGroup) {
    const int channels = std::exchange(shape.c, round_up(shape.c, multiple));
    Tensor tensor = add_tensor(type, shape);
    tensor.padding = shape.c - channels;
    return tensor;
  }
  void add(const std::string& label, Op op) { instructions.push_back({op, label, phase}); }
};

}  // namespace convoy
