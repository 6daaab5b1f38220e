// The distribution that the loss holds a sample's prediction to.
#pragma once

#include "kernels/common/args.h"
#include "kernels/common/host_device.h"

namespace convoy::kernels {

class Target {
 public:
  CONVOY_HOST_DEVICE Target(const CrossEntropyArgs& args, std::int64_t sample)
      : weights_(args.class_weights),
        label_(args.logits.labels[sample]),
        partner_(args.logits.labels[sample + (args.mixes ? 1 : 0)]),
        floor_(args.smoothing / static_cast<float>(args.logits.classes)),
        own_((1 - args.smoothing) * (args.mixes ? static_cast<float>(args.terms->own_label) : 1)),
        other_(1 - args.smoothing - own_) {}

  // The class's share, times its weight.
  CONVOY_HOST_DEVICE float operator()(int c) const {
    const float share = floor_ + (c == label_ ? own_ : 0) + (c == partner_ ? other_ : 0);
    return weights_ != nullptr ? share * weights_[c] : share;
  }

 private:
  const float* weights_;
  int label_;
  int partner_;
  float floor_;
  float own_;
  float other_;
};

// What a sample's loss counts for in the step's.
CONVOY_HOST_DEVICE inline double sample_share(const CrossEntropyArgs& args) {
  return args.terms->loss_factor / args.global_batch;
}

}  // namespace convoy::kernels
