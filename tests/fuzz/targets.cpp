// libFuzzer targets for the parsers that we write ourselves. FUZZ_TARGET chooses one.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/pickle.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/image/codec.h"
#include "data/image/decoders.h"
#include "data/shards/dataset.h"
#include "data/shards/hdf5_file.h"
#include "datasets/array.h"
#include "datasets/idx_file.h"
#include "datasets/tables/csv.h"
#include "datasets/tables/json_tables.h"
#include "run/checkpoint/checkpoint.h"
#include "run/weights/foreign_config.h"
#include "run/weights/foreign_names.h"
#include "run/weights/torch_file.h"

namespace convoy {
namespace {

Path scratch_folder() { return std::filesystem::temp_directory_path(); }

Blob blob_of(ByteSpan input) {
  const auto file = std::make_shared<File>(File::scratch(scratch_folder()));
  file->write(std::as_bytes(input));
  return {"input", file, 0, input.size()};
}

void fuzz_idx(ByteSpan input) {
  IdxFile file(blob_of(input), scratch_folder());
  Bytes block(7);
  for (int i = 0; i < 1000 && file.content() == IdxFile::Content::idx_bytes; ++i) {
    file.read(block);
  }
}

void fuzz_pickle(ByteSpan input) {
  const Pickle pickle(input);
  if (const Pickle::Node* node = pickle.find("data")) {
    pickle.bytes(*node);
  }
  if (const Pickle::Node* node = pickle.find("labels")) {
    pickle.integers(*node);
  }
  if (const Pickle::Node* node = pickle.find("filenames")) {
    pickle.strings(*node);
  }
}

void fuzz_npy(ByteSpan input) {
  const UserArray array = open_npy(blob_of(input), "x");
  if (array.kind == UserArray::Kind::strings) {
    array.read_strings();
  } else if (array.kind != UserArray::Kind::other && !array.dims.empty() && array.dims[0] > 0 &&
             array.row_elements() > 0) {
    std::vector<double> row(array.row_elements());
    array.read_numbers(array.dims[0] - 1, 1, row.data());
  }
}

void fuzz_safetensors(ByteSpan input) {
  parse_tensors(std::as_bytes(input));
  parse_checkpoint(std::as_bytes(input), "input");
}

// A zip archive's checksums stop most changes, so the older format is what reaches the tensors.
void fuzz_torch(ByteSpan input) {
  TorchFile file = parse_torch_file(input);
  under_torchvision_names(std::move(file.tensors));
  ForeignConfig::parse(file.config, "");
}

// config.json, a zero byte, and preprocessor_config.json.
void fuzz_model_config(ByteSpan input) {
  const std::string text(as_text(input));
  const std::size_t end = std::min(text.find('\0'), text.size());
  ForeignConfig config =
      ForeignConfig::parse(text.substr(0, end), text.substr(std::min(end + 1, text.size())));
  config.card.fit_to_stem(0);
  config.class_names(2);
}

// HDF5's own parser is not ours to mend, so the input gives the values in a well-formed file.
void fuzz_shard(ByteSpan input) {
  const auto next = [&] { return input.empty() ? 1 : std::exchange(input, input.subspan(1))[0]; };
  const auto values = [&](std::size_t count) {
    constexpr double kOdd[] = {-1, 0.5, 1e9, 4e18, -9e18, 1e300, NAN, 65536};
    std::vector<double> all(count);
    std::ranges::generate(all, [&] {
      const int byte = next();
      return byte >= 248 ? kOdd[byte - 248] : byte;
    });
    return all;
  };
  const Path folder = scratch_folder() / "shards";
  std::filesystem::create_directories(folder);
  {
    Hdf5File file = Hdf5File::create(folder / "train-00000.h5");
    file.set_attribute("convoy_format", 1);
    for (const char* name : {"shards", "channels", "sides", "mean", "std"}) {
      if (const int count = next() % 8; count > 0 && count < 5) {
        file.set_attribute(name, values(count));
      }
    }
    file.write_strings("/classes", std::vector<std::string>(1 + next() % 9, "name"));
    for (const std::string name : {"/data", "/offsets", "/images", "/labels", "/checksums"}) {
      std::vector<std::uint64_t> dims(next() % 5);
      std::size_t count = 1;
      for (std::uint64_t& extent : dims) {
        count *= extent = 1 + next() % 6;
      }
      if (!dims.empty() && (name == "/data" || name == "/images")) {
        file.write(name, DType::u8, dims, Bytes(count).data());
      } else if (!dims.empty()) {
        file.write(name, DType::f64, dims, values(count).data());
      }
    }
  }
  const Dataset data(folder);
  const Split& split = data.train();
  Bytes buffer;
  split.scan(0, split.size(), buffer, [&](const StoredSample& stored) { split.check(stored); });
}

void fuzz_text_and_images(ByteSpan input) {
  exif_orientation(input);
  if (Image image; image_format(input) == ImageFormat::pnm) {
    decode_pnm(input, false, image);
  }
  const std::string text = decode_text(as_text(input), "input");
  parse_csv(text);
  parse_json_tables(text);
}

}  // namespace
}  // namespace convoy

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace convoy;
  static const auto target =
      std::map<std::string, void (*)(ByteSpan)>{
          {"torch", fuzz_torch}, {"model-config", fuzz_model_config},
          {"idx", fuzz_idx},     {"pickle", fuzz_pickle},
          {"npy", fuzz_npy},     {"safetensors", fuzz_safetensors},
          {"shard", fuzz_shard}, {"csv-pnm-exif", fuzz_text_and_images}}
          .at(std::getenv("FUZZ_TARGET"));
  try {
    target({data, size});
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): refusing is right
  }
  return 0;
}
