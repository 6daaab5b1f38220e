#include "run/checkpoint/checkpoint.h"

#include "tests/support/fixtures.h"

namespace convoy {
namespace {

TEST(Checkpoint, NoticesAnyFlippedBitOrLostByte) {
  const test::TempFolder folder;
  Checkpoint original{.record = {.settings = {{"lr", "0.1"}}, .progress = {.step = 12}},
                      .weights = {{"fc.weight", HostTensor::zeros(DType::f32, {2, 3})}},
                      .moments = {{"fc.weight.exp_avg", HostTensor::zeros(DType::f32, {2, 3})}}};
  write_checkpoint(folder / "file", original, [] {});
  std::vector<std::byte> file = read_file(folder / "file");
  const Checkpoint read = parse_checkpoint(file, "file");
  EXPECT_EQ(read.record.progress.step, 12);
  EXPECT_EQ(read.moments.at("fc.weight.exp_avg").dims, original.weights.at("fc.weight").dims);

  for (std::size_t at = 0; at < file.size(); ++at) {
    EXPECT_THROW(parse_checkpoint(std::span(file).first(at), "file"), Damage) << at;
    for (int bit = 0; bit < 8; ++bit) {
      file[at] ^= std::byte{1} << bit;
      EXPECT_THROW(parse_checkpoint(file, "file"), InputError) << at << " " << bit;
      file[at] ^= std::byte{1} << bit;
    }
  }
}

}  // namespace
}  // namespace convoy
