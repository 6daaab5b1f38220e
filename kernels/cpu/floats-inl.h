// Runs of elements of any floating type, as floats. Highway includes this file once for each
// instruction set, hence the guard that toggles.
#if defined(CONVOY_KERNELS_CPU_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CPU_FLOATS_INL_H
#undef CONVOY_KERNELS_CPU_FLOATS_INL_H
#else
#define CONVOY_KERNELS_CPU_FLOATS_INL_H
#endif

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// So many floats of each operand stay in the first cache while they are worked on.
inline constexpr int kTileFloats = 512;

inline void read_floats(DType type, const void* data, std::int64_t at, std::int64_t count,
                        float* to) {
  std::int64_t i = 0;
  with_element_type(type, [&]<class T>(T) HWY_ATTR {
    for (; i + kLanes <= count; i += kLanes) {
      store(load(static_cast<const T*>(data) + at + i), to + i);
    }
  });
  for (; i < count; ++i) {
    to[i] = read_float(type, data, at + i);
  }
}

inline void write_floats(const float* from, std::int64_t count, DType type, void* data,
                         std::int64_t at) {
  std::int64_t i = 0;
  with_element_type(type, [&]<class T>(T) HWY_ATTR {
    for (; i + kLanes <= count; i += kLanes) {
      store(load(from + i), static_cast<T*>(data) + at + i);
    }
  });
  for (; i < count; ++i) {
    write_float(from[i], type, data, at + i);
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
