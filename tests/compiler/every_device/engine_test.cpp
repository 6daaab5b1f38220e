#include <cmath>
#include <valarray>

#include "compiler/runtime/host_state.h"
#include "compiler/runtime/rewrite_proof.h"
#include "run/metrics/prediction.h"
#include "tests/support/devices.h"
#include "tests/support/fixtures.h"
#include "tests/support/random_graphs.h"

namespace convoy {
namespace {

using test::Rig;

class Training : public test::DeviceTest {
 protected:
  static StepConfig config(Optimizer optimizer = {.momentum = 0.9, .weight_decay = 0.01}) {
    return {.batch = 9,
            .precision = precision(),
            .optimizer = optimizer,
            .scaling = {.dynamic = precision() == Precision::fp16, .initial = 256}};
  }
  // The reference rounds at the same points, so it is rare for a rounding to differ.
  static double tolerance() { return precision() == Precision::fp32 ? 2e-5 : 1e-2; }
};

TEST_P(Training, FollowsTheReferenceUnderAChangingLearningRate) {
  for (const Graph& network : {test::tiny_cnn(), test::tiny_resnet()}) {
    Rig ours(*subject, network, config());
    Rig theirs(*reference, network, config());
    for (int step = 0; step < 6; ++step) {
      ours.fill(step / 2);
      theirs.fill(step / 2);
      const double lr = step % 2 == 0 ? 0.1 : 0.001;
      EXPECT_NEAR(ours.step(lr).loss, theirs.step(lr).loss, tolerance())
          << network.name() << " " << step;
    }
    for (Rig* rig : {&ours, &theirs}) {
      rig->engine.evaluate(0);
      rig->engine.collect(0);
    }
    const auto mean_loss = [&](Rig& rig) {
      double loss = 0;
      for (int position = 0; position < 8; ++position) {
        std::vector<double> logits = rig.engine.output(0, rig.engine.layout().logits, position);
        logits.resize(network.classes());
        loss -= Softmax(logits).log_probability(logits[rig.engine.batches()[0].labels[position]]);
      }
      return loss / 8;
    };
    EXPECT_NEAR(mean_loss(ours), mean_loss(theirs), tolerance());
  }
}

// After one step these are the gradients, without the padding that back ends differ in.
std::valarray<float> momenta_of(Rig& rig) {
  const Allocation host = rig.engine.state().allocate_host_copy();
  rig.engine.state().copy_to_host(host.get());
  std::vector<float> all;
  for (auto& [name, tensor] : HostState(rig.engine.layout(), host.get()).moments()) {
    std::ranges::copy(tensor.as<float>(), std::back_inserter(all));
  }
  return {all.data(), all.size()};
}

double distance(Rig& ours, Rig& theirs) {
  const std::valarray<float> expected = momenta_of(theirs);
  const std::valarray<float> error = momenta_of(ours) - expected;
  return std::sqrt((error * error).sum() / (expected * expected).sum());
}

// Against the reference in the same precision, which rounds at the same points.
// The CPU merges narrow groups, at times into one, and applies the activation before them itself.
TEST_P(Training, FollowsTheReferenceThroughAnActivationAndAnyGroups) {
  for (const int groups : {2, 3, 4, 8}) {
    for (const int width : {1, 2, 4, 8, 12, 24}) {
      if (GetParam().device != "cpu" && (groups != 2 || width != 8)) {
        continue;
      }
      std::string text = fmt::format(R"(layers = [{{type="conv",channels={}}},)", groups * width);
      for (const char* window :
           {"size=3", "size=1", "size=3,stride=2", "size=1,stride=2", "size=3,padding=0"}) {
        text += fmt::format(R"({{type="norm"}},{{type="silu"}},)"
                            R"({{type="conv",channels={},groups={},bias=false,{}}},)",
                            groups * width, groups, window);
      }
      text += R"({type="linear"}])";
      SCOPED_TRACE(text);
      const Graph network = build_network({"groups.toml", text}, {1, 11, 9, 3}, 5);
      Rig ours(*subject, network, config());
      Rig theirs(*reference, network, config());
      EXPECT_NEAR(ours.step(0).loss, theirs.step(0).loss, tolerance());
      EXPECT_LT(distance(ours, theirs), precision() == Precision::fp32 ? 1e-4 : 3e-2);
    }
  }
}

TEST_P(Training, FollowsTheReferenceOnRandomGraphsWithEachTechnique) {
  const int graphs = GetParam().device == "cpu" ? 60 : 8;
  for (int i = 0; i < graphs; ++i) {
    const int seed = i + graphs * static_cast<int>(precision());
    test::RandomGraph random(seed);
    SCOPED_TRACE(random.spec.description);
    if (i % 4 == 3 && !parameters_of(random.build()).front().classifies) {
      const std::string first = parameters_of(random.build()).front().name;
      random.spec.frozen = {first.substr(0, first.find('.'))};
    }
    StepConfig own = config({.momentum = 0.9});
    own.batch = 6;
    own.micro_batches = i % 4 == 1 ? 2 : 1;
    own.recompute = i % 4 == 2;
    own.fusion = std::array{Fusion::none, Fusion::automatic, Fusion::all}.at(i % 3);
    Rig ours(*subject, random.build(), own);
    Rig theirs(*reference, random.build(), own);
    const bool overflows = theirs.step(0).skipped != 0;
    ASSERT_EQ(ours.step(0).skipped != 0, overflows);
    if (!overflows) {
      double error = distance(ours, theirs);
      // TF32 lets an engine round, and does not make it. Back ends also differ in what they fold,
      // so one may round an element across a ReLU's kink where the other does not.
      if (precision() == Precision::tf32 ||
          (precision() == Precision::bf16 && own.fusion == Fusion::all)) {
        own.precision = Precision::fp32;
        Rig unrounded(*reference, random.build(), own);
        unrounded.step(0);
        error = std::min(error, distance(ours, unrounded));
      }
      EXPECT_LT(error, precision() == Precision::fp32 ? 1e-4 : 3e-2);
    }
  }
}

TEST_P(Training, ProvesItsRewritesAgainstPlainBlocks) {
  const Graph network = test::from_layers(R"(
      { type = "conv", channels = 12 }, { type = "relu" }, { type = "maxpool" },
      { type = "conv", channels = 5 }, { type = "norm" }, { type = "hardswish" },
      { type = "residual", layers = [{ type = "conv", channels = 9 }, { type = "norm" }] },
      { type = "linear" })",
                                          {1, 9, 7, 3}, 2);
  for (const bool trains : {true, false}) {
    StepConfig own = config();
    own.trains = trains;
    const std::vector<RewriteProof> proofs = rewrite_proofs(*subject, network, own);
    EXPECT_EQ(proofs.size(), 3);
    for (const RewriteProof& proof : proofs) {
      EXPECT_EQ(proof.find_fault().value_or(""), "") << proof.block;
    }
  }
}

TEST_P(Training, LearnsABatchByHeart) {
  Rig rig(*subject, test::tiny_resnet(), config({.kind = OptimizerKind::adam}));
  const double first = rig.step(0.03).loss;
  double last = first;
  for (int step = 0; step < 20; ++step) {
    last = rig.step(0.03).loss;
  }
  EXPECT_LT(last, first / 4);
}

TEST_P(Training, KeepsPaddingAtZero) {
  Rig rig(*subject, test::tiny_resnet(),
          config({.kind = OptimizerKind::adamw, .weight_decay = 0.1}));
  for (int step = 0; step < 3; ++step) {
    rig.step(0.01);
  }
  // Padding does not survive the trip through PyTorch's layout.
  DeviceState& state = rig.engine.state();
  const std::vector<double> trained = test::read_values(state, rig.engine.layout().weights);
  const Allocation host = state.allocate_host_copy();
  state.copy_to_host(host.get());
  state.copy_from_host(
      rig.engine.initial_state(HostState(rig.engine.layout(), host.get()).weights()).data());
  EXPECT_EQ(test::read_values(state, rig.engine.layout().weights), trained);
}

TEST_P(Training, ASkippedStepChangesNothingButTheScale) {
  StepConfig overflowing = config({.kind = OptimizerKind::adam});
  overflowing.scaling = {.dynamic = true,
                         .initial = precision() == Precision::fp16 ? 0x1p30 : 0x1p140,
                         .ceiling = 0x1p140};
  Rig rig(*subject, test::tiny_resnet(), overflowing);
  const StateLayout& layout = rig.engine.layout();
  const auto snapshot = [&] {
    std::vector<std::vector<std::byte>> parts;
    for (const Tensor& part : {layout.weights, layout.filters, layout.running, layout.first_moment,
                               layout.second_moment}) {
      parts.push_back(rig.engine.state().read_bytes(part));
    }
    return parts;
  };
  const auto before = snapshot();
  StepState state = rig.step(0.01);
  EXPECT_TRUE(std::isfinite(state.loss));
  EXPECT_EQ(state.skipped, 1);
  EXPECT_EQ(state.updates, 0);
  EXPECT_EQ(state.loss_scale, overflowing.scaling.initial / 2);
  EXPECT_TRUE(snapshot() == before);

  for (int step = 0; step < 30 && state.skipped != 0; ++step) {
    state = rig.step(0.01);
  }
  EXPECT_EQ(state.updates, 1);
  const auto after = snapshot();
  for (std::size_t part = 0; part < before.size(); ++part) {
    EXPECT_TRUE(after[part] != before[part]) << part;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Training, testing::ValuesIn(test::all_targets()));

}  // namespace
}  // namespace convoy
