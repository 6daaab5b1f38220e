#include <algorithm>

#include "compiler/lower/programs.h"
#include "compiler/model/zoo.h"
#include "compiler/plan/arena.h"
#include "compiler/plan/buckets.h"
#include "compiler/plan/verify.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

constexpr Shape kImageNet{1, 224, 224, 3};
const StepConfig kFourRanks{
    .batch = 8, .global_batch = 32, .ranks = 4, .precision = Precision::bf16};

Program placed(const Graph& network, const StepConfig& config) {
  Program program = training_program(network, config, {network, config});
  place_buffers(program);
  return program;
}

template <class Kind>
auto first_of(Program& program) {
  return std::ranges::find_if(program.instructions, [](const Instruction& i) {
    return std::holds_alternative<Kind>(i.op);
  });
}

TEST(Programs, OfEveryBuiltInModelVerify) {
  for (const std::string& name : model_names()) {
    EXPECT_NO_THROW(verify(placed(build_model(name, {1, 33, 47, 3}, 7), kFourRanks))) << name;
  }
}

TEST(Programs, StillDropBeforeTheClassifierOfAFrozenBackbone) {
  const ModelSpec spec{.name = "resnet20", .dropout = 0.5, .frozen = {"backbone"}};
  Program program = placed(build_network(spec, {1, 32, 32, 3}, 10), kFourRanks);
  EXPECT_NE(first_of<DrawMask>(program), program.instructions.end());
  EXPECT_EQ(first_of<ConvDgrad>(program), program.instructions.end());
}

TEST(Programs, PoolBeforeThePointwiseConvolutionOfATransition) {
  const Graph network = build_model("densenet121", kImageNet, 10);
  const auto side_of_transition = [&](Fusion fusion) {
    const Program program = placed(network, {.batch = 2, .global_batch = 2, .fusion = fusion});
    const auto conv = std::ranges::find_if(program.instructions, [](const Instruction& i) {
      return std::holds_alternative<Conv>(i.op) && i.label == "features.transition1.conv";
    });
    return conv == program.instructions.end() ? 0 : std::get<Conv>(conv->op).x.shape.h;
  };
  EXPECT_EQ(side_of_transition(Fusion::none), 56);
  EXPECT_EQ(side_of_transition(Fusion::all), 28);
}

TEST(Programs, RefuseToNormaliseASingleValue) {
  EXPECT_THAT([] { placed(build_model("resnet18", {1, 28, 28, 1}, 10), {}); },
              test::refuses("at least two samples"));
}

TEST(Programs, HaveTheSameCollectivesWhateverTheShare) {
  const Graph network = build_model("resnet18", kImageNet, 1000);
  StepConfig larger = kFourRanks;
  larger.batch += 1;
  EXPECT_EQ(collective_signature(placed(network, kFourRanks)),
            collective_signature(placed(network, larger)));
  EXPECT_EQ(collective_signature(placed(network, {.batch = 8, .global_batch = 8})), "");
}

TEST(Buckets, CoverTheGradientsAndEndSmall) {
  const StateLayout state(build_model("resnet50", kImageNet, 1000), kFourRanks);
  const std::vector<Bucket> buckets = make_buckets(state, kFourRanks);
  std::int64_t next = 0;
  for (const Bucket& bucket : buckets) {
    EXPECT_EQ(bucket.first, next);
    next += bucket.count;
  }
  EXPECT_EQ(next, state.gradients.elements());
  EXPECT_LT(buckets.back().count, next / 100);
}

TEST(Buckets, AreSummedWhileBackwardGoesOn) {
  for (const char* name : {"simple-cnn", "resnet20", "resnet50"}) {
    Program program = placed(build_model(name, {1, 32, 32, 3}, 10), kFourRanks);
    const auto later =
        std::count_if(first_of<AllReduce>(program), program.instructions.end(),
                      [](const Instruction& i) { return std::holds_alternative<ConvWgrad>(i.op); });
    EXPECT_GE(later, 2) << name;
  }
}

TEST(Arena, IsBarelyLargerThanWhatIsAliveAtOnce) {
  const Program program = placed(build_model("resnet50", kImageNet, 1000), kFourRanks);
  const std::vector<Lifetime> lifetimes = lifetimes_of(program);
  std::vector<std::size_t> alive(program.instructions.size());
  for (std::size_t buffer = 0; buffer < lifetimes.size(); ++buffer) {
    for (std::size_t i = lifetimes[buffer].first; i <= lifetimes[buffer].last; ++i) {
      alive[i] += program.buffers[buffer].bytes;
    }
  }
  EXPECT_LT(program.arena_bytes, std::ranges::max(alive) * 102 / 100);
}

class Verifier : public testing::Test {
 protected:
  void expect_fault(const std::string& words) {
    EXPECT_THAT([&] { verify(program); }, testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  }
  Program program = placed(test::tiny_resnet(), kFourRanks);
};

TEST_F(Verifier, CatchesAReadBeforeTheWrite) {
  std::swap(program.instructions[0], program.instructions[1]);
  expect_fault("nothing has written");
}

TEST_F(Verifier, CatchesAnOperandThatLeavesItsBuffer) {
  std::get<Conv>(first_of<Conv>(program)->op).y.shape.n += 1;
  expect_fault("past the end");
}

TEST_F(Verifier, CatchesLiveTensorsThatOverlap) {
  const Conv conv = std::get<Conv>(first_of<Conv>(program)->op);
  program.buffers[conv.y.buffer].offset = program.buffers[conv.x.buffer].offset;
  expect_fault("overwrites a live buffer");
}

TEST_F(Verifier, CatchesASumThatStartsEarly) {
  first_of<AllReduce>(program)->after = 0;
  expect_fault("races");
}

TEST_F(Verifier, CatchesAnUpdateThatDoesNotWaitForTheSum) {
  first_of<DecideStep>(program)->after.reset();
  expect_fault("races");
}

TEST_F(Verifier, CatchesASumThatIsLeftInFlight) {
  program.instructions.erase(first_of<DecideStep>(program), program.instructions.end());
  expect_fault("never awaited");
}

TEST(GradientVerifier, CatchesAGradientThatIsWrittenTwiceInPartOrNever) {
  const Graph network = test::tiny_cnn();
  const StepConfig config{.batch = 2, .global_batch = 2};
  const StateLayout state(network, config);
  Program whole = training_program(network, config, state);
  const auto backward = first_of<BiasGrad>(whole) - whole.instructions.begin();
  whole.instructions.erase(first_of<DecideStep>(whole), whole.instructions.end());
  EXPECT_NO_THROW(verify_gradients(whole, backward, state));

  const auto expect_fault = [&](const char* words, const auto& plant) {
    Program program = whole;
    plant(program.instructions, first_of<ConvWgrad>(program));
    EXPECT_THAT([&] { verify_gradients(program, backward, state); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  };
  expect_fault("again", [](auto& all, auto wgrad) { all.push_back(Instruction(*wgrad)); });
  expect_fault("in part",
               [](auto& /*all*/, auto wgrad) { std::get<ConvWgrad>(wgrad->op).dw.shape.n /= 2; });
  expect_fault("no gradient to fc2.weight", [](auto& all, auto wgrad) { all.erase(wgrad); });
}

}  // namespace
}  // namespace convoy
