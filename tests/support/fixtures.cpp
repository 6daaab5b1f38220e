#include "tests/support/fixtures.h"

#include <cstdlib>

#include "compiler/model/zoo.h"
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

Graph from_layers(const std::string& layers, Shape image, int classes) {
  return build_network({"tiny.toml", "init = \"kaiming\"\nlayers = [" + layers + "]"}, image,
                       classes);
}

Graph tiny_resnet() {
  return from_layers(R"(
      { type = "conv", channels = 6 }, { type = "norm" }, { type = "relu" },
      { type = "maxpool", size = 3, stride = 2, padding = 1 },
      { type = "residual", layers = [
        { type = "conv", channels = 5 }, { type = "norm" }, { type = "relu" },
        { type = "conv", channels = 6 }, { type = "norm" } ] },
      { type = "residual", layers = [
        { type = "conv", channels = 4, size = 1 }, { type = "norm" }, { type = "relu" },
        { type = "conv", channels = 4, stride = 2 }, { type = "norm" }, { type = "relu" },
        { type = "conv", channels = 10, size = 1 }, { type = "norm" } ] },
      { type = "avgpool", global = true }, { type = "linear" })",
                     {1, 11, 9, 3}, 5);
}

Graph tiny_cnn() {
  const ModelSpec spec{"tiny-cnn.toml", R"(layers = [
      { type = "conv", channels = 6 }, { type = "relu" }, { type = "maxpool" },
      { type = "conv", channels = 5 }, { type = "relu" },
      { type = "linear", channels = 11 }, { type = "relu" }, { type = "linear" }])"};
  return build_network(spec, {1, 7, 10, 1}, 3);
}

Rig::Rig(Backend& backend, const Graph& network, StepConfig config)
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
