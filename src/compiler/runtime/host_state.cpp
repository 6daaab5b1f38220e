#include "compiler/runtime/host_state.h"

#include <fmt/ranges.h>

#include "base/error.h"

namespace convoy {
namespace {

// Calls visit(element in PyTorch's K, C, R, S order, the same element in the flat buffer).
template <class T, class Byte, class Visit>
void pair_up(const Slot& slot, Byte* named, std::byte* flat, Visit visit) {
  auto* theirs = reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(named);
  T* ours = reinterpret_cast<T*>(flat) + slot.first;
  const Shape& shape = slot.parameter.shape;
  const int taps = shape.h * shape.w;
  for (int k = 0; k < shape.n; ++k) {
    for (int c = 0; c < shape.c; ++c) {
      for (int tap = 0; tap < taps; ++tap) {
        visit(*theirs++, ours[slot.padded.index(k, 0, tap, c)]);
      }
    }
  }
}

template <class Byte, class Visit>
void pair_up(DType type, const Slot& slot, Byte* named, std::byte* flat, Visit visit) {
  type == DType::f64 ? pair_up<double>(slot, named, flat, visit)
                     : pair_up<float>(slot, named, flat, visit);
}

bool is_statistic(const Slot& slot) { return slot.parameter.role == Role::statistic; }

HostTensor constant_of(const Parameter& parameter) {
  HostTensor tensor = HostTensor::zeros(DType::f64, parameter.dims);
  for (std::size_t i = 0; double& value : tensor.as<double>()) {
    value = parameter.values[i++ % parameter.values.size()];
  }
  return tensor;
}

// Calls visit(flat buffer, slot, name) for each moment of each trainable parameter.
template <class Visit>
void for_each_moment(const StateLayout& layout, Visit visit) {
  for (const Slot& slot : layout.slots()) {
    const std::string& name = slot.parameter.name;
    if (is_statistic(slot) || slot.parameter.frozen) {
      continue;
    }
    if (layout.second_moment) {
      visit(layout.first_moment, slot, name + ".exp_avg");
      visit(layout.second_moment, slot, name + ".exp_avg_sq");
    } else if (layout.first_moment) {
      visit(layout.first_moment, slot, name + ".momentum_buffer");
    }
  }
}

}  // namespace

HostTensor HostState::get(const Tensor& flat, const Slot& slot) const {
  HostTensor tensor = HostTensor::zeros(flat.type, slot.parameter.dims);
  pair_up(flat.type, slot, tensor.bytes.data(), bytes_ + flat.offset,
          [](auto& theirs, auto ours) { theirs = ours; });
  return tensor;
}

void HostState::set(const Tensor& flat, const Slot& slot, const NamedTensors& tensors,
                    const std::string& name) {
  if (!slot.parameter.values.empty()) {
    const HostTensor constant = constant_of(slot.parameter).converted(flat.type);
    pair_up(flat.type, slot, constant.bytes.data(), bytes_ + flat.offset,
            [](auto theirs, auto& ours) { ours = theirs; });
    return;
  }
  const auto found = tensors.find(name);
  if (found == tensors.end() || found->second.dims != slot.parameter.dims) {
    throw InputError(
        "the saved tensors have no {} of shape [{}], so they belong to another model, image size "
        "or number of classes; give the --model and --data that they were trained with",
        name, fmt::join(slot.parameter.dims, ", "));
  }
  const bool ready = found->second.type == flat.type;
  const HostTensor converted = ready ? HostTensor{} : found->second.converted(flat.type);
  pair_up(flat.type, slot, (ready ? found->second : converted).bytes.data(), bytes_ + flat.offset,
          [](auto theirs, auto& ours) { ours = theirs; });
}

NamedTensors HostState::weights() const { return state_dict(layout_.weights, layout_.running); }

NamedTensors HostState::averages() const {
  return layout_.average ? state_dict(layout_.average, layout_.average_running) : NamedTensors{};
}

NamedTensors HostState::state_dict(const Tensor& parameters, const Tensor& running) const {
  NamedTensors weights;
  for (const Slot& slot : layout_.slots()) {
    if (slot.parameter.values.empty()) {
      const auto updates = slot.parameter.frozen ? 0 : static_cast<std::int64_t>(step().updates);
      add_to_state_dict(slot.parameter, get(is_statistic(slot) ? running : parameters, slot),
                        updates * layout_.micro_batches(), weights);
    }
  }
  return weights;
}

NamedTensors HostState::moments() const {
  NamedTensors moments;
  for_each_moment(layout_, [&](const Tensor& flat, const Slot& slot, const std::string& name) {
    moments[name] = get(flat, slot);
  });
  return moments;
}

void HostState::set_weights(const NamedTensors& weights) {
  for (const Slot& slot : layout_.slots()) {
    set(is_statistic(slot) ? layout_.running : layout_.weights, slot, weights, slot.parameter.name);
  }
}

void HostState::set_averages(const NamedTensors& averages) {
  for (const Slot& slot : layout_.slots()) {
    if (layout_.average) {
      set(is_statistic(slot) ? layout_.average_running : layout_.average, slot, averages,
          slot.parameter.name);
    }
  }
}

bool HostState::set_moments(const NamedTensors& moments) {
  bool ours = true;
  for_each_moment(layout_, [&](const Tensor& /*flat*/, const Slot& /*slot*/,
                               const std::string& name) { ours = ours && moments.contains(name); });
  for_each_moment(layout_, [&](const Tensor& flat, const Slot& slot, const std::string& name) {
    if (ours) {
      set(flat, slot, moments, name);
    }
  });
  return ours;
}

}  // namespace convoy
