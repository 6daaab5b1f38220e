// Weight standardization (Qiao and others, 2019), with the gain of NFNets. fold.h says what a Team
// is.
#pragma once

#include <cmath>

#include "kernels/ops/operand.h"

namespace convoy {

// Each filter of y is w's, less its mean, over its deviation, times scale * gain?.
struct Standardize {
  static constexpr const char* kName = "Standardize";
  Vector w, gain;
  Tensor y;
  double epsilon = 0;
  double scale = 1;
  auto operands() { return std::array{reads(w), reads(gain), yields(y)}; }
};

struct StandardizeGrad {
  static constexpr const char* kName = "StandardizeGrad";
  Vector w, gain;
  Tensor dy, dw;
  Vector dgain;
  double epsilon = 0;
  double scale = 1;
  auto operands() {
    return std::array{reads(w), reads(gain), reads(dy), writes(dw), writes(dgain)};
  }
};

}  // namespace convoy

namespace convoy::kernels {

// One filter of w, as a team goes over it.
template <class Team>
class StandardFilter {
 public:
  CONVOY_HOST_DEVICE StandardFilter(const Vector& w, int k, double epsilon, const Team& team)
      : w_(w),
        team_(team),
        begin_(w.shape.index(k, 0, 0)),
        length_(w.shape.h * w.shape.w * w.shape.c) {
    mean_ = mean_of([&](std::int64_t at) { return w[at]; });
    const float variance =
        mean_of([&](std::int64_t at) { return (w[at] - mean_) * (w[at] - mean_); });
    inv_std_ = 1 / ::sqrtf(variance + static_cast<float>(epsilon));
  }

  CONVOY_HOST_DEVICE float count() const {
    return static_cast<float>(w_.shape.h * w_.shape.w * w_.channels());
  }
  CONVOY_HOST_DEVICE float inv_std() const { return inv_std_; }
  CONVOY_HOST_DEVICE float normalised(std::int64_t at) const { return (w_[at] - mean_) * inv_std_; }

  template <class Term>
  CONVOY_HOST_DEVICE float mean_of(Term term) const {
    double sum = 0;
    for (int i = team_.first; i < length_; i += Team::kStep) {
      sum += is_real(i) ? term(begin_ + i) : 0;
    }
    return static_cast<float>(team_.total(sum)) / count();
  }

  template <class Element>
  CONVOY_HOST_DEVICE void write(const Tensor& to, Element element) const {
    for (int i = team_.first; i < length_; i += Team::kStep) {
      Team::write(to, begin_ + i, is_real(i) ? element(begin_ + i) : 0);
    }
  }

 private:
  CONVOY_HOST_DEVICE bool is_real(int i) const {
    return w_.padding == 0 || i % w_.shape.c < w_.channels();
  }

  const Vector& w_;
  const Team& team_;
  std::int64_t begin_;
  int length_;
  float mean_ = 0;
  float inv_std_ = 0;
};

// Filters beyond the gains are padding.
CONVOY_HOST_DEVICE inline float gain_of(const Vector& gain, int k, double scale) {
  return static_cast<float>(scale) * (!gain ? 1 : k < gain.shape.c ? gain[k] : 0);
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const Standardize& op, int k, const Team& team) {
  const StandardFilter filter(op.w, k, op.epsilon, team);
  const float gain = gain_of(op.gain, k, op.scale);
  filter.write(op.y, [&](std::int64_t at) { return gain * filter.normalised(at); });
}

template <class Team>
CONVOY_HOST_DEVICE void run_filter(const StandardizeGrad& op, int k, const Team& team) {
  const StandardFilter filter(op.w, k, op.epsilon, team);
  const auto dy = [&](std::int64_t at) { return Team::read(op.dy, at); };
  const float offset = filter.mean_of(dy);
  const float slope =
      filter.mean_of([&](std::int64_t at) { return dy(at) * filter.normalised(at); });
  const float factor = gain_of(op.gain, k, op.scale) * filter.inv_std();
  filter.write(op.dw, [&](std::int64_t at) {
    return factor * (dy(at) - offset - slope * filter.normalised(at));
  });
  if (op.dgain && team.first == 0 && k < op.dgain.shape.c) {
    op.dgain[k] = static_cast<float>(op.scale) * slope * filter.count();
  }
}

}  // namespace convoy::kernels
