#include "compiler/model/zoo.h"

#include <cmath>

#include "tests/support/fixtures.h"

namespace convoy {
namespace {

std::int64_t count(const std::string& name, Shape image, int classes) {
  return count_parameters(build_model(name, image, classes));
}

TEST(Zoo, HasTorchvisionsParameterCounts) {
  constexpr Shape kImageNet{1, 224, 224, 3};
  EXPECT_EQ(count("resnet18", kImageNet, 1000), 11'689'512);
  EXPECT_EQ(count("resnet34", kImageNet, 1000), 21'797'672);
  EXPECT_EQ(count("resnet50", kImageNet, 1000), 25'557'032);
  EXPECT_EQ(count("resnet101", kImageNet, 1000), 44'549'160);
  EXPECT_EQ(count("resnet152", kImageNet, 1000), 60'192'808);
}

TEST(Zoo, SizesTheSmallModelsFromTheData) {
  EXPECT_EQ(count("simple-cnn", {1, 28, 28, 1}, 10), 421'642);
  EXPECT_EQ(count("resnet20", {1, 32, 32, 3}, 10), 272'474);
  EXPECT_EQ(count("resnet18-cifar", {1, 32, 32, 3}, 10), 11'173'962);
}

TEST(Zoo, RefusesUnknownNamesAndImagesThatAreTooSmall) {
  EXPECT_THAT([] { build_model("resnet19", {1, 32, 32, 3}, 10); },
              test::refuses("resnet18, resnet34"));
  EXPECT_THAT([] { build_model("simple-cnn", {1, 3, 9, 1}, 10); },
              test::refuses("3x9 images are too small"));
}

double deviation(const HostTensor& tensor) {
  double squares = 0;
  for (const float value : tensor.as<float>()) {
    squares += value * value;
  }
  return std::sqrt(squares / static_cast<double>(tensor.as<float>().size()));
}

TEST(InitialWeights, HavePyTorchsScales) {
  const NamedTensors resnet = initial_weights(build_model("resnet20", {1, 32, 32, 3}, 100), 0);
  EXPECT_NEAR(deviation(resnet.at("layer3.0.conv1.weight")) / std::sqrt(2.0 / (64 * 9)), 1, 0.02);
  EXPECT_NEAR(deviation(resnet.at("fc.weight")) * std::sqrt(3 * 64), 1, 0.02);
  EXPECT_EQ(deviation(resnet.at("bn1.weight")), 1);
  EXPECT_EQ(deviation(resnet.at("bn1.bias")), 0);
  const NamedTensors cnn = initial_weights(build_model("simple-cnn", {1, 28, 28, 1}, 10), 0);
  EXPECT_NEAR(deviation(cnn.at("conv2.weight")) * std::sqrt(3 * 32 * 9), 1, 0.02);
}

TEST(InitialWeights, DependOnTheSeedAndTheLayer) {
  const Graph network = build_model("resnet20", {1, 32, 32, 3}, 10);
  const auto draw = [&](std::uint64_t seed, const char* name) {
    return initial_weights(network, seed).at(name).bytes;
  };
  EXPECT_TRUE(draw(1, "layer1.0.conv1.weight") == draw(1, "layer1.0.conv1.weight"));
  EXPECT_TRUE(draw(1, "layer1.0.conv1.weight") != draw(2, "layer1.0.conv1.weight"));
  EXPECT_TRUE(draw(1, "layer1.0.conv1.weight") != draw(1, "layer1.0.conv2.weight"));
}

}  // namespace
}  // namespace convoy
