#include "compiler/backend/cuda/exact_convolution.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace convoy::cuda {
namespace {

kernels::TrialData data_for(std::uint64_t stream, const Tensor& tensor) {
  return {{0, kernels::Purpose::synthetic, stream}, tensor.shape.c};
}

}  // namespace

ExactConvolution::ExactConvolution(const ConvProblem& problem)
    : x(data_for(0, problem.x)),
      w(data_for(1, problem.w)),
      y(data_for(2, problem.y)),
      problem_(problem),
      filters_in_group_(problem.w.shape.n / problem.groups()) {
  const Shape& filter = problem.w.shape;
  const int depth = problem.pass == ConvPass::forward ? filter.c : filters_in_group_;
  terms_ = problem.pass == ConvPass::wgrad ? problem.y.shape.rows()
                                           : std::int64_t{filter.h} * filter.w * depth;
  if (problem.accumulate) {  // large enough not to hide in the rounding of what is added
    x.scale = static_cast<float>(std::bit_floor(std::max(static_cast<unsigned>(typical()), 1U)));
  }
}

float ExactConvolution::typical() const {
  return static_cast<float>(std::sqrt(terms_) * kernels::TrialData::kMeanSquare);
}

// A unit in the last place, which allows for rounding before adding to the old value too.
kernels::Nearness ExactConvolution::nearness() const {
  const DType type = problem_.x.type;
  return {type == DType::bf16 ? 0x1p-7F : type == DType::f16 ? 0x1p-10F : 1e-4F, typical()};
}

ExactConvolution::Place ExactConvolution::place_of(std::int64_t index, const Shape& shape) {
  const std::int64_t pixel = index / shape.c;
  return {static_cast<int>(pixel / shape.w / shape.h), static_cast<int>(pixel / shape.w % shape.h),
          static_cast<int>(pixel % shape.w), static_cast<int>(index % shape.c)};
}

double ExactConvolution::at(std::int64_t index) const {
  if (problem_.pass == ConvPass::forward) {
    return forward(place_of(index, problem_.y.shape));
  }
  if (problem_.pass == ConvPass::wgrad) {
    return wgrad(place_of(index, problem_.w.shape));
  }
  return dgrad(place_of(index, problem_.x.shape)) + (problem_.accumulate ? x.at(index) : 0);
}

double ExactConvolution::input_under(const Place& tap, int n, int row, int column) const {
  const Shape& input = problem_.x.shape;
  const auto& [rows, columns] = problem_.geometry.window;
  const int in_row = rows.start(row) + tap.row * rows.dilation;
  const int in_column = columns.start(column) + tap.column * columns.dilation;
  if (in_row < 0 || in_row >= input.h || in_column < 0 || in_column >= input.w) {
    return 0;
  }
  const int channel = tap.n / filters_in_group_ * problem_.w.shape.c + tap.channel;
  return x.at(input.index(n, in_row, in_column, channel));
}

double ExactConvolution::forward(const Place& out) const {
  double sum = 0;
  for (std::int64_t i = out.channel * terms_; i < (out.channel + 1) * terms_; ++i) {
    sum += w.at(i) * input_under(place_of(i, problem_.w.shape), out.n, out.row, out.column);
  }
  return sum;
}

double ExactConvolution::wgrad(const Place& tap) const {
  const Shape& output = problem_.y.shape;
  double sum = 0;
  for (int n = 0; n < output.n; ++n) {
    for (int row = 0; row < output.h; ++row) {
      for (int column = 0; column < output.w; ++column) {
        sum += y.at(output.index(n, row, column, tap.n)) * input_under(tap, n, row, column);
      }
    }
  }
  return sum;
}

double ExactConvolution::dgrad(const Place& in) const {
  const Shape& filter = problem_.w.shape;
  const Shape& output = problem_.y.shape;
  const auto& [rows, columns] = problem_.geometry.window;
  const int first_filter = in.channel / filter.c * filters_in_group_;
  double sum = 0;
  for (int tap = 0; tap < filter.h * filter.w; ++tap) {
    const int down = in.row + rows.before - tap / filter.w * rows.dilation;
    const int across = in.column + columns.before - tap % filter.w * columns.dilation;
    if (down < 0 || down % rows.stride != 0 || down / rows.stride >= output.h || across < 0 ||
        across % columns.stride != 0 || across / columns.stride >= output.w) {
      continue;
    }
    for (int k = first_filter; k < first_filter + filters_in_group_; ++k) {
      sum += y.at(output.index(in.n, down / rows.stride, across / columns.stride, k)) *
             w.at(filter.index(k, 0, tap, in.channel % filter.c));
    }
  }
  return sum;
}

}  // namespace convoy::cuda
