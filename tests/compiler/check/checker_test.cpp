#include "compiler/check/checker.h"

#include <cmath>
#include <set>

#include "compiler/backend/host/host_backend.h"
#include "compiler/backend/reference/reference_backend.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using testing::HasSubstr;
using Tamper = std::function<void(const AvgPool&, const Launch&)>;

// The reference, with a fault after each operation.
class FaultyBackend final : public HostBackend {
 public:
  FaultyBackend(World& world, Tamper tamper)
      : HostBackend(world), inner_(make_reference_backend(world)), tamper_(std::move(tamper)) {}
  Traits traits() const override { return {}; }

 private:
  Kernel prepare_compute(const Op& op) override {
    return {[this, op, kernel = inner_->prepare(op)](const Launch& launch) {
              kernel.run(launch);
              tamper_(std::get<AvgPool>(op), launch);
            },
            16};
  }

  std::unique_ptr<Backend> inner_;
  Tamper tamper_;
};

std::string verdict(const Tamper& tamper, Precision precision = Precision::fp32) {
  const auto world = solo_world();
  FaultyBackend subject(*world, tamper);
  const Case entry{"probe", [](CaseBuilder& b) {
                     return AvgPool{b.activation({3, 2, 2, 8}), b.result({.n = 3, .c = 8})};
                   }};
  return check_case(entry, precision, subject, *make_reference_backend(*world)).value_or("passes");
}

TEST(Checker, PassesWhatIsRight) {
  EXPECT_EQ(verdict([](const AvgPool&, const Launch& launch) { launch.scratch[15] = {}; }),
            "passes");
}

TEST(Checker, FailsAWrongValueOrNaN) {
  EXPECT_THAT(verdict([](const AvgPool& op, const Launch& l) { l.at<float>(op.y)[5] += 1e-4F; }),
              HasSubstr("element 5"));
  EXPECT_THAT(verdict([](const AvgPool& op, const Launch& l) { l.at<float>(op.y)[23] = NAN; }),
              HasSubstr("element 23 is nan"));
}

TEST(Checker, FailsAWriteToAGuardOrAnInputOrPastScratch) {
  EXPECT_THAT(verdict([](const AvgPool& op, const Launch& l) { l.at<float>(op.y)[24] = 0; }),
              HasSubstr("guard"));
  EXPECT_THAT(verdict([](const AvgPool& op, const Launch& l) { l.at<float>(op.x)[0] = 9; }),
              HasSubstr("guard"));
  EXPECT_THAT(verdict([](const AvgPool&, const Launch& l) { l.scratch[16] = {}; }),
              HasSubstr("guard"));
}

TEST(Checker, FailsBiasedRounding) {
  const auto drop_last_bit = [](const AvgPool& op, const Launch& launch) {
    for (std::uint16_t& bits : std::span(launch.at<std::uint16_t>(op.y), 24)) {
      bits &= ~1;
    }
  };
  EXPECT_THAT(verdict(drop_last_bit, Precision::bf16), HasSubstr("rounded otherwise"));
}

TEST(Cases, CoverEveryKindOfOperation) {
  std::set<std::size_t> kinds;
  for (const Case& entry : all_cases({})) {
    CaseBuilder builder(Precision::fp32, 1);
    kinds.insert(entry.build(builder).index());
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<Op>);
}

}  // namespace
}  // namespace convoy
