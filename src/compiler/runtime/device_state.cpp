#include "compiler/runtime/device_state.h"

#include <cstring>

#include "base/elements.h"
#include "base/error.h"

namespace convoy {

DeviceState::DeviceState(Backend& backend, const StateLayout& layout)
    : backend_(backend),
      layout_(layout),
      memory_(backend.allocate(layout.bytes(), Place::device)),
      done_(backend.create_event()) {}

void DeviceState::finish() const { backend_.drain(Lane::compute, done_); }

void DeviceState::clear(std::size_t first) {
  backend_.clear(base() + first, layout_.bytes() - first, Lane::compute);
  finish();
}

void DeviceState::write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) {
  if (!tensor) {
    return;
  }
  if (bytes.size() != tensor.bytes()) {
    throw Error("write_bytes: {} bytes for a tensor of {}", bytes.size(), tensor.bytes());
  }
  backend_.copy(address(tensor), bytes.data(), bytes.size(), Direction::upload, Lane::compute);
  finish();
}

void DeviceState::download(const Tensor& tensor, void* host) const {
  backend_.copy(host, address(tensor), tensor.bytes(), Direction::download, Lane::compute);
  finish();
}

std::vector<std::byte> DeviceState::read_bytes(const Tensor& tensor) const {
  if (!tensor) {
    return {};
  }
  std::vector<std::byte> bytes(tensor.bytes());
  download(tensor, bytes.data());
  return bytes;
}

void DeviceState::write_values(const Tensor& tensor, std::span<const double> values) {
  std::vector<std::byte> bytes(values.size() * size_of(tensor.type));
  write_elements(tensor.type, values, bytes.data());
  write_bytes(tensor, bytes);
}

Allocation DeviceState::allocate_host_copy() const {
  Allocation host = backend_.allocate(layout_.saved_bytes(), Place::host);
  std::memset(host.get(), 0, layout_.saved_bytes());  // so that no later copy waits for pages
  return host;
}

void DeviceState::copy_to_host(std::byte* host) const {
  backend_.copy(host, base(), layout_.saved_bytes(), Direction::download, Lane::compute);
  finish();
}

void DeviceState::copy_from_host(const std::byte* host) {
  backend_.copy(base(), host, layout_.saved_bytes(), Direction::upload, Lane::compute);
  finish();
}

}  // namespace convoy
