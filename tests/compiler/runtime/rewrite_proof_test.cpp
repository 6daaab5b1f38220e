// The proof of a rewrite, on a CPU whose fused operations are made to go wrong.
#include "compiler/runtime/rewrite_proof.h"

#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/backend/host/host_backend.h"
#include "compiler/lower/rewrites.h"
#include "compiler/model/zoo.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

class Miscompiling final : public HostBackend {
 public:
  Miscompiling(World& world, std::function<void(Op&)> spoil)
      : HostBackend(world), cpu_(make_cpu_backend(world, 2)), spoil_(std::move(spoil)) {}

  Traits traits() const override { return cpu_->traits(); }

 private:
  Kernel prepare_compute(const Op& op) override {
    Op spoilt = op;
    spoil_(spoilt);
    return cpu_->prepare(spoilt);
  }

  std::unique_ptr<Backend> cpu_;
  std::function<void(Op&)> spoil_;
};

std::set<std::string> disproved(const char* model, Precision precision,
                                const std::function<void(Op&)>& spoil,
                                StepConfig config = {.batch = 3}) {
  config.precision = precision;
  const auto world = solo_world();
  Miscompiling backend(*world, spoil);
  std::set<std::string> wrong;
  for (const RewriteProof& proof :
       rewrite_proofs(backend, build_model(model, {1, 48, 40, 3}, 10), config)) {
    if (const auto fault = proof.find_fault()) {
      wrong.insert(proof.rewrite);
    }
  }
  return wrong;
}

template <class Kind>
auto in(void (*spoil)(Kind&)) {
  return [spoil](Op& op) {
    if (auto* kind = std::get_if<Kind>(&op)) {
      spoil(*kind);
    }
  };
}

TEST(RewriteProof, PassesEveryBlockOfEachFamily) {
  for (const char* model : {"simple-cnn", "resnet50d", "regnety_008", "mobilenetv2_100",
                            "mobilenetv3_small_100", "efficientnet_b0", "convnext_atto"}) {
    for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::fp16}) {
      EXPECT_THAT(disproved(model, precision, [](Op& /*op*/) {}), testing::IsEmpty())
          << model << " " << name_of(precision);
    }
  }
}

TEST(RewriteProof, OffersTheLargestBlockOfAGateForARace) {
  const auto world = solo_world();
  int gates = 0;
  Miscompiling backend(*world,
                       [&](Op& op) { gates += std::holds_alternative<Squeeze>(op) ? 1 : 0; });
  std::vector<std::string> raced;
  for (const RewriteProof& proof :
       rewrite_proofs(backend, build_model("efficientnet_b0", {1, 48, 40, 3}, 10), {.batch = 3})) {
    if (proof.with_block) {
      raced.push_back(proof.place);
      const auto gates_prepared = [&](bool rewritten) {
        gates = 0;
        proof.with_block(rewritten, [](const Work& work) { work(); });
        return gates;
      };
      EXPECT_EQ(gates_prepared(true), gates_prepared(false) + 1);
    }
  }
  EXPECT_THAT(raced, testing::ElementsAre(testing::StartsWith("blocks.1.1.")));
}

TEST(RewriteProof, BlamesTheRewriteWhoseKernelIsWrong) {
  using testing::ElementsAre;
  constexpr Precision kCoarsest = Precision::bf16;
  const auto forgets_relu = in<MaxPool>([](MaxPool& op) { op.relu = false; });
  EXPECT_THAT(disproved("resnet18", kCoarsest, forgets_relu), ElementsAre("pool-rewrite"));
  const auto mixes_norms_up = in<BnGradApply>(
      [](BnGradApply& op) { op.norms[1].dgamma = op.norms[1].x ? op.norms[0].dgamma : Tensor{}; });
  EXPECT_THAT(disproved("resnet18", kCoarsest, mixes_norms_up), ElementsAre("residual-rewrite"));
  const auto forgets_shift = in<ActivateGrad>(
      [](ActivateGrad& op) { op.input.shift = op.gate ? op.input.shift : Vector{}; });
  EXPECT_THAT(disproved("efficientnet_b0", kCoarsest, forgets_shift),
              ElementsAre("activation-rewrite"));
  const auto forgets_pixels =
      in<SqueezeGradReduce>([](SqueezeGradReduce& op) { op.per_pixel = 1; });
  EXPECT_THAT(disproved("regnety_008", kCoarsest, forgets_pixels), ElementsAre("gate-rewrite"));
  const auto forgets_bias = in<LayerNormGrad>([](LayerNormGrad& op) { op.bias = {}; });
  EXPECT_THAT(disproved("convnext_atto", kCoarsest, forgets_bias),
              ElementsAre("layer-norm-rewrite"));
}

const StepConfig kWithAll{.batch = 3, .folding = Folding::all, .packs_stem = true};

TEST(RewriteProof, PassesEveryFoldAndStem) {
  for (const char* model : {"resnet50", "resnet50d", "mobilenetv2_100", "convnext_atto"}) {
    for (const Precision precision : {Precision::fp32, Precision::bf16}) {
      int products = 0;
      const auto count = [&](Op& op) { products += std::holds_alternative<Matmul>(op) ? 1 : 0; };
      EXPECT_THAT(disproved(model, precision, count, kWithAll), testing::IsEmpty())
          << model << " " << name_of(precision);
      EXPECT_GT(products, 0);
    }
  }
}

TEST(RewriteProof, OffersEachShapeOfAFoldOrAStemForARace) {
  const auto world = solo_world();
  int own_ops = 0;
  Miscompiling backend(*world, [&](Op& op) {
    own_ops += std::holds_alternative<Matmul>(op) || std::holds_alternative<PackFilter>(op) ? 1 : 0;
  });
  for (const auto& [model, shapes] :
       {std::pair{"resnet50", 9}, {"efficientnet_b0", 8}, {"convnext_atto", 9}}) {
    std::set<std::string> bars;
    for (const RewriteProof& proof :
         rewrite_proofs(backend, build_model(model, {1, 64, 64, 3}, 10), kWithAll)) {
      const auto own_ops_prepared = [&](bool rewritten) {
        own_ops = 0;
        proof.with_block(rewritten, [](const Work& work) { work(); });
        return own_ops;
      };
      if (!proof.bar.empty()) {
        bars.insert(proof.bar);
        EXPECT_GT(own_ops_prepared(true), own_ops_prepared(false)) << proof.bar;
      }
    }
    EXPECT_EQ(bars.size(), shapes) << model;
  }
}

TEST(RewriteProof, ProvesTheStemAtEachSizeAndRacesItAtTheLargest) {
  const auto world = solo_world();
  Miscompiling backend(*world, [](Op& /*op*/) {});
  StepConfig config = kWithAll;
  config.other_images = {{1, 32, 32, 3}, {1, 64, 64, 3}};
  int stems = 0;
  std::vector<std::string> raced;
  for (const RewriteProof& proof :
       rewrite_proofs(backend, build_model("resnet18", {1, 48, 48, 3}, 10), config)) {
    stems += proof.rewrite == "stem-rewrite" ? 1 : 0;
    if (proof.rewrite == "stem-rewrite" && proof.with_block) {
      raced.push_back(proof.block);
    }
  }
  EXPECT_EQ(stems, 3);
  EXPECT_THAT(raced, testing::ElementsAre(testing::HasSubstr("64x64x3")));
}

TEST(RewriteProof, BlamesAFoldOrAStemWhoseKernelIsWrong) {
  const auto blamed = [](const char* model, const std::function<void(Op&)>& spoil) {
    const std::set<std::string> wrong = disproved(model, Precision::bf16, spoil, kWithAll);
    return wrong.size() == 1 ? *wrong.begin() : testing::PrintToString(wrong);
  };
  EXPECT_EQ(blamed("resnet50", in<FoldedGradApply>([](FoldedGradApply& op) { op.count *= 2; })),
            kFoldRewrite);
  EXPECT_EQ(blamed("resnet50", in<BnApply>([](BnApply& op) { op.pivot = {}; })), kFoldRewrite);
  EXPECT_EQ(blamed("resnet50", in<Subsample>([](Subsample& op) { op.window = {}; })), kFoldRewrite);
  EXPECT_EQ(blamed("convnext_atto", in<FoldScale>([](FoldScale& op) { op.gamma = {}; })),
            kFoldRewrite);
  EXPECT_EQ(blamed("resnet18", in<Augment>([](Augment& op) { op.patches.top = 0; })),
            "stem-rewrite");
  EXPECT_EQ(
      blamed("resnet18", in<MaxPoolGrad>([](MaxPoolGrad& op) { op.norm.dgamma = op.norm.dbeta; })),
      "pool-rewrite");
}

}  // namespace
}  // namespace convoy
