// Named host tensors, and safetensors files of them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/file.h"

namespace convoy {

struct HostTensor {
  DType type = DType::f32;
  std::vector<std::int64_t> dims;
  std::vector<std::byte> bytes;

  static HostTensor zeros(DType type, std::vector<std::int64_t> dims);
  HostTensor converted(DType to) const;

  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

bool is_finite(const HostTensor& tensor);

// What PyTorch calls a state dict: its names, in its layouts.
using NamedTensors = std::map<std::string, HostTensor>;
using Metadata = std::map<std::string, std::string>;

// Tensors that are held elsewhere.
using TensorList = std::map<std::string, const HostTensor*>;
TensorList list_of(const NamedTensors& tensors);

// Replaces `path` atomically. `guard` is called before the first byte and before the renaming, and
// may throw.
void write_safetensors(
    const Path& path, const TensorList& tensors, const Metadata& metadata,
    const std::function<void()>& guard = [] {});

// These throw Damage if the bytes are no safetensors file.
NamedTensors parse_tensors(std::span<const std::byte> file);
Metadata parse_metadata(std::span<const std::byte> file);
// Reads no more than the header.
Metadata read_metadata(const Path& path);

}  // namespace convoy
