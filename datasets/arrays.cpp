// Users' own HDF5 and NumPy files. It infers only what is unambiguous, and says what it inferred.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "data/shards/shard.h"
#include "datasets/array_pairs.h"

namespace convoy {
namespace {

constexpr std::uint64_t kLargestArrayBlock = std::uint64_t{256} << 20;

struct ArrayLayout {
  Shape image;
  bool planar = false;
};

std::string describe(const ArrayPair& pair, const UserArray& array) {
  return fmt::format("{} ({}) in {}", printable(array.name), fmt::join(array.dims, "x"), pair.file);
}

ArrayLayout layout_of(const ArrayPair& pair, const ImportOptions& options) {
  using enum ImportOptions::Layout;
  std::vector<std::uint64_t> dims(pair.images.dims.begin() + 1, pair.images.dims.end());
  const std::string name = describe(pair, pair.images);
  if (dims.size() == 1) {
    dims = options.image_shape;
    UserArray shaped{.dims = dims};
    shaped.dims.insert(shaped.dims.begin(), 1);
    if (dims.size() < 2 || shaped.row_elements() != pair.images.dims[1]) {
      throw InputError(
          "{} holds flattened images; give their shape, such as --image-shape 28,28 or 3,32,32",
          name);
    }
  }
  bool planar = options.layout == nchw && dims.size() == 3;
  if (dims.size() == 3 && options.layout == automatic) {
    planar = dims[0] <= 4;
    if (planar == (dims[2] <= 4)) {
      throw InputError(
          "{} could have its channels first or last; say which with --layout nchw or nhwc", name);
    }
  }
  std::rotate(dims.begin(), dims.begin() + (planar ? 1 : 0), dims.end());
  dims.resize(std::max<std::size_t>(dims.size(), 3), 1);
  if (dims.size() > 3 || !is_supported_image(dims[0], dims[1], dims[2])) {
    throw InputError(
        "{} is not images with sides up to {}, up to {} channels and up to {} each; shrink or "
        "reshape them, or give --layout",
        name, kLargestSide, kMostChannels, human_bytes(kLargestImageBytes));
  }
  return {{1, static_cast<int>(dims[0]), static_cast<int>(dims[1]), static_cast<int>(dims[2])},
          planar};
}

// Calls use(first row, values) for blocks of whole rows, which are whole chunks where that fits.
template <class T, class Use>
void for_each_array_block(const UserArray& array, Use use) {
  const std::uint64_t row = std::max<std::uint64_t>(array.row_elements(), 1);
  const std::uint64_t least = std::max<std::uint64_t>(kImportBlockBytes / (row * sizeof(T)), 1);
  const std::uint64_t rows = std::min(round_up(least, array.chunk_rows),
                                      std::max(kLargestArrayBlock / (row * sizeof(T)), least));
  std::vector<T> block;
  for (std::uint64_t first = 0; first < array.dims[0]; first += rows) {
    const std::uint64_t count = std::min(rows, array.dims[0] - first);
    block.resize(count * row);
    if constexpr (std::is_same_v<T, double>) {
      array.read_numbers(first, count, block.data());
    } else {
      array.read_bytes(first, count, block.data());
    }
    use(first, block);
  }
}

// The values of black and white. Empty for bytes that are taken as they are.
std::vector<double> range_of(const std::vector<ArrayPair>& pairs, const ImportOptions& options) {
  const auto holds_bytes = [](const ArrayPair& pair) {
    return pair.images.kind == UserArray::Kind::bytes;
  };
  if (!options.value_range.empty() || std::ranges::all_of(pairs, holds_bytes)) {
    return options.value_range;
  }
  std::vector<double> whites;
  for (const ArrayPair& pair : pairs) {
    double least = INFINITY;
    double most = -INFINITY;
    bool whole = true;
    for_each_array_block<double>(pair.images,
                                 [&](auto /*first*/, const std::vector<double>& block) {
                                   for (const double value : block) {
                                     least = std::min(least, value);
                                     most = std::max(most, value);
                                     whole = whole && value == std::floor(value);
                                   }
                                   options.tick();
                                 });
    constexpr double kRounding = 1e-3;
    constexpr double kDarkest = 32;  // fractions that stay below this have been normalised
    whites.push_back(most <= 1 + kRounding ? 1 : 255);
    if (least < -kRounding || most > 255.5 || (whites.back() == 255 && most < kDarkest && !whole) ||
        whites.back() != whites.front()) {
      throw InputError(
          "the values of {} run from {:.4g} to {:.4g}, which is not plainly 0-1 or 0-255 like "
          "the rest; give black and white with --value-range, such as --value-range=-1,1",
          describe(pair, pair.images), least, most);
    }
  }
  return {0, whites.front()};
}

// Those of the rows from `first` on: all if they are text, and otherwise a block.
std::vector<std::string> labels_from(const ArrayPair& pair, std::uint64_t first) {
  constexpr std::uint64_t kBlockValues = 1 << 16;
  const UserArray& array = pair.labels;
  const std::uint64_t width = array.row_elements();
  if (array.kind == UserArray::Kind::strings && width == 1) {
    return array.read_strings();
  }
  if (array.kind == UserArray::Kind::strings || width == 0 || width > kMostClasses) {
    throw InputError("{} is not a label for each image; choose another with --label-key",
                     describe(pair, array));
  }
  std::vector<double> block(std::min(ceil_div(kBlockValues, width), array.dims[0] - first) * width);
  array.read_numbers(first, block.size() / width, block.data());
  std::vector<std::string> labels;
  for (std::span rest(block); !rest.empty(); rest = rest.subspan(width)) {
    const std::span row = rest.first(width);
    const bool one_hot =
        std::ranges::count(row, 1.0) == 1 && std::ranges::count(row, 0.0) + 1 == std::ssize(row);
    if (width == 1 ? row[0] != std::floor(row[0]) || std::abs(row[0]) > 1e15 : !one_hot) {
      throw InputError(
          "row {} of {} is neither a whole number nor one-hot; give each image one "
          "class, or choose another array with --label-key",
          first + labels.size(), describe(pair, array));
    }
    labels.push_back(std::to_string(width == 1 ? std::llround(row[0])
                                               : std::ranges::find(row, 1.0) - row.begin()));
  }
  return labels;
}

void scan_arrays(const ArrayPair& pair, const ArrayLayout& layout, const std::vector<double>& range,
                 const Emit& emit) {
  std::vector<std::string> labels;
  std::uint64_t first_label = 0;
  const auto emit_block = [&](std::uint64_t row, const Bytes& block) {
    const std::size_t size = layout.image.elements();
    for (const std::uint8_t* pixels = block.data(); pixels < block.data() + block.size();
         pixels += size) {
      if (row == first_label + labels.size()) {
        labels = labels_from(pair, first_label = row);
      }
      emit({pair.split, "", labels[row++ - first_label],
            layout.planar ? image_of_planes(pixels, layout.image)
                          : Image{layout.image, {pixels, pixels + size}}});
    }
  };
  if (range.empty()) {
    for_each_array_block<std::uint8_t>(pair.images, emit_block);
    return;
  }
  for_each_array_block<double>(
      pair.images, [&](std::uint64_t row, const std::vector<double>& values) {
        Bytes block(values.size());
        for (std::size_t i = 0; i < values.size(); ++i) {
          if (!std::isfinite(values[i])) {
            throw InputError("image {} of {} has a value that is not finite; mend or remove it",
                             row + i / layout.image.elements(), describe(pair, pair.images));
          }
          block[i] = static_cast<std::uint8_t>(std::lrint(
              255 * std::clamp((values[i] - range[0]) / (range[1] - range[0]), 0.0, 1.0)));
        }
        emit_block(row, block);
      });
}

}  // namespace

Source import_arrays(const Found& found) {
  auto [pairs, classes] = find_array_pairs(*found);
  Source source{.kind = "arrays", .classes = std::move(classes)};
  std::vector<ArrayLayout> layouts;
  for (const ArrayPair& pair : pairs) {
    const ArrayLayout& layout = layouts.emplace_back(layout_of(pair, found->options));
    if (layout.image != layouts.front().image) {
      throw InputError(
          "{} has images of another shape than {}; give a source that holds one dataset",
          describe(pair, pair.images), describe(pairs[0], pairs[0].images));
    }
    source.expected += static_cast<std::int64_t>(pair.images.dims[0]);
    source.notes.push_back(fmt::format(
        "{}: {} as {}, with the labels {}", kSplitNames[static_cast<int>(pair.split)],
        describe(pair, pair.images), layout.planar ? "NCHW" : "NHWC", printable(pair.labels.name)));
  }
  const std::vector<double> range = range_of(pairs, found->options);
  if (!range.empty()) {
    source.notes.push_back(fmt::format("values from {} to {} become 8 bits", range[0], range[1]));
  }
  source.scan = [pairs, layouts, range](const Emit& emit) {
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      scan_arrays(pairs[i], layouts[i], range, emit);
    }
  };
  return source;
}

}  // namespace convoy
