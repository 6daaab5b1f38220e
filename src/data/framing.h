// From a stored sample to the pixels that the network sees.
#pragma once

#include "base/step_data.h"
#include "data/sampler.h"
#include "data/split.h"
#include "image/resize.h"

namespace convoy {

struct Framing {
  Shape image;               // that the network sees
  int short_side = 0;        // to resize to before the centre is cut out; 0 for no resizing
  bool random_crop = false;  // torchvision's RandomResizedCrop and a flip, instead

  // `size` is --image-size, or 0. `stored` has no height where the images differ in size.
  static Framing for_training(const Shape& stored, Augmentation augmentation, int size);
  Framing for_evaluation() const { return {image, short_side}; }

  // Whether the split's bytes go to the device as they are.
  bool passes(const Split& split) const {
    return split.is_plain() && !random_crop && short_side == 0;
  }
};

// The part of a stored image that is shown. The filter may reach as far as `reach`.
struct Frame {
  Region region;
  Box reach;
  bool flip = false;  // left to the device
};

// A pure function of the cursor's seed and epoch, and of the sample.
Frame frame_for(const Framing& framing, const Shape& stored, const Cursor& cursor,
                std::int64_t sample);

// Holds one thread's buffers. `bytes` are the sample's, as the split gave them.
class Renderer {
 public:
  Frame render(const Split& split, std::int64_t sample, ByteSpan bytes, const Framing& framing,
               const Cursor& cursor, std::uint8_t* output);
  // At its own size, in the split's channels. It lasts until the next call.
  ImageView whole(const Split& split, std::int64_t sample, ByteSpan bytes);

 private:
  void draw(const ImageView& view, const Region& region, const Shape& image, std::uint8_t* output);

  Image decoded_;
  Image converted_;
  Resizer resizer_;
};

}  // namespace convoy
