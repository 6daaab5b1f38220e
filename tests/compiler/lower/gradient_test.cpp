// The reference's backward pass against finite differences of its forward pass, and rewritten
// programs against plain ones, in fp64.
#include <cmath>
#include <set>

#include "compiler/backend/reference/reference_backend.h"
#include "compiler/lower/programs.h"
#include "compiler/nodes/kinds.h"
#include "compiler/plan/conv_problem.h"
#include "kernels/common/random.h"
#include "tests/support/devices.h"
#include "tests/support/fixtures.h"
#include "tests/support/random_graphs.h"

namespace convoy {
namespace {

// Runs forward and backward on the rig's state, watching the ReLU masks, the pooling winners, and
// which side of their kinks other activations are on.
class Probe {
 public:
  Probe(Backend& backend, const Graph& network, const StepConfig& config)
      : rig_(backend, network, config),
        executor_(backend, training_program(network, rig_.engine.config(), layout())),
        arena_(backend.allocate(executor_.program().arena_bytes, Place::device)) {
    rig_.step(0);  // leaves the batch and a learning rate of zero on the device
    executor_.bind(state().base(), arena_.get());
  }

  const StateLayout& layout() const { return rig_.engine.layout(); }
  std::size_t length() const { return executor_.program().instructions.size(); }
  template <class Kind>
  bool has() const {
    return std::ranges::any_of(executor_.program().instructions, [](const Instruction& each) {
      return std::holds_alternative<Kind>(each.op);
    });
  }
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
      const Op& op = program.instructions[i].op;
      if (const auto* activate = std::get_if<Activate>(&op)) {
        note_sides(activate->input, decisions);
      } else if (const auto conv = conv_problem(op); conv && conv->prologue.present) {
        note_sides(conv->prologue.of(conv->x), decisions);
      }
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
  std::vector<double> read(const Tensor& tensor, double if_absent = 0) {
    if (!tensor) {
      return {if_absent};
    }
    const std::byte* base = tensor.buffer == kStateBuffer
                                ? state().base()
                                : arena_.get() + executor_.program().buffers[tensor.buffer].offset;
    return read_elements(tensor.type, base + tensor.offset, tensor.elements());
  }

  void note_sides(const Activated& op, std::vector<std::byte>& decisions) {
    const std::vector<double> scale = read(op.scale, 1);
    const std::vector<double> shift = read(op.shift);
    for (std::size_t i = 0; const double x : read(op.x)) {
      const double z = x * scale[i % scale.size()] + shift[i % shift.size()];
      decisions.push_back(static_cast<std::byte>(
          std::ranges::count_if(std::array{-3, 0, 3, 6}, [&](int kink) { return z > kink; })));
      ++i;
    }
  }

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

StepConfig in_fp64(Fusion fusion) {
  return {.batch = 3, .global_batch = 3, .precision = Precision::fp64, .fusion = fusion};
}

// Away from gamma = 1 and beta = 0, where some mistakes would not show.
std::vector<double> shaken_weights(Probe& probe) {
  const kernels::Random random(4, kernels::Purpose::synthetic, 0);
  std::vector<double> weights = test::read_values(probe.state(), probe.layout().weights);
  for (const Slot& slot : probe.layout().slots()) {
    for_each_real(slot, [&](std::int64_t i) { weights[i] += 0.4 * (random.uniform(i) - 0.5); });
  }
  return weights;
}

// Each parameter is moved along several random directions. Returns those for which fewer than two
// had a slope to speak of, and crossed no kink. `noise` is the rounding of the loss.
std::vector<std::string> check_gradients(const Graph& network, Fusion fusion, int attempts = 4,
                                         double noise = 1e-15) {
  constexpr double kStep = 1e-6;
  const auto world = solo_world();
  const auto backend = make_reference_backend(*world);
  Probe probe(*backend, network, in_fp64(fusion));
  const kernels::Random random(5, kernels::Purpose::synthetic, 0);
  std::uint64_t counter = 0;
  const std::vector<double> weights = shaken_weights(probe);
  const Probe::Outcome centre = probe.at(weights);
  const std::vector<double> gradients = test::read_values(probe.state(), probe.layout().gradients);

  std::vector<std::string> doubtful;
  for (const Slot& slot : probe.layout().slots()) {
    int accepted = 0;
    for (int attempt = 0; attempt < attempts && slot.parameter.role != Role::statistic; ++attempt) {
      std::vector<double> direction(weights.size());
      double slope = 0;
      for_each_real(slot, [&](std::int64_t i) {
        direction[i] = 2 * random.uniform(counter++) - 1;
        slope += gradients[i] * direction[i];
      });
      bool crosses = false;
      const auto loss_at = [&](double step) {
        std::vector<double> moved = weights;
        for_each_real(slot, [&](std::int64_t i) { moved[i] += step * direction[i]; });
        const Probe::Outcome outcome = probe.at(moved);
        crosses = crosses || outcome.decisions != centre.decisions;
        return outcome.loss;
      };
      const auto difference = [&](double step) {
        return (loss_at(step) - loss_at(-step)) / (2 * step);
      };
      const double measured = difference(kStep);
      const double allowed = noise / kStep + 1e-7 * std::abs(slope);
      // Behind a norm of nearly equal values, the differences do not agree among themselves.
      const auto is_unsteady = [&] {
        return std::abs(difference(2 * kStep) - measured) > std::abs(measured - slope) / 2;
      };
      if (!crosses && (std::abs(measured - slope) <= allowed || !is_unsteady())) {
        EXPECT_NEAR(measured, slope, allowed) << slot.parameter.name;
        accepted += std::abs(slope) > std::max(1e-5, 1e3 * noise / kStep) ? 1 : 0;
      }
    }
    if (accepted < 2 && slot.parameter.role != Role::statistic) {
      doubtful.push_back(slot.parameter.name);
    }
  }
  return doubtful;
}

TEST(Reference, GradientsOfLayersWithBiasesMatchFiniteDifferences) {
  EXPECT_THAT(check_gradients(test::tiny_cnn(), Fusion::all), testing::IsEmpty());
}

TEST(Reference, GradientsOfResidualBlocksMatchFiniteDifferences) {
  EXPECT_THAT(check_gradients(test::tiny_resnet(), Fusion::all), testing::IsEmpty());
}

constexpr int kGraphs = 60;

TEST(RandomGraphs, HaveEveryTypeOfLayer) {
  std::string all;
  for (int seed = 0; seed < kGraphs; ++seed) {
    all += test::RandomGraph(seed).spec.description;
  }
  for (const LayerKind& kind : kLayerKinds) {
    EXPECT_THAT(all, testing::HasSubstr(std::string("type=\"") + kind.type + '"'));
  }
}

// A few parameters have no slope, such as a bias before a norm. Norms of values far from zero,
// which these graphs have, take two of the digits of the loss.
TEST(RandomGraphs, MatchFiniteDifferencesFusedAndPlain) {
  std::size_t parameters = 0;
  std::size_t doubtful = 0;
  for (int seed = 0; seed < kGraphs; ++seed) {
    const test::RandomGraph random(seed);
    SCOPED_TRACE(random.spec.description);
    const Graph network = random.build();
    for (const Fusion fusion : {Fusion::all, Fusion::none}) {
      doubtful += check_gradients(network, fusion, 2, 1e-13).size();
      parameters += parameters_of(network).size();
    }
  }
  EXPECT_LT(doubtful, parameters / 10);
}

TEST(RandomGraphs, GiveTheSameGradientsFusedAndPlainAndWhenRecomputing) {
  const auto world = solo_world();
  const auto backend = make_reference_backend(*world);
  int shortened = 0;
  int folded = 0;
  int packed = 0;
  for (int seed = 0; seed < 3 * kGraphs; ++seed) {
    const test::RandomGraph random(seed);
    SCOPED_TRACE(random.spec.description);
    const Graph network = random.build();
    std::set<std::size_t> lengths;
    const auto gradients_with = [&](Fusion fusion, bool recompute) {
      StepConfig config = in_fp64(fusion);
      config.recompute = recompute;
      Probe probe(*backend, network, config);
      probe.at(shaken_weights(probe));
      folded += !recompute && probe.has<FoldNorm>() ? 1 : 0;
      packed += !recompute && probe.has<PackFilter>() ? 1 : 0;
      lengths.insert(recompute ? *lengths.begin() : probe.length());
      return test::read_values(probe.state(), probe.layout().gradients);
    };
    const std::vector<double> plain = gradients_with(Fusion::none, false);
    const std::vector<double> fused = gradients_with(Fusion::all, false);
    const double largest =
        std::abs(std::ranges::max(plain, {}, [](double g) { return std::abs(g); }));
    for (std::size_t i = 0; i < plain.size(); ++i) {
      ASSERT_NEAR(fused[i], plain[i], 1e-11 * largest) << i;
    }
    EXPECT_TRUE(gradients_with(Fusion::none, true) == plain);
    EXPECT_TRUE(gradients_with(Fusion::all, true) == fused);
    shortened += lengths.size() > 1 ? 1 : 0;
  }
  EXPECT_GT(shortened, 2 * kGraphs);
  EXPECT_GT(folded, kGraphs / 2);
  EXPECT_GT(packed, 5);
}

}  // namespace
}  // namespace convoy
