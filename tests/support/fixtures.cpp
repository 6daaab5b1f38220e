#include "tests/support/fixtures.h"

#include <cstdlib>

#include "runtime/synthetic.h"

namespace convoy::test {
namespace {

StepConfig alone(StepConfig config) {
  config.global_batch = config.batch;
  return config;
}

SourceSplit numbered_split(const std::string& name, int count, std::size_t image_bytes) {
  SourceSplit split{.name = name, .open_pixels = [=]() -> PixelReader {
                      return [=, next = 0](std::span<std::uint8_t> pixels) mutable {
                        for (std::size_t at = 0; at < pixels.size(); at += image_bytes, ++next) {
                          std::fill_n(&pixels[at], image_bytes, 7 * next);
                          pixels[at] = next % 256;
                          pixels[at + 1] = next / 256;
                        }
                      };
                    }};
  for (int i = 0; i < count; ++i) {
    split.labels.push_back(i % 3);
  }
  return split;
}

}  // namespace

TempFolder::TempFolder() {
  std::string name = testing::TempDir() + "convoy-XXXXXX";
  path_ = ::mkdtemp(name.data());
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Network tiny_resnet() {
  constexpr Window k3x3{3, 3, 1, 1};
  constexpr Window kHalve{3, 3, 2, 1};
  Network net("tiny-resnet", {1, 11, 9, 3}, ConvInit::kaiming_fan_out);
  net.add(Layer{"stem", "stem_bn", 6, k3x3, true, kHalve});
  net.add(Residual{{{"a1", "a1_bn", 5, k3x3, true}, {"a2", "a2_bn", 6, k3x3}}});
  net.add(Residual{
      {{"b1", "b1_bn", 4, {}, true}, {"b2", "b2_bn", 4, kHalve, true}, {"b3", "b3_bn", 10, {}}},
      Layer{"down", "down_bn", 10, {.stride = 2}}});
  net.add(GlobalAveragePool{});
  net.add({.name = "fc", .channels = 5, .linear = true});
  return net;
}

Network tiny_cnn() {
  Network net("tiny-cnn", {1, 7, 10, 1}, ConvInit::module_default);
  net.add({.name = "conv1",
           .channels = 6,
           .window = {3, 3, 1, 1},
           .relu = true,
           .pool = Window{2, 2, 2}});
  net.add({.name = "conv2", .channels = 5, .window = {3, 3, 1, 1}, .relu = true});
  net.add({.name = "fc1", .channels = 11, .relu = true, .linear = true});
  net.add({.name = "fc2", .channels = 3, .linear = true});
  return net;
}

Rig::Rig(Backend& backend, const Network& network, StepConfig config)
    : engine(backend, network, alone(config), 1), classes_(network.classes()) {
  start_synthetic(engine, network, 1);
}

void Rig::fill(std::uint64_t seed) { fill_at_random(engine.batches()[0], classes_, seed); }

StepState Rig::step(double lr) {
  engine.train(0, lr);
  return engine.collect(0);
}

Source numbered_source(int train, int val) {
  Source source{.image = {1, 4, 6, 1}, .classes = {"zero", "één", "two"}};
  source.splits.push_back(numbered_split("train", train, source.image.elements()));
  if (val > 0) {
    source.splits.push_back(numbered_split("val", val, source.image.elements()));
  }
  return source;
}

}  // namespace convoy::test
