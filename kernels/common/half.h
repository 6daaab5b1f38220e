// Conversions between float and the 16-bit types, rounding to nearest even as a GPU does.
#pragma once

#include <bit>
#include <cstdint>

#include "base/dtype.h"

namespace convoy::kernels {

inline std::uint32_t select_bits(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

// Drops the low `shift` bits, ties to even.
inline std::uint32_t round_off(std::uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

inline float bf16_to_float(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

inline std::uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return static_cast<std::uint16_t>(select_bits(is_nan, 0x7fff, round_off(bits, 16)));
}

inline constexpr std::uint32_t kF16Rebias = (127 - 15) << 23;

inline float f16_to_float(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  const std::uint32_t normal = (magnitude << 13) + kF16Rebias;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
  std::uint32_t wide =
      select_bits(magnitude < 0x400, std::bit_cast<std::uint32_t>(subnormal), normal);
  wide = select_bits(magnitude >= 0x7c00, normal + kF16Rebias, wide);
  return std::bit_cast<float>(wide | (bits & 0x8000U) << 16);
}

inline std::uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffff;
  // Floats just above 0.5 are 2^-24 apart, as fp16's subnormals are: the addition rounds for us.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
  std::uint32_t narrow =
      select_bits(magnitude < 0x38800000, subnormal, round_off(magnitude - kF16Rebias, 13));
  narrow = select_bits(magnitude >= 0x47800000, 0x7c00, narrow);
  narrow = select_bits(magnitude > 0x7f800000, 0x7fff, narrow);
  return static_cast<std::uint16_t>(narrow | (bits >> 16 & 0x8000));
}

// One element of an array of fp32, bf16 or fp16.
inline float read_float(DType type, const void* data, std::int64_t at) {
  if (type == DType::f32) {
    return static_cast<const float*>(data)[at];
  }
  const std::uint16_t bits = static_cast<const std::uint16_t*>(data)[at];
  return type == DType::bf16 ? bf16_to_float(bits) : f16_to_float(bits);
}

inline void write_float(float value, DType type, void* data, std::int64_t at) {
  if (type == DType::f32) {
    static_cast<float*>(data)[at] = value;
  } else {
    static_cast<std::uint16_t*>(data)[at] =
        type == DType::bf16 ? float_to_bf16(value) : float_to_f16(value);
  }
}

}  // namespace convoy::kernels
