#include "backend/cuda/fusion_proof.h"

#include <cmath>

namespace convoy::cuda {
namespace {

using Values = std::vector<double>;

constexpr std::int64_t kComparedElements = 1 << 14;
constexpr double kRoundingError = 0x1p-6;  // two units in bf16's last place

// The output's two ends. Its sums vouch for the middle.
Values ends_of(const Tensor& y, const Testbed& testbed) {
  const std::int64_t count = std::min(y.elements(), kComparedElements);
  Values values = testbed.read(y.slice(0, count));
  const Values tail = testbed.read(y.slice(y.elements() - count, count));
  values.insert(values.end(), tail.begin(), tail.end());
  return values;
}

// These comparisons are false for NaN.
bool outputs_agree(const Values& got, const Values& expected) {
  const auto magnitude = [](double value) { return std::abs(value); };
  const double floor = 1e-4 * magnitude(std::ranges::max(expected, {}, magnitude));
  return std::ranges::equal(got, expected, [&](double a, double b) {
    return std::abs(a - b) <= kRoundingError * std::abs(b) + floor;
  });
}

// Rounding errors average out over the rows.
bool sums_agree(const Values& got, const Values& expected, std::int64_t rows) {
  const auto count = static_cast<double>(rows);
  const double tolerance = kRoundingError / std::sqrt(count) + 5e-4;
  const std::size_t channels = expected.size() / 2;
  bool agree = true;
  for (std::size_t c = 0; c < channels; ++c) {
    const double squares = expected[channels + c];
    agree = agree && std::abs(got[c] - expected[c]) <= tolerance * std::sqrt(squares * count) &&
            std::abs(got[channels + c] - squares) <= 2 * tolerance * squares;
  }
  return agree;
}

}  // namespace

bool fusion_is_right(const ConvStats& op, const Kernel& fused, const Kernel& apart,
                     const Kernel& statistics, Testbed& testbed) {
  const Tensor& y = op.conv.y;
  testbed.run(apart);
  const Values expected_ends = ends_of(y, testbed);
  const Values expected_sums = testbed.read(op.sums);
  const auto sums_are_right = [&] {
    return sums_agree(testbed.read(op.sums), expected_sums, y.shape.rows());
  };

  // An engine that adds to what it finds, or needs its memory zeroed, fails here.
  testbed.poison(y);
  testbed.poison(op.sums);
  testbed.run(fused);
  if (!sums_are_right() || !outputs_agree(ends_of(y, testbed), expected_ends)) {
    return false;
  }
  testbed.run(statistics);
  return sums_are_right();
}

}  // namespace convoy::cuda
