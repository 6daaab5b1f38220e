// What a device makes of the loader's pixels, worked out on the host for people to look at.
#pragma once

#include "base/batch.h"
#include "data/image/image.h"

namespace convoy {

// The image, shifted and mirrored as the pick says, in floats with white at 255. `erased` becomes
// `mean`, which is what zeros stand for after normalisation.
Image as_on_device(const Image& image, Pick pick, const Box& erased = {},
                   std::span<const double> mean = {});

// Mixup or CutMix, of two such images.
void mix_into(Image& own, const Image& partner, const BatchTerms& terms);

}  // namespace convoy
