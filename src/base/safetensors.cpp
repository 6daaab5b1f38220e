#include "base/safetensors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/elements.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"

namespace convoy {

namespace {

static_assert(std::endian::native == std::endian::little, "safetensors are little-endian");

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kLargestHeader = 100'000'000;  // as in the format's own library
constexpr std::size_t kWriteBytes = std::size_t{4} << 20;
constexpr const char* kMetadataKey = "__metadata__";

std::string type_name(DType type) {
  std::string name = name_of(type);
  std::ranges::transform(name, name.begin(), ::toupper);
  return name;
}

DType type_called(const std::string& name) {
  using enum DType;
  for (const DType type : {u8, i32, i64, f16, bf16, f32, f64}) {
    if (type_name(type) == name) {
      return type;
    }
  }
  throw Damage("it has a tensor of the unknown type '{}'", name);
}

// Where the header ends, from the first bytes of a file of `size` bytes.
std::size_t header_end(std::span<const std::byte> start, std::uint64_t size) {
  std::uint64_t length = 0;
  if (size < kLengthBytes) {
    throw Damage("it has only {} bytes", size);
  }
  std::memcpy(&length, start.data(), kLengthBytes);
  if (length > std::min(size - kLengthBytes, kLargestHeader)) {
    throw Damage("it is cut short, or is no safetensors file");
  }
  return kLengthBytes + length;
}

// Returns read(the header, the data after it).
template <class Read>
auto with_header(std::span<const std::byte> file, Read read) {
  const std::size_t end = header_end(file, file.size());
  const std::string_view text = as_text(file.first(end).subspan(kLengthBytes));
  if (text.find('\0') != std::string_view::npos) {
    throw Damage("its header has zero bytes in it");  // the JSON parser would stop there
  }
  try {
    const auto header = nlohmann::json::parse(text);
    return read(header.get_ref<const nlohmann::json::object_t&>(), file.subspan(end));
  } catch (const nlohmann::json::exception&) {
    throw Damage("its header is not that of a safetensors file");
  }
}

HostTensor parse_tensor(const std::string& name, const nlohmann::json& entry,
                        std::span<const std::byte> data) {
  HostTensor tensor{.type = type_called(entry.at("dtype").get<std::string>()),
                    .dims = entry.at("shape").get<std::vector<std::int64_t>>()};
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::size_t, std::size_t>>();
  if (begin > end || end > data.size()) {
    throw Damage("it is cut short at the tensor {}", name);
  }
  std::size_t bytes = size_of(tensor.type);
  bool possible = true;
  for (const std::int64_t extent : tensor.dims) {
    possible = possible && extent >= 0 && !__builtin_mul_overflow(bytes, extent, &bytes);
  }
  if (!possible || bytes != end - begin) {
    throw Damage("the shape of its tensor {} does not match its size", name);
  }
  tensor.bytes.assign(data.data() + begin, data.data() + end);
  return tensor;
}

}  // namespace

HostTensor HostTensor::zeros(DType type, std::vector<std::int64_t> dims) {
  std::size_t bytes = size_of(type);
  for (const std::int64_t extent : dims) {
    bytes *= extent;
  }
  return {type, std::move(dims), std::vector<std::byte>(bytes)};
}

HostTensor HostTensor::converted(DType to) const {
  HostTensor result = zeros(to, dims);
  write_elements(to, read_elements(type, bytes.data(), bytes.size() / size_of(type)),
                 result.bytes.data());
  return result;
}

bool is_finite(const HostTensor& tensor) {
  const auto finite = [](auto value) { return std::isfinite(value); };
  return tensor.type == DType::f32
             ? std::ranges::all_of(tensor.as<float>(), finite)
             : std::ranges::all_of(tensor.converted(DType::f64).as<double>(), finite);
}

TensorList list_of(const NamedTensors& tensors) {
  TensorList list;
  for (const auto& [name, tensor] : tensors) {
    list[name] = &tensor;
  }
  return list;
}

void write_safetensors(const Path& path, const TensorList& tensors, const Metadata& metadata,
                       const std::function<void()>& guard) {
  // The format allows no gaps, so only putting the widest type first keeps every tensor aligned.
  std::vector<std::pair<std::string, const HostTensor*>> order(tensors.begin(), tensors.end());
  std::ranges::stable_sort(order, std::greater{},
                           [](const auto& entry) { return size_of(entry.second->type); });

  nlohmann::json header = {{kMetadataKey, metadata}};
  std::size_t offset = 0;
  for (const auto& [name, tensor] : order) {
    header[name] = {{"dtype", type_name(tensor->type)},
                    {"shape", tensor->dims},
                    {"data_offsets", {offset, offset + tensor->bytes.size()}}};
    offset += tensor->bytes.size();
  }
  std::string text = header.dump();
  text.resize(round_up<std::size_t>(text.size(), 8), ' ');
  const std::uint64_t length = text.size();

  retrying([&] {
    PendingFile pending(path);
    File file = File::create(pending.temporary());
    guard();
    file.write(std::as_bytes(std::span(&length, 1)));
    file.write(text);
    for (const auto& [name, tensor] : order) {
      for (std::span rest = tensor->bytes; !rest.empty();) {
        const std::size_t bytes = std::min(rest.size(), kWriteBytes);
        file.write(rest.first(bytes));
        rest = rest.subspan(bytes);
      }
    }
    file.sync();  // a network file system may report a failed write only here, and to the writer
    guard();
    pending.publish();
  });
}

NamedTensors parse_tensors(std::span<const std::byte> file) {
  return with_header(file, [](const auto& header, std::span<const std::byte> data) {
    NamedTensors tensors;
    std::size_t bytes = 0;
    for (const auto& [name, entry] : header) {
      if (name != kMetadataKey) {
        bytes += (tensors[name] = parse_tensor(name, entry, data)).bytes.size();
      }
      if (bytes > data.size()) {
        throw Damage("its tensors overlap");
      }
    }
    return tensors;
  });
}

Metadata parse_metadata(std::span<const std::byte> file) {
  return with_header(file, [](const auto& header, std::span<const std::byte> /*data*/) {
    const auto found = header.find(kMetadataKey);
    return found == header.end() ? Metadata{} : found->second.template get<Metadata>();
  });
}

Metadata read_metadata(const Path& path) {
  const File file = File::open(path);
  std::vector<std::byte> start(std::min<std::uint64_t>(file.size(), kLengthBytes));
  file.read_at(0, start);
  start.resize(header_end(start, file.size()));
  file.read_at(0, start);
  return parse_metadata(start);
}

}  // namespace convoy
