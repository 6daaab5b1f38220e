// Places a program's buffers in one arena, sharing memory between those never alive together.
#pragma once

#include <vector>

#include "compiler/plan/program.h"

namespace convoy {

// The first and last instruction that touch a buffer.
struct Lifetime {
  std::size_t first = SIZE_MAX;
  std::size_t last = 0;

  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

// By buffer. The state's is empty, so it overlaps nothing.
std::vector<Lifetime> lifetimes_of(const Program& program);

// Buffers of different groups are never alive together. Each micro-batch is a group, which keeps
// work that compares all pairs linear in their number.
std::vector<std::vector<std::size_t>> coexisting_buffers(const std::vector<Lifetime>& lifetimes);

// Sets each buffer's offset and the arena's size.
void place_buffers(Program& program);

}  // namespace convoy
