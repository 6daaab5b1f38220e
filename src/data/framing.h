// From a stored sample to the pixels that the network sees.
#pragma once

#include "base/step_data.h"
#include "data/sampler.h"
#include "data/split.h"
#include "image/resize.h"

namespace convoy {

struct Framing {
  Shape image;               // that the network sees
  int short_side = 0;        // to resize to before the centre is cut out; 0 resizes the whole image
  bool random_crop = false;  // torchvision's RandomResizedCrop and a flip, instead
  Interpolation interpolation = Interpolation::bilinear;
  bool trivial_augment = false;

  // Whether the split's bytes go to the device as they are.
  bool passes(const Split& split) const {
    return split.is_plain() && !random_crop && short_side == 0 && !trivial_augment &&
           image == split.header().image;
  }
};

// What the user asked of the framing. A zero leaves a number to the data.
struct Sizing {
  int size = 0;
  int evaluation_size = 0;
  int evaluation_short_side = 0;
  int channels = 0;
  Interpolation interpolation = Interpolation::bilinear;
};

// ImageNet's convention.
inline constexpr int kUsualSize = 224;
inline constexpr int kUsualShortSide = 256;

struct Framings {
  Framing training;
  Framing evaluation;

  // `stored` has no height where the images differ in size.
  static Framings of(const Shape& stored, const Sampling& sampling, const Sizing& sizing);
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
  // For an image file of no split. Throws Damage.
  void render(ByteSpan file, const Framing& framing, bool apply_exif, std::uint8_t* output);
  // At its own size, in the split's channels. It lasts until the next call.
  ImageView whole(const Split& split, std::int64_t sample, ByteSpan bytes);

 private:
  template <class Choose>
  Frame draw_file(ByteSpan file, const Framing& framing, Choose choose, std::uint8_t* output);
  Frame draw_frame(const ImageView& view, const Frame& frame, const Framing& framing,
                   std::uint8_t* output);
  void draw(const ImageView& view, const Region& region, const Framing& framing,
            std::uint8_t* output);

  Image decoded_;
  Image converted_;
  Image plain_;  // before TrivialAugment
  Resizer resizer_;
};

}  // namespace convoy
