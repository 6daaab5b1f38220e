#include "base/safetensors.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/shape.h"

namespace convoy {

static_assert(std::endian::native == std::endian::little, "safetensors are little-endian");

HostTensor HostTensor::zeros(DType type, std::vector<std::int64_t> dims) {
  std::size_t bytes = size_of(type);
  for (const std::int64_t extent : dims) {
    bytes *= extent;
  }
  return {type, std::move(dims), std::vector<std::byte>(bytes)};
}

void write_safetensors(const Path& path, const NamedTensors& tensors, const Metadata& metadata) {
  // The format allows no gaps, so only putting the widest type first keeps every tensor aligned.
  std::vector<const NamedTensors::value_type*> order;
  for (const auto& entry : tensors) {
    order.push_back(&entry);
  }
  std::ranges::stable_sort(order, std::greater{},
                           [](const auto* entry) { return size_of(entry->second.type); });

  nlohmann::json header = {{"__metadata__", metadata}};
  std::size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    std::string type = name_of(tensor.type);
    std::ranges::transform(type, type.begin(), ::toupper);
    header[name] = {{"dtype", type},
                    {"shape", tensor.dims},
                    {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string text = header.dump();
  text.resize(round_up<std::size_t>(text.size(), 8), ' ');
  const std::uint64_t length = text.size();

  PendingFile pending(path);
  File file = File::create(pending.temporary());
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(text);
  for (const auto* entry : order) {
    file.write(entry->second.bytes);
  }
  pending.publish();
}

}  // namespace convoy
