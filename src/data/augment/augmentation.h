// The parts of a run's augmentation. This folder draws all of them, each as a pure function of
// seed, epoch and sample, but for the shift and the mirroring, which a device that holds the
// dataset must draw too (kernels/common/sampling.h).
#pragma once

#include <cstdint>
#include <optional>

namespace convoy {

// The least and the greatest part of an image's area.
struct CropScale {
  double least = 0.08;
  double most = 1;
};

// In the order in which they act.
struct Augmentation {
  // In the loader.
  std::optional<CropScale> crop;
  double vflip = 0;  // a probability, as are `hflip` and `erasing`
  bool quarter_turns = false;
  double rotation = 0;  // degrees to either side
  double jitter = 0;    // of brightness, contrast and saturation
  int rand_effects = 0;
  int rand_strength = 0;
  bool trivial = false;
  // On the device.
  bool shifts = false;
  double hflip = 0;
  double erasing = 0;
  double mixup = 0;  // these two are the parameter of a Beta distribution; 0 for none
  double cutmix = 0;

  // Whether the loader has more to do than to cut and resize.
  bool retouches() const {
    return vflip > 0 || quarter_turns || rotation > 0 || jitter > 0 || rand_effects > 0 || trivial;
  }
  bool mixes() const { return mixup > 0 || cutmix > 0; }
};

}  // namespace convoy
