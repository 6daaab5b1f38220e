// The reference's backward pass against finite differences of its forward pass, in fp64.
#include <cmath>

#include "compiler/backend/reference/reference_backend.h"
#include "compiler/plan/programs.h"
#include "kernels/common/random.h"
#include "tests/support/devices.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

// Runs forward and backward on the rig's state, watching the ReLU masks and pooling winners.
class Probe {
 public:
  Probe(Backend& backend, const Network& network)
      : rig_(backend, network, kConfig),
        executor_(backend, training_program(network, kConfig, layout())),
        arena_(backend.allocate(executor_.program().arena_bytes, Place::device)) {
    rig_.step(0);  // leaves the batch and a learning rate of zero on the device
    executor_.bind(state().base(), arena_.get());
  }

  const StateLayout& layout() const { return rig_.engine.layout(); }
  DeviceState& state() { return rig_.engine.state(); }

  struct Outcome {
    double loss;
    std::vector<std::byte> decisions;
  };

  Outcome at(const std::vector<double>& weights) {
    state().write_values(layout().weights, weights);
    const Program& program = executor_.program();
    std::vector<std::byte> decisions;
    for (std::size_t i = 0; i < program.instructions.size(); ++i) {
      executor_.launch(i);
      for (const auto& [tensor, access] : uses_of(program.instructions[i].op)) {
        if (access == Access::write && tensor.type == DType::u8) {
          const std::byte* bytes = arena_.get() + program.buffers[tensor.buffer].offset;
          decisions.insert(decisions.end(), bytes, bytes + tensor.bytes());
        }
      }
    }
    return {test::read_values(state(), layout().loss)[0], decisions};
  }

 private:
  static inline const StepConfig kConfig{
      .batch = 3, .global_batch = 3, .precision = Precision::fp64};

  test::Rig rig_;
  Executor executor_;
  Allocation arena_;
};

// Calls visit(index in the flat buffer) for a slot's elements, but not its padding.
template <class Visit>
void for_each_real(const Slot& slot, Visit visit) {
  const Shape& shape = slot.parameter.shape;
  for (std::int64_t i = 0; slot.parameter.role != Role::statistic && i < shape.elements(); ++i) {
    visit(slot.first + i / shape.c * slot.padded.c + i % shape.c);
  }
}

// Each parameter is moved along several random directions.
void check_gradients(const Network& network) {
  constexpr double kStep = 1e-6;
  const auto world = solo_world();
  const auto backend = make_reference_backend(*world);
  Probe probe(*backend, network);
  const kernels::Random random(5, kernels::Purpose::synthetic, 0);
  std::uint64_t counter = 0;

  // Away from gamma = 1 and beta = 0, where some mistakes would not show.
  std::vector<double> weights = test::read_values(probe.state(), probe.layout().weights);
  for (const Slot& slot : probe.layout().slots()) {
    for_each_real(slot,
                  [&](std::int64_t i) { weights[i] += 0.4 * (random.uniform(counter++) - 0.5); });
  }
  const Probe::Outcome centre = probe.at(weights);
  const std::vector<double> gradients = test::read_values(probe.state(), probe.layout().gradients);

  for (const Slot& slot : probe.layout().slots()) {
    int accepted = 0;
    for (int attempt = 0; attempt < 4 && slot.parameter.role != Role::statistic; ++attempt) {
      std::vector<double> above = weights;
      std::vector<double> below = weights;
      double slope = 0;
      for_each_real(slot, [&](std::int64_t i) {
        const double direction = 2 * random.uniform(counter++) - 1;
        above[i] += kStep * direction;
        below[i] -= kStep * direction;
        slope += gradients[i] * direction;
      });
      const Probe::Outcome high = probe.at(above);
      const Probe::Outcome low = probe.at(below);
      if (high.decisions == centre.decisions && low.decisions == centre.decisions) {
        EXPECT_NEAR((high.loss - low.loss) / (2 * kStep), slope, 1e-9 + 1e-7 * std::abs(slope))
            << slot.parameter.name;
        accepted += std::abs(slope) > 1e-5 ? 1 : 0;
      }
    }
    EXPECT_TRUE(accepted >= 2 || slot.parameter.role == Role::statistic) << slot.parameter.name;
  }
}

TEST(Reference, GradientsOfLayersWithBiasesMatchFiniteDifferences) {
  check_gradients(test::tiny_cnn());
}

TEST(Reference, GradientsOfResidualBlocksMatchFiniteDifferences) {
  check_gradients(test::tiny_resnet());
}

}  // namespace
}  // namespace convoy
