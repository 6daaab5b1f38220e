// A typed view of memory that has no address yet.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"
#include "base/shape.h"

namespace convoy {

// The buffer that outlives programs: weights, optimizer state, the batch. Every other buffer
// belongs to one program, and is placed in the arena.
inline constexpr int kStateBuffer = 0;

struct Tensor {
  int buffer = -1;  // negative: an optional operand that is absent
  std::size_t offset = 0;
  DType type = DType::f32;
  Shape shape;

  explicit operator bool() const { return buffer >= 0; }
  std::int64_t elements() const { return shape.elements(); }
  std::size_t bytes() const { return elements() * size_of(type); }
  std::size_t end() const { return offset + bytes(); }

  // The elements from `first` on, seen in another shape. A part of nothing is nothing.
  Tensor view(std::int64_t first, Shape part) const {
    return *this ? Tensor{buffer, offset + first * size_of(type), type, part} : Tensor{};
  }
  Tensor slice(std::int64_t first, std::int64_t count) const {
    return view(first, {.c = static_cast<int>(count)});
  }
  Tensor samples(int first, int count) const {
    return view(shape.index(first, 0, 0), {count, shape.h, shape.w, shape.c});
  }
  bool overlaps(const Tensor& other) const {
    return *this && buffer == other.buffer && offset < other.end() && other.offset < end();
  }
};

}  // namespace convoy
