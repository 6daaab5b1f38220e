// What the loader does to an image once it has its size: turns, colour jitter and random effects.
#pragma once

#include "data/augment/augmentation.h"
#include "data/augment/draws.h"
#include "data/augment/effects.h"

namespace convoy {

// Holds one thread's buffers.
class Retoucher {
 public:
  // Returns the image that the caller is to draw. If it is to be turned on its side, its height and
  // width are swapped.
  Image& begin(const Augmentation& augmentation, const Showing& showing, const Shape& shape,
               DType type);
  void finish(std::uint8_t* output);

 private:
  void turn();
  void jitter();
  void rand_augment();
  void trivial_augment();
  void apply(Effect effect, double amount);

  Augmentation augmentation_;
  Showing showing_;
  int quarters_ = 0;
  Image image_;
  Image next_;
};

}  // namespace convoy
