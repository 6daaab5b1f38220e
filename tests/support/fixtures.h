// What several tests need: folders, error messages, small networks and small datasets.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "base/file.h"
#include "compiler/graph/graph.h"
#include "compiler/runtime/engine.h"
#include "data/pack/source.h"

namespace convoy::test {

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const Path& path() const { return path_; }
  Path operator/(const std::string& name) const { return path_ / name; }

 private:
  Path path_;
};

// Matches a function that throws an InputError with this in its message.
inline auto refuses(const std::string& words) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
}

// The network of a model file with these layers.
Graph from_layers(const std::string& layers, Shape image, int classes);
// Every kind of layer with a norm: a pooled stem, an identity block and a projecting bottleneck.
Graph tiny_resnet();
// Every kind of layer with a bias. Neither network's channel counts are multiples of eight.
Graph tiny_cnn();

// An engine with one slot, started on initial weights.
class Rig {
 public:
  Rig(Backend& backend, const Graph& network, StepConfig config);

  // Fills the slot with the batch that `seed` stands for.
  void fill(std::uint64_t seed);
  StepState step(double lr);

  Engine engine;

 private:
  int classes_;
};

// Sample i has the label i % 3, and its first two pixels spell i.
Source numbered_source(int train, int val);

}  // namespace convoy::test
