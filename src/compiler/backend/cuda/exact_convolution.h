// A convolution of trial data, any element of which the host can work out exactly.
#pragma once

#include "compiler/plan/conv_problem.h"
#include "kernels/common/trial_data.h"

namespace convoy::cuda {

class ExactConvolution {
 public:
  explicit ExactConvolution(const ConvProblem& problem);

  // How many products an element of the output sums, at most.
  std::int64_t terms() const { return terms_; }
  // What rounding may do to a right result.
  kernels::Nearness nearness() const;
  double at(std::int64_t index) const;

  // The output's are what it holds beforehand, where the pass accumulates.
  kernels::TrialData x, w, y;

 private:
  struct Place {
    int n, row, column, channel;
  };
  static Place place_of(std::int64_t index, const Shape& shape);

  float typical() const;
  // x's element under the filter's `tap`, at y's place. Zero in the padding.
  double input_under(const Place& tap, int n, int row, int column) const;
  double forward(const Place& out) const;
  double dgrad(const Place& in) const;
  double wgrad(const Place& tap) const;

  ConvProblem problem_;
  int filters_in_group_;
  std::int64_t terms_;
};

}  // namespace convoy::cuda
