// From a stored sample to the pixels that the network sees.
#pragma once

#include "data/shards/transform.h"

namespace convoy {

// Holds one thread's buffers. `bytes` are the sample's, as the split gave them.
class Renderer {
 public:
  Frame render(const Split& split, std::int64_t sample, ByteSpan bytes, const Transform& transform,
               const Cursor& cursor, std::uint8_t* output);
  // For an image file of no split. Throws Damage.
  void render(ByteSpan file, const Transform& transform, bool apply_exif, std::uint8_t* output);
  // At its own size, in the split's channels. It lasts until the next call.
  ImageView whole(const Split& split, std::int64_t sample, ByteSpan bytes);

 private:
  template <class Choose>
  Frame draw_file(ByteSpan file, const Transform& transform, Choose choose, std::uint8_t* output);
  Frame draw_frame(const ImageView& view, const Frame& frame, const Transform& transform,
                   std::uint8_t* output);
  void draw(const ImageView& view, const Region& region, const Transform& transform,
            std::uint8_t* output);

  Image decoded_;
  Image converted_;
  Image plain_;  // before TrivialAugment
  Resizer resizer_;
};

}  // namespace convoy
