#include "run/api/api.h"

#include <ctime>

#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using testing::HasSubstr;

struct Listener final : Observer {
  void info(std::string_view text) override { said += text; }
  void warning(std::string_view text) override { said += text; }
  void on_step(const StepRecord& record) override { after_step(record); }

  std::string said;
  std::function<void(const StepRecord&)> after_step = [](const StepRecord& /*record*/) {};
};

// Nothing that the library does may reach the process's own streams.
class Library : public testing::Test {
 protected:
  Library() {
    pack(test::numbered_source(48, 12), folder / "shards");
    spec.data = folder / "shards";
    spec.out = folder / "run";
    spec.model.name = "simple-cnn";
    spec.epochs = 2;
    spec.batch_size = 8;
    spec.device.kind = DeviceKind::cpu;
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
  }
  ~Library() override {
    const std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_EQ(printed + testing::internal::GetCapturedStdout(), "");
  }

  TrainResult train_with(Environment::Variables variables) {
    return train(Session(listener, Environment(std::move(variables))), spec);
  }

  test::TempFolder folder;
  Listener listener;
  Session session{listener, Environment()};
  TrainSpec spec;
};

TEST_F(Library, PacksTrainsEvaluatesAndPredicts) {
  UnpackSpec unpacking;
  unpacking.shards = *spec.data;
  unpacking.folder = folder / "images";
  ASSERT_EQ(unpack(unpacking, listener), 60);
  PackSpec packing;
  packing.source = unpacking.folder;
  packing.folder = folder / "again";
  EXPECT_THAT(pack(packing, listener).samples, testing::ElementsAre(48, 12, 0));

  spec.data = packing.folder;
  const TrainResult trained = train(session, spec);
  EXPECT_EQ(trained.steps, 12);
  EXPECT_THAT(listener.said, HasSubstr("model  simple-cnn"));

  EvalSpec scoring;
  scoring.input.data = spec.data;
  scoring.model.weights = {(folder / "run/best.safetensors").string()};
  scoring.device = spec.device;
  const EvalResult scored = evaluate(session, scoring);
  EXPECT_EQ(scored.scores[trained.best_by], trained.best);

  PredictSpec predicting;
  predicting.images = {folder / "images/val" / scored.by_class[0].first};
  predicting.model = scoring.model;
  predicting.device = spec.device;
  const std::vector<ImagePrediction> predictions = predict(session, predicting);
  EXPECT_EQ(predictions.size(), 4);
  EXPECT_EQ(std::ranges::count(predictions, scored.by_class[0].first,
                               [](const auto& own) { return own.top[0].name; }),
            scored.diagnosis.of(Diagnosis::kCorrect, 0));
}

TEST_F(Library, StopsOnRequestAndGoesOnInTheSameSession) {
  listener.after_step = [&](const StepRecord& record) {
    if (record.step == 3) {
      session.request_stop();
    }
  };
  const TrainResult stopped = train(session, spec);
  EXPECT_TRUE(stopped.stopped);
  EXPECT_THAT(stopped.steps, testing::AnyOf(3, 4));
  const TrainResult finished = train(session, spec);
  EXPECT_FALSE(finished.stopped);
  EXPECT_EQ(finished.steps, 12);
}

TEST_F(Library, ThrowsWhereTheProgramWouldEnd) {
  listener.after_step = [](const StepRecord& /*record*/) {
    throw std::range_error("the caller's");
  };
  EXPECT_THROW(train(session, spec), std::range_error);
  listener.after_step = [](const StepRecord& /*record*/) {};
  EXPECT_EQ(train(session, spec).steps, 12);

  spec.optimizer.lr = 0.5;
  EXPECT_THAT([&] { train(session, spec); },
              testing::ThrowsMessage<Error>(HasSubstr("--lr was 0.01")));
}

TEST_F(Library, TheNearerTimeLimitHolds) {
  const std::string distant = std::to_string(std::time(nullptr) + 50000);
  spec.checkpoints.time_limit = 1e-9;
  EXPECT_TRUE(train_with({{"SLURM_JOB_END_TIME", distant}}).stopped);

  spec.checkpoints.time_limit = 1e9;
  spec.epochs = 1'000'000;
  EXPECT_TRUE(train_with({{"SLURM_JOB_END_TIME", std::to_string(std::time(nullptr) + 2)}}).stopped);
}

TEST_F(Library, IgnoresAJobsEndThatHasPassed) {
  EXPECT_FALSE(train_with({{"SLURM_JOB_END_TIME", "1000"}}).stopped);
  EXPECT_THAT(listener.said, HasSubstr("SLURM_JOB_END_TIME has passed"));
}

}  // namespace
}  // namespace convoy
