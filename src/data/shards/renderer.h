// From a stored sample to the pixels that the network sees.
#pragma once

#include "data/augment/retoucher.h"
#include "data/shards/transform.h"

namespace convoy {

// Holds one thread's buffers. `bytes` are the sample's, as the split gave them.
class Renderer {
 public:
  Frame render(const Split& split, std::int64_t sample, ByteSpan bytes, const Transform& transform,
               const Showing& showing, std::uint8_t* output);
  // For an image of no split, as a file or as pixels. These throw Damage.
  void render(ByteSpan file, const Transform& transform, const PixelFormat& format,
              std::uint8_t* output);
  void render(const ImageView& view, Transform transform, const PixelFormat& format,
              std::uint8_t* output);
  // At its own size, in the split's channels. It lasts until the next call.
  ImageView whole(const Split& split, std::int64_t sample, ByteSpan bytes);

 private:
  template <class Choose>
  Frame draw_file(ByteSpan file, const Viewing& viewing, const Transform& transform, Choose choose,
                  std::uint8_t* output);
  Frame draw_frame(const ImageView& view, const Frame& frame, const Transform& transform,
                   std::uint8_t* output);
  void draw(ImageView view, const Region& region, const Box& place, const Transform& transform,
            std::uint8_t* output);
  void resize(const ImageView& view, const Region& region, const Shape& image,
              Interpolation interpolation, std::uint8_t* output);

  Image decoded_;
  Image floats_;
  Image converted_;
  Image unpadded_;
  Retoucher retoucher_;
  Resizer resizer_;
};

}  // namespace convoy
