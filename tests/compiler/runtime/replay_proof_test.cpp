// The proof of a graph, on deep networks in bf16, whose own noise is the largest. The CPU's eager
// launch stands for the replay.
#include "compiler/runtime/replay_proof.h"

#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/lower/programs.h"
#include "compiler/model/zoo.h"
#include "compiler/runtime/executor.h"
#include "compiler/runtime/step_plan.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

class ReplayProofOf : public testing::TestWithParam<std::string> {
 protected:
  ReplayProofOf() {
    state_.clear();
    step_.bind(state_.base(), arena_.get());
    refresh_.bind(state_.base(), arena_.get());
  }

  // What the proof finds in a replay that loses this filter's gradient, if one is named. One that
  // is not `exact` has another last bit in its loss, as after sums with atomics.
  std::string verdict(const std::string& lost, bool exact = true) {
    const Work eager = [&] { step_.launch_all(); };
    const Work replay = [&] {
      eager();
      auto step = state_.read_record<StepState>(plan_.layout.step);
      step.loss *= exact ? 1 : 1 + 1e-6;
      state_.write_record(plan_.layout.step, step);
      for (const auto& [parameter, first, padded] : plan_.layout.slots()) {
        if (parameter.name == lost) {
          const Tensor gradient = plan_.layout.gradients.slice(first, padded.elements());
          backend_->clear(state_.address(gradient), gradient.bytes(), Lane::compute);
        }
      }
    };
    const ReplayRig rig{state_,
                        plan_.layout,
                        plan_.config,
                        10,
                        true,
                        plan_.layout.batch.images,
                        [&] { refresh_.run(); }};
    return find_replay_fault(rig, eager, replay).value_or("");
  }

 private:
  std::unique_ptr<World> world_ = solo_world();
  std::unique_ptr<Backend> backend_ = make_cpu_backend(*world_, 1);
  StepPlan plan_{*backend_,
                 build_model(GetParam(), {1, 64, 64, 3}, 10),
                 {.batch = 4, .global_batch = 4, .precision = Precision::bf16}};
  Executor step_{*backend_, plan_.training.front()};
  Executor refresh_{*backend_, refresh_program(plan_.layout)};
  DeviceState state_{*backend_, plan_.layout};
  Allocation arena_ = backend_->allocate(step_.program().arena_bytes, Place::device);
};

TEST_P(ReplayProofOf, NoticesALostGradient) {
  EXPECT_EQ(verdict("", false), "");
  EXPECT_THAT(verdict("layer3.5.conv2.weight"), testing::HasSubstr("layer3.5.conv2.weight"));
  EXPECT_THAT(verdict("layer2.1.conv1.weight", false), testing::HasSubstr("layer2.1.conv1.weight"));
}

INSTANTIATE_TEST_SUITE_P(Deep, ReplayProofOf, testing::Values("resnet50", "resnet110"));

}  // namespace
}  // namespace convoy
