// A typed view of memory. It has an address only while a kernel runs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"
#include "base/shape.h"
#include "kernels/common/host_device.h"

namespace convoy {

// The buffer that outlives programs: weights, optimizer state, the batch. Every other buffer
// belongs to one program, and is placed in the arena.
inline constexpr int kStateBuffer = 0;

struct Tensor {
  std::int64_t buffer = -1;  // negative: an optional operand that is absent
  std::size_t offset = 0;
  DType type = DType::f32;
  Shape shape;
  int padding = 0;       // how many of the last channels are there only to fill a group
  void* data = nullptr;  // filled in for each launch

  constexpr explicit operator bool() const { return buffer >= 0; }
  constexpr int channels() const { return shape.c - padding; }
  constexpr std::int64_t elements() const { return shape.elements(); }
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

// A tensor whose elements kernels read as T. Only the reference, in fp64, has others in it.
template <class T>
struct TensorOf : Tensor {
  TensorOf() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): operations are filled in from plain tensors
  constexpr TensorOf(const Tensor& tensor) : Tensor(tensor) {}

  CONVOY_HOST_DEVICE T* get() const { return static_cast<T*>(data); }
  CONVOY_HOST_DEVICE T* operator->() const { return get(); }
  CONVOY_HOST_DEVICE T& operator*() const { return *get(); }
  CONVOY_HOST_DEVICE T& operator[](std::int64_t index) const { return get()[index]; }
};

using Vector = TensorOf<float>;  // values by channel, or a part of a flat buffer
using Bits = TensorOf<std::uint8_t>;

// An activation seen as a matrix with a row for each pixel.
struct Matrix {
  DType type;
  std::int64_t rows;
  int channels;
};

constexpr Matrix matrix_of(const Tensor& tensor) {
  return {tensor.type, tensor.shape.rows(), tensor.shape.c};
}

}  // namespace convoy
