// Batch norm's arithmetic for one channel.
#pragma once

#include <cmath>

#include "kernels/common/args.h"
#include "kernels/common/host_device.h"

namespace convoy::kernels {

// Kernels sum x - pivot and its square in fp32, the pivot being a value of the channel: that keeps
// the variance accurate when the mean is far from zero. This gives back the plain sums.
CONVOY_HOST_DEVICE inline void write_sums(const BnStatsArgs& args, int c, double pivot, double sum,
                                          double squares) {
  const auto rows = static_cast<double>(args.size.rows);
  args.sums[c] = sum + rows * pivot;
  args.sums[args.size.channels + c] = squares + pivot * (2 * sum + rows * pivot);
}

// Returns the inverse deviation.
CONVOY_HOST_DEVICE inline double write_coefficients(const BnFoldArgs& norm, int c, double mean,
                                                    double variance) {
  const double inv_std = 1 / ::sqrt(variance + kNormEpsilon);
  const double scale = norm.gamma[c] * inv_std;
  norm.scale[c] = static_cast<float>(scale);
  norm.shift[c] = static_cast<float>(norm.beta[c] - mean * scale);
  return inv_std;
}

CONVOY_HOST_DEVICE inline void fold_channel(const BnFoldArgs& norm, int c) {
  write_coefficients(norm, c, norm.running_mean[c], norm.running_var[c]);
}

CONVOY_HOST_DEVICE inline void finalize_channel(const BnFinalizeArgs& args, int c) {
  const BnFoldArgs& norm = args.norm;
  const double mean = args.sums[c] / args.count;
  const double spread = args.sums[norm.channels + c] / args.count - mean * mean;
  const double variance = spread < 0 ? 0 : spread;
  args.mean[c] = static_cast<float>(mean);
  args.inv_std[c] = static_cast<float>(write_coefficients(norm, c, mean, variance));

  const double unbiased = variance * args.count / (args.count - 1);
  const double old_mean = norm.running_mean[c];
  const double old_var = norm.running_var[c];
  args.pending_mean[c] = static_cast<float>(old_mean + kNormMomentum * (mean - old_mean));
  args.pending_var[c] = static_cast<float>(old_var + kNormMomentum * (unbiased - old_var));
}

// From the sums of g and of g * (x - mean), g being the masked gradient.
CONVOY_HOST_DEVICE inline void write_norm_gradients(const NormGradArgs& norm, int c, double sum,
                                                    double centred) {
  norm.dbeta[c] = static_cast<float>(sum);
  norm.dgamma[c] = static_cast<float>(centred * norm.inv_std[c]);
}

// dx = scale * g + slope * (x - mean) + offset.
struct NormBackward {
  float slope;
  float offset;
};

CONVOY_HOST_DEVICE inline NormBackward norm_backward(float scale, float inv_std, float dgamma,
                                                     float dbeta, float inverse_count) {
  const float factor = -scale * inverse_count;
  return {factor * dgamma * inv_std, factor * dbeta};
}

}  // namespace convoy::kernels
