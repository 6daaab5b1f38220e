// Folding a batch norm, or a bias and a layer scale, into the 1x1 convolution before it. These
// operations work on matrices of the filter's size, and docs/folding.md derives them.
//
// `w` is the master filter, [K, C]. Under a norm the convolution's input is x + pivot, where x is
// what is stored: that lies near zero, so nothing cancels in its products.
#pragma once

#include <cfloat>

#include "kernels/ops/norm.h"

namespace convoy {

// A value near the middle of each channel of relu?(input), from a few of its rows.
struct FindPivot {
  static constexpr const char* kName = "FindPivot";
  static constexpr int kRows = 9;
  Affine input;
  bool relu = false;
  Vector pivot;
  auto operands() {
    return std::array{reads(input.x), reads(input.scale), reads(input.shift), writes(pivot)};
  }
};

// All that a norm needs to know of this rank's x.
struct InputMoments {
  std::int64_t rows = 0;
  Vector pivot, sums;  // by channel
  Vector spread;       // w xᵀx
  auto operands() { return std::array{reads(pivot), reads(sums), reads(spread)}; }
};

// The BnStats of the convolution's output, which is never made.
struct FoldedStats {
  static constexpr const char* kName = "FoldedStats";
  Vector w;
  InputMoments x;
  TensorOf<double> sums;
  NormFinish finish;
  auto operands() {
    return joined(std::array{reads(w), writes(sums)}, x.operands(), finish.operands());
  }
};

// The filter and the bias that give the norm's output from x, in the compute type. `centre` is the
// mean of x wᵀ over the `count` rows that `sums` are of.
struct FoldNorm {
  static constexpr const char* kName = "FoldNorm";
  // Under ReLU it stands for a bias of zero. A zero scale and a zero shortcut then give an element
  // that is cut off, as in PyTorch, whichever side a library counts zero to.
  static constexpr float kJustBelowZero = -0x1p-100F;

  Vector w, pivot;
  TensorOf<double> sums;
  std::int64_t count = 0;
  Vector scale, beta;
  bool relu = false;
  Vector centre;
  Tensor filter, bias;
  auto operands() {
    return std::array{reads(w),    reads(pivot),   reads(sums),    reads(scale),
                      reads(beta), writes(centre), writes(filter), writes(bias)};
  }
};

// The MatmulWgrad of x and the gradient of the folded product.
struct FilterSums {
  Vector by_input, plain;
  auto operands() { return std::array{reads(by_input), reads(plain)}; }
};

// The gradients of gamma and beta. The norm's mean is FoldNorm's centre, and it has no maps.
struct FoldedGradReduce {
  static constexpr const char* kName = "FoldedGradReduce";
  Vector w;
  FilterSums dy;
  NormGrad norm;
  auto operands() {
    return joined(dy.operands(), std::array{reads(w), reads(norm.mean), reads(norm.inv_std),
                                            writes(norm.dgamma), writes(norm.dbeta)});
  }
};

// The convolution's output has the gradient scale * (dy + slope * x wᵀ + offset), by channel. This
// gives the filter's from that. `slopes`, if wanted, is [K, C + 8] in the compute type: each row
// has slope * w, then the offset, and zeros.
struct FoldedGradApply {
  static constexpr const char* kName = "FoldedGradApply";
  Vector w;
  InputMoments x;
  FilterSums dy;
  NormGrad norm;
  std::int64_t count = 0;
  Tensor dw, slopes;
  auto operands() {
    return joined(x.operands(), dy.operands(),
                  std::array{reads(w), reads(norm.mean), reads(norm.inv_std), reads(norm.scale),
                             reads(norm.dgamma), reads(norm.dbeta), writes(dw), writes(slopes)});
  }
};

// The filter and the bias that give (x wᵀ + beta) * gamma?, in the compute type.
struct FoldScale {
  static constexpr const char* kName = "FoldScale";
  Vector w, gamma, beta;
  Tensor filter, bias;
  auto operands() {
    return std::array{reads(w), reads(gamma), reads(beta), writes(filter), writes(bias)};
  }
};

struct FoldScaleGrad {
  static constexpr const char* kName = "FoldScaleGrad";
  Vector w, gamma, beta;
  FilterSums dy;
  Tensor dw;
  Vector dgamma, dbeta;
  auto operands() {
    return joined(dy.operands(), std::array{reads(w), reads(gamma), reads(beta), writes(dw),
                                            writes(dgamma), writes(dbeta)});
  }
};

}  // namespace convoy

// A `Team` is the threads that share one filter. It has
//   first, kStep                  which of the row's elements this thread takes
//   double total(double)          the sum over the team, for each of them
//   read(tensor, at), write(tensor, at, value)    for any floating type
namespace convoy::kernels {

CONVOY_HOST_DEVICE inline float median_of(float a, float b, float c) {
  return ::fmaxf(::fminf(a, b), ::fminf(::fmaxf(a, b), c));
}

// Tukey's ninther: the median of three medians of three. A constant channel gets its very value.
template <class Team>
CONVOY_HOST_DEVICE void find_pivot(const FindPivot& op, int c) {
  const auto& [x, scale, shift] = op.input;
  const auto sample = [&](unsigned i) {
    const auto row = (i + 1) * 2654435761U % static_cast<unsigned>(x.shape.rows());
    const float value = ::fmaf(Team::read(x, std::int64_t{row} * x.shape.c + c),
                               scale ? scale[c] : 1.0F, shift ? shift[c] : 0.0F);
    return op.relu ? ::fmaxf(value, 0) : value;
  };
  const auto third = [&](unsigned i) { return median_of(sample(i), sample(i + 1), sample(i + 2)); };
  op.pivot[c] = median_of(third(0), third(3), third(6));
}

template <class Team>
CONVOY_HOST_DEVICE double dot_with_filter(const Vector& w, int k, const float* values,
                                          const Team& team) {
  const float* row = w.get() + std::int64_t{k} * w.shape.c;
  double sum = 0;
  for (int c = team.first; c < w.shape.c; c += Team::kStep) {
    sum += double{row[c]} * values[c];
  }
  return team.total(sum);
}

CONVOY_HOST_DEVICE inline const float* row_of(const Vector& matrix, int k) {
  return matrix.get() + std::int64_t{k} * matrix.shape.c;
}

// Row k of `to` becomes `factor` times that of `from`.
template <class Team>
CONVOY_HOST_DEVICE void scale_row(const Vector& from, int k, float factor, const Tensor& to,
                                  const Team& team) {
  for (int c = team.first; c < from.shape.c; c += Team::kStep) {
    Team::write(to, std::int64_t{k} * to.shape.c + c, factor * row_of(from, k)[c]);
  }
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const FoldedStats& op, int k, const Team& team) {
  const double pivot = dot_with_filter(op.w, k, op.x.pivot.get(), team);
  const double sum = dot_with_filter(op.w, k, op.x.sums.get(), team);
  const double squares = dot_with_filter(op.w, k, row_of(op.x.spread, k), team);
  if (team.first == 0) {
    write_sums(op, k, sums_around(pivot, op.x.rows, sum, squares));
  }
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const FoldNorm& op, int k, const Team& team) {
  const double centre =
      op.sums[k] / static_cast<double>(op.count) - dot_with_filter(op.w, k, op.pivot.get(), team);
  scale_row(op.w, k, op.scale[k], op.filter, team);
  if (team.first == 0) {
    const auto bias = static_cast<float>(op.beta[k] - op.scale[k] * centre);
    op.centre[k] = static_cast<float>(centre);
    Team::write(op.bias, k, op.relu && bias == 0 ? FoldNorm::kJustBelowZero : bias);
  }
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const FoldedGradReduce& op, int k, const Team& team) {
  const double along = dot_with_filter(op.w, k, row_of(op.dy.by_input, k), team);
  if (team.first == 0) {
    const double sum = op.dy.plain[k];
    write_norm_gradients(op.norm, k, sum, along - sum * op.norm.mean[k]);
  }
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const FoldedGradApply& op, int k, const Team& team) {
  const NormGrad& norm = op.norm;
  const double scale = norm.scale[k];
  const double factor = -1 / static_cast<double>(op.count);
  const double slope = factor * norm.dgamma[k] * norm.inv_std[k];
  const double offset = factor * norm.dbeta[k] - slope * norm.mean[k];
  // The output's gradient, summed over this rank. It is zero unless other ranks share the norm.
  const double total = op.dy.plain[k] + offset * static_cast<double>(op.x.rows) +
                       slope * dot_with_filter(op.w, k, op.x.sums.get(), team);
  const int channels = op.w.shape.c;
  for (int c = team.first; c < channels; c += Team::kStep) {
    const std::int64_t at = std::int64_t{k} * channels + c;
    Team::write(op.dw, at,
                static_cast<float>(scale * (op.dy.by_input[at] + slope * op.x.spread[at] +
                                            offset * op.x.sums[c] + total * op.x.pivot[c])));
  }
  if (op.slopes) {
    scale_row(op.w, k, static_cast<float>(slope), op.slopes, team);
    for (int c = team.first; c < kChannelGroup; c += Team::kStep) {
      Team::write(op.slopes, std::int64_t{k} * op.slopes.shape.c + channels + c,
                  c == 0 ? static_cast<float>(offset) : 0.0F);
    }
  }
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const FoldScale& op, int k, const Team& team) {
  const float gamma = op.gamma ? op.gamma[k] : 1.0F;
  scale_row(op.w, k, gamma, op.filter, team);
  if (team.first == 0) {
    Team::write(op.bias, k, gamma * op.beta[k]);
  }
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const FoldScaleGrad& op, int k, const Team& team) {
  const float gamma = op.gamma ? op.gamma[k] : 1.0F;
  scale_row(op.dy.by_input, k, gamma, op.dw, team);
  const double along = op.gamma ? dot_with_filter(op.w, k, row_of(op.dy.by_input, k), team) : 0;
  if (team.first == 0) {
    op.dbeta[k] = gamma * op.dy.plain[k];
    if (op.gamma) {
      op.dgamma[k] = static_cast<float>(along + double{op.beta[k]} * op.dy.plain[k]);
    }
  }
}

}  // namespace convoy::kernels
