#include "base/elements.h"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/common/half.h"

namespace convoy {
namespace {

double decode(DType type, std::uint16_t bits) {
  return read_elements(type, reinterpret_cast<const std::byte*>(&bits), 1)[0];
}

std::uint16_t encode(DType type, double value) {
  std::uint16_t bits = 0;
  write_elements(type, {&value, 1}, reinterpret_cast<std::byte*>(&bits));
  return bits;
}

TEST(Elements, KnowTheLandmarksOfBoth16BitTypes) {
  EXPECT_EQ(decode(DType::f16, 0x3c00), 1);
  EXPECT_EQ(decode(DType::f16, 0xfbff), -65504);
  EXPECT_EQ(decode(DType::f16, 0x0001), 0x1p-24);
  EXPECT_EQ(decode(DType::bf16, 0x3fc0), 1.5);
  EXPECT_EQ(encode(DType::f16, 65519), 0x7bff);
  EXPECT_EQ(encode(DType::f16, 65520), 0x7c00);
  EXPECT_EQ(encode(DType::bf16, 1 + 0x1p-8), 0x3f80);
  EXPECT_EQ(encode(DType::bf16, 1 + 0x3p-8), 0x3f82);
}

// Every value, the tie above it, and the floats either side of that tie.
void expect_agreement(DType type, float (*widen)(std::uint16_t), std::uint16_t (*narrow)(float)) {
  for (int bits = 0; bits < 0xffff; ++bits) {
    const double value = decode(type, bits);
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(widen(bits)) && std::isnan(widen(narrow(widen(bits)))));
      continue;
    }
    ASSERT_EQ(widen(bits), value);
    ASSERT_EQ(narrow(widen(bits)), bits);
    const auto tie = static_cast<float>((value + decode(type, bits + 1)) / 2);
    for (const float x : {std::nextafter(tie, -INFINITY), tie, std::nextafter(tie, INFINITY)}) {
      ASSERT_TRUE(std::isnan(x) || narrow(x) == encode(type, x)) << x;
    }
  }
}

TEST(Half, RoundsBf16ToNearestEven) {
  expect_agreement(DType::bf16, kernels::bf16_to_float, kernels::float_to_bf16);
}

TEST(Half, RoundsFp16ToNearestEven) {
  expect_agreement(DType::f16, kernels::f16_to_float, kernels::float_to_f16);
}

}  // namespace
}  // namespace convoy
