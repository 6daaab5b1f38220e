// The draws of mixup, CutMix and random erasing, as torchvision's v2 transforms make them. A device
// applies them.
#pragma once

#include "base/shape.h"
#include "base/step_data.h"
#include "data/augment/augmentation.h"

namespace convoy {

// The same on every rank. With both mixup and CutMix, a batch gets one of them.
BatchTerms draw_mixing(const Augmentation& augmentation, const Cursor& cursor, int global_batch,
                       const Shape& image);

// Empty where the sample is left whole.
Box draw_erasure(const Cursor& cursor, int position, double probability, const Shape& image);

}  // namespace convoy
