#include "tests/support/fixtures.h"

#include <cstdlib>

#include "compiler/runtime/synthetic.h"

namespace convoy::test {
namespace {

StepConfig alone(StepConfig config) {
  config.global_batch = config.batch;
  return config;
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
  net.add(Layer{.average = kWholeMap});
  net.add(Layer{.name = "fc", .channels = 5, .linear = true});
  return net;
}

Network tiny_cnn() {
  Network net("tiny-cnn", {1, 7, 10, 1}, ConvInit::module_default);
  net.add(Layer{.name = "conv1",
                .channels = 6,
                .window = {3, 3, 1, 1},
                .relu = true,
                .pool = Window{2, 2, 2}});
  net.add(Layer{.name = "conv2", .channels = 5, .window = {3, 3, 1, 1}, .relu = true});
  net.add(Layer{.name = "fc1", .channels = 11, .relu = true, .linear = true});
  net.add(Layer{.name = "fc2", .channels = 3, .linear = true});
  return net;
}

Rig::Rig(Backend& backend, const Network& network, StepConfig config)
    : engine(backend, {backend, network, alone(std::move(config))}, 1),
      classes_(network.classes()) {
  start_synthetic(engine, network, 1);
}

void Rig::fill(std::uint64_t seed) { fill_at_random(engine.batches()[0], classes_, seed); }

StepState Rig::step(double lr) {
  engine.train(0, lr);
  return engine.collect(0);
}

Source numbered_source(int train, int val) {
  const auto scan = [=](const Emit& emit) {
    for (const auto& [split, count] : {std::pair{SplitName::train, train}, {SplitName::val, val}}) {
      for (int i = 0; i < count; ++i) {
        Image image{{1, 4, 6, 1}, Bytes(24, static_cast<std::uint8_t>(37 * i))};
        image.pixels[0] = i % 256;
        image.pixels[1] = i / 256;
        emit({split, "", std::to_string(i % 3), image});
      }
    }
  };
  return {.scan = scan, .classes = {"zero", "één", "two"}};
}

}  // namespace convoy::test
