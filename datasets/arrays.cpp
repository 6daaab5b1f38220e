// Users' own HDF5 and NumPy files. It infers only what is unambiguous, and says what it inferred.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "data/shards/shard.h"
#include "datasets/array_images.h"
#include "datasets/array_pairs.h"

namespace convoy {
namespace {

constexpr std::uint64_t kLargestArrayBlock = std::uint64_t{256} << 20;

std::string describe(const ArrayPair& pair, const UserArray& array) {
  return fmt::format("{} ({}) in {}", printable(array.name), fmt::join(array.dims, "x"), pair.file);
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

// Hands out an array's rows in order, as text. For classes, a row of several numbers is one-hot.
class RowTexts {
 public:
  RowTexts(const ArrayPair& pair, const UserArray& array, Task task = Task::classes)
      : array_(array), width_(array.row_elements()), task_(task) {
    const bool is_text = array.kind == UserArray::Kind::strings;
    if ((is_text && width_ != 1) || width_ == 0 || width_ > kMostClasses) {
      throw InputError("{} is not a label for each image; choose another with --label-key",
                       describe(pair, array));
    }
    if (is_text) {
      texts_ = array.read_strings();
      std::ranges::replace(texts_, "", std::string(task == Task::multi_label ? 1 : 0, kPart));
    }
  }

  const std::string& at(std::uint64_t row) {
    if (row >= first_ + texts_.size()) {
      read_block(row);
    }
    return texts_[row - first_];
  }

 private:
  void read_block(std::uint64_t first) {
    constexpr std::uint64_t kBlockValues = 1 << 16;
    std::vector<double> block(std::min(ceil_div(kBlockValues, width_), array_.dims[0] - first) *
                              width_);
    array_.read_numbers(first, block.size() / width_, block.data());
    first_ = first;
    texts_.clear();
    for (std::span rest(block); !rest.empty(); rest = rest.subspan(width_)) {
      texts_.push_back(text_of(rest.first(width_)));
    }
  }

  std::string text_of(std::span<const double> row) const {
    if (task_ == Task::regression) {
      return fmt::format("{}{}", kPart, fmt::join(row, std::string_view(&kPart, 1)));
    }
    if (task_ == Task::classes && width_ == 1) {
      return number_as_text(row[0]);
    }
    std::vector<std::size_t> on;
    for (std::size_t i = 0; i < width_; ++i) {
      if (row[i] != 0 && row[i] != 1) {
        throw Ambiguity(
            {learning(Task::regression)},
            "row {} of {} is {}; correct it, or choose another array with --label-key",
            first_ + texts_.size(), printable(array_.name),
            task_ == Task::classes ? "neither one number nor one-hot" : "not zeros and ones");
      }
      if (row[i] == 1) {
        on.push_back(i);
      }
    }
    return task_ == Task::classes
               ? fmt::to_string(fmt::join(on, "|"))
               : fmt::format("{}{}", kPart, fmt::join(on, std::string_view(&kPart, 1)));
  }

  static std::string number_as_text(double value) {
    const bool whole = value == std::floor(value) && std::abs(value) <= 1e15;
    return whole ? std::to_string(std::llround(value)) : fmt::format("{:.7g}", value);
  }

  const UserArray& array_;
  std::uint64_t width_;
  Task task_;
  std::uint64_t first_ = 0;
  std::vector<std::string> texts_;
};

struct Stack {
  ArrayPair pair;
  ArrayLayout layout;
  ValueSides sides;  // of the values of its splits
  Task task = Task::classes;
};

void scan_stack(const Stack& stack, bool reads, const Emit& emit) {
  const ArrayPair& pair = stack.pair;
  RowTexts labels(pair, pair.labels, stack.task);
  RowTexts groups(pair, pair.groups ? *pair.groups : pair.labels);
  RowTexts splits(pair, pair.splits ? *pair.splits : pair.labels);
  const auto send = [&](std::uint64_t row, decltype(SourceSample::content) content) {
    const Side side = pair.splits ? stack.sides.at(splits.at(row)) : pair.side;
    SourceSample sample{split_of(side), "", labels.at(row), std::move(content),
                        pair.groups ? groups.at(row) : ""};
    if (sample.label.empty() || lacks_group(sample, pair.groups.has_value())) {
      sample.name = fmt::format("row {} of {}", row, describe(pair, pair.labels));
      sample.content = Fault{sample.label.empty() ? "it has no label" : kNoGroup};
    }
    if (side != Side::none) {
      emit(std::move(sample));
    }
  };
  const std::size_t size = stack.layout.image.elements();
  const DType type = pixel_type_of(pair.images);
  if (!reads) {
    for (std::uint64_t row = 0; row < pair.images.dims[0]; ++row) {
      send(row, Bytes());
    }
  } else if (type == DType::u8) {
    for_each_array_block<std::uint8_t>(pair.images, [&](std::uint64_t row, const Bytes& block) {
      for (std::size_t at = 0; at < block.size(); at += size) {
        send(row++, stack.layout.image_of(&block[at]));
      }
    });
  } else {
    for_each_array_block<double>(
        pair.images, [&](std::uint64_t row, std::span<const double> block) {
          for (; !block.empty(); block = block.subspan(size)) {
            send(row++, stack.layout.image_of(block.first(size), type, pair.images.whole));
          }
        });
  }
}

Stack stack_of(ArrayPair pair, const ImportOptions& options, Source& source) {
  const UserArray& images = pair.images;
  Stack stack{
      .layout = ArrayLayout::of({images.dims.begin() + 1, images.dims.end()}, pixel_type_of(images),
                                describe(pair, images), options, source),
      .task = options.task};
  if (options.task != Task::classes && pair.labels.kind != UserArray::Kind::strings) {
    source.label_columns = pair.labels.row_elements();
    if (source.label_columns == 1 && source.classes.empty()) {
      source.classes = {without_split_word(base_name(pair.labels.name))};
    }
  }
  if (pair.splits) {
    ValueCounts values;
    RowTexts splits(pair, *pair.splits);
    for (std::uint64_t row = 0; row < images.dims[0]; ++row) {
      ++values[splits.at(row)];
    }
    stack.sides =
        sides_of_values(values, pair.splits->name, describe(pair, *pair.splits), options, source);
  }
  source.expected += static_cast<std::int64_t>(images.dims[0]);
  source.precision = images.type == DType::f16 ? 0x1p-11 : source.precision;
  const bool rounds =
      images.kind == UserArray::Kind::numbers && images.type == DType::f64 && !images.whole;
  source.reading.push_back(fmt::format(
      "{} from {} as {}{}, with the labels {}",
      pair.splits ? "the splits of " + printable(pair.splits->name) : name_of(split_of(pair.side)),
      describe(pair, images), stack.layout.planar ? "NCHW" : "NHWC", rounds ? ", in float32" : "",
      printable(pair.labels.name)));
  stack.pair = std::move(pair);
  return stack;
}

}  // namespace

Source import_arrays(const Found& found) {
  Source source{
      .kind = "arrays", .has_files = false, .used = {"image-key", "label-key", "encoding"}};
  const auto stacks = std::make_shared<std::vector<Stack>>();
  for (ArrayPair& pair : find_array_pairs(*found, source)) {
    const Stack& stack = stacks->emplace_back(stack_of(std::move(pair), found->options, source));
    const ArrayPair& first = stacks->front().pair;
    if (stack.layout.image != stacks->front().layout.image) {
      throw InputError(
          "{} has images of another shape than {}; give a source that holds one dataset",
          describe(stack.pair, stack.pair.images), describe(first, first.images));
    }
  }
  for (const bool reads : {true, false}) {
    (reads ? source.scan : source.list) = [stacks, reads](const Emit& emit) {
      std::ranges::for_each(*stacks, [&](const Stack& stack) { scan_stack(stack, reads, emit); });
    };
  }
  return source;
}

}  // namespace convoy
