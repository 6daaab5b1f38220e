// The tests that every back end shares run here on the stand-in GPU.
#include "tests/support/devices.h"

namespace convoy::test {

std::vector<Target> all_targets() {
  using enum Precision;
  return {{"cuda", fp32}, {"cuda", tf32}, {"cuda", bf16}, {"cuda", fp16}};
}

}  // namespace convoy::test
