#include "run/train/divergence.h"

#include <cmath>

#include "tests/support/fixtures.h"

namespace convoy {
namespace {

auto diagnoses(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

class Divergence : public testing::Test {
 protected:
  void feed(int steps, double loss, bool skipped, double scale = 1) {
    for (int i = 0; i < steps; ++i) {
      guard.observe(
          {.step = ++step_, .loss = loss, .lr = 0.5, .loss_scale = scale, .skipped = skipped});
    }
  }
  DivergenceGuard guard{{.dynamic = true}};

 private:
  std::int64_t step_ = 0;
};

TEST_F(Divergence, IsNotAPassingOverflowNorAFallingScale) {
  EXPECT_NO_THROW({
    feed(DivergenceGuard::kPatience - 1, NAN, true);
    feed(1, 2, false);
    feed(30, 2, true, 4);
    feed(1, NAN, true);
    guard.finish(2);
  });
}

TEST_F(Divergence, IsALossThatStaysNonFinite) {
  feed(3, 2.5, false);
  EXPECT_THAT(
      [&] { feed(99, NAN, true, 4); },
      diagnoses("from step 4 to step 13; before that the loss was 2.5 at a learning rate of 0.5"));
}

TEST_F(Divergence, IsOverflowAtTheFloor) {
  EXPECT_THAT([&] { feed(99, 2, true); }, diagnoses("lowest loss scale"));
}

TEST_F(Divergence, IsARunThatEndsNonFinite) {
  feed(1, INFINITY, true);
  EXPECT_THAT([&] { guard.finish(NAN); }, diagnoses("diverged"));
}

TEST(Weights, ThatAreNotFiniteAreNamed) {
  NamedTensors weights = initial_weights(test::tiny_cnn(), 0);
  weights.at("fc1.bias").as<float>()[2] = INFINITY;
  EXPECT_THAT([&] { require_finite(weights); }, diagnoses("fc1.bias"));
}

}  // namespace
}  // namespace convoy
