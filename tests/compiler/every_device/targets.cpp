// The real devices.
#include "tests/support/devices.h"

namespace convoy::test {

std::vector<Target> all_targets() {
  using enum Precision;
  return {{"cpu", fp32},  {"cpu", bf16},  {"cpu", fp16}, {"cuda", fp32},
          {"cuda", tf32}, {"cuda", bf16}, {"cuda", fp16}};
}

}  // namespace convoy::test
