// Runs of elements of any floating type, as floats. Highway includes this file once for each
// instruction set, hence the guard that toggles. The compiler vectorises these loops.
#if defined(CONVOY_KERNELS_CPU_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CPU_FLOATS_INL_H
#undef CONVOY_KERNELS_CPU_FLOATS_INL_H
#else
#define CONVOY_KERNELS_CPU_FLOATS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "base/dtype.h"
#include "kernels/common/half.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// So many floats of each operand stay in the first cache while they are worked on.
inline constexpr int kTileFloats = 512;

inline void read_floats(DType type, const void* data, std::int64_t at, std::int64_t count,
                        float* to) {
  if (type == DType::f32) {
    std::copy_n(static_cast<const float*>(data) + at, count, to);
    return;
  }
  const std::uint16_t* from = static_cast<const std::uint16_t*>(data) + at;
  for (std::int64_t i = 0; type == DType::bf16 && i < count; ++i) {
    to[i] = bf16_to_float(from[i]);
  }
  for (std::int64_t i = 0; type == DType::f16 && i < count; ++i) {
    to[i] = f16_to_float(from[i]);
  }
}

inline void write_floats(const float* from, std::int64_t count, DType type, void* data,
                         std::int64_t at) {
  if (type == DType::f32) {
    std::copy_n(from, count, static_cast<float*>(data) + at);
    return;
  }
  std::uint16_t* to = static_cast<std::uint16_t*>(data) + at;
  for (std::int64_t i = 0; type == DType::bf16 && i < count; ++i) {
    to[i] = float_to_bf16(from[i]);
  }
  for (std::int64_t i = 0; type == DType::f16 && i < count; ++i) {
    to[i] = float_to_f16(from[i]);
  }
}

// The floats where they lie, or else a copy of them in `spare`.
inline const float* as_floats(DType type, const void* data, std::int64_t at, int count,
                              float* spare) {
  if (type == DType::f32) {
    return static_cast<const float*>(data) + at;
  }
  read_floats(type, data, at, count, spare);
  return spare;
}

inline void add_floats(float* HWY_RESTRICT sums, const float* HWY_RESTRICT terms, float weight,
                       int count) {
  for (int i = 0; i < count; ++i) {
    sums[i] += weight * terms[i];
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
