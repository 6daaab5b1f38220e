#include "run/weights/torch_archive.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/text.h"
#include "run/weights/zip.h"

namespace convoy {
namespace {

using PickleNode = Pickle::Node;

constexpr std::size_t kMostObjects = 1'000'000;
constexpr std::size_t kMostAxes = 8;
// Weights hardly compress, and few of their tensors share a storage.
constexpr std::size_t kMostGrowth = 4;
constexpr std::size_t kSmallEnough = std::size_t{128} << 20;

bool is_zip(std::string_view file) { return file.starts_with("PK\3\4"); }

// The first pickle is a magic number.
bool is_pickle_stream(std::string_view file) {
  return file.starts_with('\x80') &&
         file.substr(0, 24).find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") !=
             std::string_view::npos;
}

bool is_tar(std::string_view file) {
  constexpr std::size_t kMark = 257;
  return file.size() > kMark && file.substr(kMark).starts_with("ustar") && file[kMark - 1] == '\0';
}

struct StorageType {
  std::string_view name;
  std::size_t size;
  std::optional<DType> type;
};

// Those without a type may lie in a checkpoint beside the weights.
const StorageType& storage_type(const std::string& name) {
  static constexpr StorageType kTypes[] = {{"FloatStorage", 4, DType::f32},
                                           {"HalfStorage", 2, DType::f16},
                                           {"BFloat16Storage", 2, DType::bf16},
                                           {"DoubleStorage", 8, DType::f64},
                                           {"LongStorage", 8, DType::i64},
                                           {"IntStorage", 4, DType::i32},
                                           {"ShortStorage", 2, DType::i16},
                                           {"ByteStorage", 1, DType::u8},
                                           {"BoolStorage", 1, DType::u8},
                                           {"CharStorage", 1},
                                           {"UntypedStorage", 1},
                                           {"QInt8Storage", 1},
                                           {"QUInt8Storage", 1},
                                           {"QInt32Storage", 4},
                                           {"ComplexFloatStorage", 8},
                                           {"ComplexDoubleStorage", 16}};
  const auto* found = std::ranges::find(kTypes, name, &StorageType::name);
  if (found == std::end(kTypes)) {
    throw Damage("it has a storage of the unknown type '{}'", printable(name.substr(0, 40)));
  }
  return *found;
}

std::size_t count_in(const PickleNode& node) {
  if (node.kind != PickleNode::Kind::integer || node.integer < 0) {
    throw Damage("it has something else where a tensor's size belongs");
  }
  return node.integer;
}

std::vector<std::size_t> counts_in(const Pickle& pickle, const PickleNode& node) {
  if (node.kind != PickleNode::Kind::list || node.items.size() > kMostAxes) {
    throw Damage("it has something else where a tensor's shape belongs");
  }
  std::vector<std::size_t> counts(node.items.size());
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    counts[axis] = count_in(pickle.item(node, axis));
  }
  return counts;
}

// a * b + c, or the largest number if that is more.
std::size_t saturated(std::size_t a, std::size_t b, std::size_t c = 0) {
  std::size_t result = 0;
  return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)
             ? SIZE_MAX
             : result;
}

const std::string& key_in(const PickleNode& node) {
  constexpr std::size_t kLongestKey = 256;
  if (node.text.size() > kLongestKey) {
    throw Damage("it has something else where a storage's key belongs");
  }
  return node.text;
}

// The arguments of a plain tensor: storage, offset, sizes, strides and more. Null for any other.
const PickleNode* view_in(const Pickle& pickle, const PickleNode& node) {
  const PickleNode* call = &node;
  if (pickle.item(node, 0).text.starts_with("_rebuild_parameter")) {
    call = &pickle.item(pickle.item(node, 1), 0);
  }
  const PickleNode* function = &pickle.item(*call, 0);
  const PickleNode* arguments = &pickle.item(*call, 1);
  if (function->text.starts_with("_rebuild_from_type")) {  // it has attributes, or a subclass
    function = &pickle.item(*arguments, 0);
    arguments = &pickle.item(*arguments, 2);
  }
  // A seventh argument says that the values are to be negated or conjugated.
  const bool is_plain =
      (function->text == "_rebuild_tensor_v2" || function->text == "_rebuild_tensor") &&
      (arguments->items.size() < 7 || pickle.item(*arguments, 6).items.empty());
  return is_plain ? arguments : nullptr;
}

// Copies a view that is known to lie within its storage, a run of neighbours at a time.
void copy_view(const std::uint8_t* first, std::vector<std::size_t> sizes,
               const std::vector<std::size_t>& strides, HostTensor& tensor) {
  const std::size_t element = size_of(tensor.type);
  std::size_t run = 1;
  for (; !sizes.empty() && (sizes.back() == 1 || strides[sizes.size() - 1] == run);
       sizes.pop_back()) {
    run *= sizes.back();
  }
  for (std::size_t index = 0; index * run * element < tensor.bytes.size(); ++index) {
    std::size_t at = 0;
    for (std::size_t axis = sizes.size(), rest = index; axis-- > 0; rest /= sizes[axis]) {
      at += rest % sizes[axis] * strides[axis];
    }
    std::memcpy(&tensor.bytes[index * run * element], first + at * element, run * element);
  }
}

[[noreturn]] void refuse_big_endian() {
  throw NotWeights("it is from a big-endian machine; load it in PyTorch here, and save it again");
}

}  // namespace

bool is_from_torch_save(ByteSpan file) {
  return is_zip(as_text(file)) || is_pickle_stream(as_text(file)) || is_tar(as_text(file));
}

TorchArchive::TorchArchive(ByteSpan file)
    : bytes_left_(kMostGrowth * file.size() + kSmallEnough),
      pickle_(is_zip(as_text(file)) ? open_zip(file) : open_stream(file)) {}

// All members lie in one folder, which has the name that the file first had.
Pickle TorchArchive::open_zip(ByteSpan file) {
  members_ = unzip(file, bytes_left_);
  std::optional<ByteSpan> pickled;
  for (const auto& [path, bytes] : members_) {
    const std::string name = path.substr(path.find('/') + 1);
    if (name == "constants.pkl") {
      throw NotWeights(
          "it is a TorchScript program, whose code Convoy does not read; save its weights with "
          "torch.save(torch.jit.load(FILE).state_dict(), NEW_FILE)");
    }
    if (name == "byteorder" && as_text(bytes) == "big") {
      refuse_big_endian();
    }
    if (name == "data.pkl") {
      pickled = bytes;
    } else if (name.starts_with("data/")) {
      storages_[name.substr(name.find('/') + 1)] = bytes;
    }
  }
  if (!pickled) {
    throw NotWeights(
        "it is a zip archive that torch.save did not write; unpack it, or save the weights with "
        "torch.save(model.state_dict(), FILE)");
  }
  return Pickle(*pickled, kMostObjects);
}

// Five pickles, and then each storage after its number of elements.
Pickle TorchArchive::open_stream(ByteSpan file) {
  if (!is_pickle_stream(as_text(file))) {
    throw NotWeights(
        "it is a tar archive, as the first releases of PyTorch wrote; unpack it if it is not one "
        "of "
        "those, or else load it in PyTorch and save it again");
  }
  const auto take = [&](std::size_t bytes) {
    if (bytes > file.size()) {
      throw Damage("it is cut short");
    }
    return std::exchange(file, file.subspan(bytes)).first(bytes);
  };
  const auto next = [&] {
    Pickle pickle(file, kMostObjects);
    take(pickle.size());
    return pickle;
  };
  next();  // the magic number
  next();  // the version
  if (const Pickle system = next(); const PickleNode* little = system.find("little_endian")) {
    if (little->integer == 0) {
      refuse_big_endian();
    }
  }
  Pickle pickle = next();
  std::map<std::string, std::size_t> element_sizes;
  for (const PickleNode& node : pickle.nodes()) {
    if (node.kind == PickleNode::Kind::reference) {
      if (const PickleNode& id = pickle.item(node, 0); pickle.item(id, 0).text == "storage") {
        element_sizes[key_in(pickle.item(id, 2))] = storage_type(pickle.item(id, 1).text).size;
      }
    }
  }
  const Pickle keys = next();
  for (std::size_t i = 0; i < keys.top().items.size(); ++i) {
    const std::string& key = key_in(keys.item(keys.top(), i));
    if (!element_sizes.contains(key)) {
      throw Damage("it has a storage that no tensor uses");
    }
    std::uint64_t count = 0;
    std::memcpy(&count, take(sizeof count).data(), sizeof count);
    storages_[key] = take(saturated(count, element_sizes[key]));
  }
  return pickle;
}

bool TorchArchive::is_tensor(const PickleNode& node) const {
  return node.kind == PickleNode::Kind::call && pickle_.item(node, 0).text.starts_with("_rebuild_");
}

HostTensor TorchArchive::tensor(const PickleNode& node, const std::string& name) {
  const auto odd_kind = [&] {
    return NotWeights(
        "its tensor {} is quantised, sparse or otherwise not plain; save dense weights in fp32, "
        "fp16 or bf16",
        printable(name));
  };
  const PickleNode* view = view_in(pickle_, node);
  if (view == nullptr) {
    throw odd_kind();
  }
  // "storage", its type, key, device and size, and in old files the part of it that is meant.
  const PickleNode& id = pickle_.item(pickle_.item(*view, 0), 0);
  const std::optional<DType> type = storage_type(pickle_.item(id, 1).text).type;
  if (!type) {
    throw odd_kind();
  }
  const auto storage = storages_.find(key_in(pickle_.item(id, 2)));
  std::size_t offset = count_in(pickle_.item(*view, 1));
  if (id.items.size() > 5 && !pickle_.item(id, 5).items.empty()) {
    offset = saturated(offset, 1, count_in(pickle_.item(pickle_.item(id, 5), 1)));
  }
  const std::vector<std::size_t> sizes = counts_in(pickle_, pickle_.item(*view, 2));
  const std::vector<std::size_t> strides = counts_in(pickle_, pickle_.item(*view, 3));
  if (storage == storages_.end() || strides.size() != sizes.size()) {
    throw Damage("its tensor {} has no storage", printable(name));
  }
  std::size_t bytes = size_of(*type);
  std::size_t last = offset;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    bytes = saturated(bytes, sizes[axis]);
    last = saturated(sizes[axis] - 1, strides[axis], last);
  }
  if (bytes > 0 && last >= storage->second.size() / size_of(*type)) {
    throw Damage("its tensor {} reaches beyond its storage", printable(name));
  }
  if (bytes > bytes_left_) {
    throw Damage("its tensors, such as {}, are far larger than the file", printable(name));
  }
  bytes_left_ -= bytes;
  HostTensor tensor = HostTensor::zeros(*type, {sizes.begin(), sizes.end()});
  if (bytes > 0) {
    copy_view(&storage->second[offset * size_of(*type)], sizes, strides, tensor);
  }
  return tensor;
}

}  // namespace convoy
