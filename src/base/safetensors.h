// Named host tensors, and writing them as a safetensors file.
#pragma once

#include <cstdint>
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

  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

// What PyTorch calls a state dict: its names, in its layouts.
using NamedTensors = std::map<std::string, HostTensor>;
using Metadata = std::map<std::string, std::string>;

// Replaces `path` atomically.
void write_safetensors(const Path& path, const NamedTensors& tensors, const Metadata& metadata);

}  // namespace convoy
