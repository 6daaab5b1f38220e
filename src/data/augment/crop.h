// The box that torchvision's RandomResizedCrop cuts out.
#pragma once

#include "base/shape.h"
#include "data/augment/augmentation.h"
#include "data/augment/draws.h"

namespace convoy {

// Its width over its height is within 3/4 and 4/3 of `aspect`. The augmentation must have a crop.
Box draw_crop(const Augmentation& augmentation, const Showing& showing, const Shape& stored,
              double aspect);

}  // namespace convoy
