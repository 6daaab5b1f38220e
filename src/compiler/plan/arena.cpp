#include "compiler/plan/arena.h"

#include <algorithm>
#include <numeric>

namespace convoy {

std::vector<Lifetime> lifetimes_of(const Program& program) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const auto touch = [&](std::int64_t buffer) {
      if (buffer > kStateBuffer) {
        lifetimes[buffer] = {std::min(lifetimes[buffer].first, i), i};
      }
    };
    touch(program.instructions[i].scratch);
    for (const Use& use : uses_of(program.instructions[i].op)) {
      touch(use.tensor.buffer);
    }
  }
  return lifetimes;
}

std::vector<std::vector<std::size_t>> coexisting_buffers(const std::vector<Lifetime>& lifetimes) {
  std::vector<std::size_t> by_birth(lifetimes.size() - 1);
  std::iota(by_birth.begin(), by_birth.end(), 1);
  std::ranges::stable_sort(by_birth, {}, [&](std::size_t i) { return lifetimes[i].first; });
  std::vector<std::vector<std::size_t>> groups;
  std::size_t last = 0;
  for (const std::size_t index : by_birth) {
    if (groups.empty() || lifetimes[index].first > last) {
      groups.emplace_back();
    }
    groups.back().push_back(index);
    last = std::max(last, lifetimes[index].last);
  }
  return groups;
}

namespace {

// Largest first, each in the lowest gap that is free for its whole life.
void place_group(Program& program, const std::vector<Lifetime>& lifetimes,
                 std::vector<std::size_t> by_size) {
  std::vector<Buffer>& buffers = program.buffers;
  std::ranges::stable_sort(by_size, std::greater{},
                           [&](std::size_t i) { return buffers[i].bytes; });

  const auto offset_of = [&](std::size_t i) { return buffers[i].offset; };
  std::vector<std::size_t> by_offset;
  for (const std::size_t index : by_size) {
    const std::size_t bytes = round_up(buffers[index].bytes, kAlignment);
    std::size_t offset = 0;
    for (const std::size_t other : by_offset) {
      if (offset + bytes <= buffers[other].offset) {
        break;
      }
      if (lifetimes[index].overlaps(lifetimes[other])) {
        offset =
            std::max(offset, round_up(buffers[other].offset + buffers[other].bytes, kAlignment));
      }
    }
    buffers[index].offset = offset;
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, offset_of), index);
    program.arena_bytes = std::max(program.arena_bytes, offset + bytes);
  }
}

}  // namespace

void place_buffers(Program& program) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(program);
  program.arena_bytes = 0;
  for (const std::vector<std::size_t>& group : coexisting_buffers(lifetimes)) {
    place_group(program, lifetimes, group);
  }
}

}  // namespace convoy
