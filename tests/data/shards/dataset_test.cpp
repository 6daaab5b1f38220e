#include "data/shards/dataset.h"

#include "data/pack/pack.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

namespace fs = std::filesystem;
using test::numbered_source;
using test::refuses;

PackOptions forty_a_shard() { return {.shard_bytes = std::int64_t{40} * 24}; }

class Shards : public testing::Test {
 protected:
  Shards() { pack(numbered_source(100, 10), folder.path(), forty_a_shard()); }
  auto open() const {
    return [this] { Dataset(folder.path()).check_if_small(0, 1); };
  }
  test::TempFolder folder;
};

TEST_F(Shards, HoldTheSourcesShapeAndClasses) {
  const Dataset data(folder.path());
  EXPECT_EQ(list_shards(folder.path()).size(), 4);
  EXPECT_EQ(data.train().size(), 100);
  EXPECT_EQ(data.val()->size(), 10);
  EXPECT_EQ(data.image(), (Shape{1, 4, 6, 1}));
  EXPECT_THAT(data.classes(), testing::ElementsAre("zero", "één", "two"));
}

TEST_F(Shards, HaveAFingerprintThatIgnoresHowTheyAreCut) {
  const test::TempFolder whole;
  const test::TempFolder other;
  pack(numbered_source(100, 10), whole.path());
  pack(numbered_source(100, 11), other.path());
  EXPECT_EQ(Dataset(whole.path()).fingerprint(), Dataset(folder.path()).fingerprint());
  EXPECT_NE(Dataset(other.path()).fingerprint(), Dataset(folder.path()).fingerprint());
}

TEST_F(Shards, HaveTheCensusThatTheManifestGives) {
  const auto manifest = std::make_shared<Manifest>(Dataset(folder.path()).manifest());
  const Census written = manifest->censuses.at("train");
  manifest->censuses.clear();
  const Split split(folder.path(), manifest, "train");
  EXPECT_EQ(split.fingerprint(), written.fingerprint);
  EXPECT_THAT(written.class_counts, testing::ElementsAre(34, 33, 33));
}

TEST_F(Shards, AreNotLookedAtByARankThatIsToldOfThem) {
  const Dataset first(folder.path());
  const Dataset told("/absent", Dataset::Splits::all, first.description());
  EXPECT_EQ(told.fingerprint(), first.fingerprint());
  EXPECT_THAT([&] { told.train().label(50); }, refuses("train-00001.h5 is missing"));
}

TEST_F(Shards, GiveTheSameSamplesWhenTheirIndexIsTooLargeToKeep) {
  const Dataset data(folder.path());
  const Split bare(folder.path(), std::make_shared<Manifest>(data.manifest()), "train", 0);
  Bytes buffer;
  for (int sample = 0; sample < 100; ++sample) {
    const StoredSample stored = bare.fetch(sample, buffer);
    EXPECT_EQ(stored.bytes[0], sample);
    EXPECT_EQ(stored.label, sample % 3);
  }
  // Sample 0 now claims another class, which its checksum gives away.
  const std::int32_t label = 1;
  File::update(folder / "train-00000.h5")
      .write_at(data.manifest().shards[0].arrays.at("labels").offset,
                std::as_bytes(std::span(&label, 1)));
  EXPECT_THAT([&] { bare.fetch(0, buffer); }, refuses("sample 0 does not match its checksum"));
}

TEST(Targets, AreTheSameWhenTheirIndexIsTooLargeToKeep) {
  const test::TempFolder folder;
  Source source = numbered_source(100, 0);
  source.classes.clear();
  pack(source, folder.path(), {.shard_bytes = 24, .task = Task::regression});
  const auto manifest = std::make_shared<Manifest>(Dataset(folder.path()).manifest());
  const Split bare(folder.path(), manifest, "train", 0);
  for (int sample = 0; sample < 200; ++sample) {
    float target = -1;
    bare.targets(sample % 100, {&target, 1});
    EXPECT_EQ(target, sample % 100 % 3);
  }
}

TEST_F(Shards, AreMissedWhereverTheyStood) {
  for (const char* name : {"train-00000.h5", "train-00001.h5", "train-00002.h5", "val-00000.h5"}) {
    fs::rename(folder / name, folder / "aside");
    EXPECT_THAT(open(), refuses(std::string(name) + " is missing"));
    fs::rename(folder / "aside", folder / name);
  }
}

TEST_F(Shards, FromElsewhereAreNoticed) {
  fs::copy(folder / "train-00000.h5", folder / "train-00003.h5");
  EXPECT_THAT(open(), refuses("train-00003.h5 is a stray"));
  fs::rename(folder / "train-00003.h5", folder / "train-00001.h5");
  EXPECT_THAT(open(), refuses("train-00001.h5 is damaged"));
}

TEST_F(Shards, AreMendedByPackingTheSameSourceAgain) {
  EXPECT_FALSE(pack(numbered_source(100, 10), folder.path(), forty_a_shard()).written);
  fs::resize_file(folder / "train-00001.h5", 1000);
  fs::remove(folder / "val-00000.h5");
  EXPECT_THAT(open(), refuses("train-00001.h5 is damaged"));
  EXPECT_TRUE(pack(numbered_source(100, 10), folder.path(), forty_a_shard()).written);
  EXPECT_NO_THROW(open()());
}

TEST_F(Shards, SurvivePackingAnotherSourceOverThem) {
  const std::uint64_t before = Dataset(folder.path()).fingerprint();
  EXPECT_THAT([&] { pack(numbered_source(90, 10), folder.path(), forty_a_shard()); },
              refuses("another dataset"));
  EXPECT_EQ(Dataset(folder.path()).fingerprint(), before);
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(folder.path())), 5);
}

}  // namespace
}  // namespace convoy
