#include "runtime/device_state.h"

#include "base/elements.h"
#include "base/error.h"

namespace convoy {
namespace {

// Calls visit(place in PyTorch's K, C, R, S order, place in the flat buffer) for each element.
template <class Visit>
void for_each_element(const Slot& slot, Visit visit) {
  const Shape& shape = slot.parameter.shape;
  const int taps = shape.h * shape.w;
  std::int64_t theirs = 0;
  for (int k = 0; k < shape.n; ++k) {
    for (int c = 0; c < shape.c; ++c) {
      for (int tap = 0; tap < taps; ++tap) {
        visit(theirs++, slot.first + slot.padded.index(k, 0, tap, c));
      }
    }
  }
}

// Calls visit(slot, its flat buffer as typed values) for each slot.
template <class Visit>
void for_each_slot(const StateLayout& layout, HostTensor& weights, HostTensor& running,
                   Visit visit) {
  for (const Slot& slot : layout.slots()) {
    HostTensor& flat = slot.parameter.role == Role::statistic ? running : weights;
    if (flat.type == DType::f64) {
      visit(slot, flat.as<double>());
    } else {
      visit(slot, flat.as<float>());
    }
  }
}

}  // namespace

DeviceState::DeviceState(Backend& backend, const StateLayout& layout)
    : backend_(backend),
      layout_(layout),
      memory_(backend.allocate(layout.bytes(), Place::device)),
      done_(backend.create_event()) {
  clear();
}

void DeviceState::finish() const {
  backend_.signal(done_, Lane::compute);
  backend_.wait(done_);
}

void DeviceState::clear() {
  backend_.clear(base(), layout_.bytes(), Lane::compute);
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

std::vector<double> DeviceState::read_values(const Tensor& tensor) const {
  const std::vector<std::byte> bytes = read_bytes(tensor);
  return read_elements(tensor.type, bytes.data(), bytes.size() / size_of(tensor.type));
}

void DeviceState::write_weights(const NamedTensors& weights) {
  HostTensor flat = HostTensor::zeros(layout_.weights.type, {layout_.weights.elements()});
  HostTensor running = HostTensor::zeros(flat.type, {layout_.running.elements()});
  for_each_slot(layout_, flat, running, [&](const Slot& slot, auto to) {
    const auto found = weights.find(slot.parameter.name);
    if (found == weights.end() || found->second.dims != slot.parameter.dims ||
        found->second.type != DType::f32) {
      throw Error("write_weights: {} is missing, or has another shape or type",
                  slot.parameter.name);
    }
    const std::span from = found->second.as<float>();
    for_each_element(slot,
                     [&](std::int64_t theirs, std::int64_t ours) { to[ours] = from[theirs]; });
  });
  write_bytes(layout_.weights, flat.bytes);
  write_bytes(layout_.running, running.bytes);
}

NamedTensors DeviceState::read_weights() const {
  HostTensor flat{.type = layout_.weights.type, .bytes = read_bytes(layout_.weights)};
  HostTensor running{.type = flat.type, .bytes = read_bytes(layout_.running)};
  const auto updates = static_cast<std::int64_t>(read_record<StepState>(layout_.step).updates);
  NamedTensors weights;
  for_each_slot(layout_, flat, running, [&](const Slot& slot, auto from) {
    const std::string& name = slot.parameter.name;
    weights[name] = HostTensor::zeros(DType::f32, slot.parameter.dims);
    const std::span to = weights[name].as<float>();
    for_each_element(slot, [&](std::int64_t theirs, std::int64_t ours) {
      to[theirs] = static_cast<float>(from[ours]);
    });
    if (slot.parameter.role == Role::statistic) {
      HostTensor& tracked = weights[name.substr(0, name.rfind('.')) + ".num_batches_tracked"];
      tracked = HostTensor::zeros(DType::i64, {});
      tracked.as<std::int64_t>()[0] = updates;
    }
  });
  return weights;
}

}  // namespace convoy
