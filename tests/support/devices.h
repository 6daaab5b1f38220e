// A fixture for tests that run on every back end, in every precision.
#pragma once

#include <gtest/gtest.h>

#include <ostream>

#include "base/elements.h"
#include "base/world.h"
#include "compiler/runtime/backend.h"
#include "compiler/runtime/device_state.h"

namespace convoy::test {

struct Target {
  std::string device;
  Precision precision;
};

inline std::ostream& operator<<(std::ostream& out, const Target& target) {
  return out << target.device << "_" << name_of(target.precision);
}

// Each test program defines this.
std::vector<Target> all_targets();

// Skips where the device is absent.
class DeviceTest : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;
  static Precision precision() { return GetParam().precision; }

  std::unique_ptr<World> world = solo_world();
  std::unique_ptr<Backend> subject;
  std::unique_ptr<Backend> reference;
};

inline std::vector<double> read_values(const DeviceState& state, const Tensor& tensor) {
  return read_elements(tensor.type, state.read_bytes(tensor).data(), tensor.elements());
}

}  // namespace convoy::test
