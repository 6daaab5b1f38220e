// The state buffer on a device, and moving values between it and the host.
#pragma once

#include <span>
#include <vector>

#include "base/safetensors.h"
#include "compiler/plan/state_layout.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// Every call is ordered after the work queued on the compute lane, and waits until it is done.
class DeviceState {
 public:
  // Leaves the memory untouched, and so undefined.
  DeviceState(Backend& backend, const StateLayout& layout);

  std::byte* base() const { return memory_.get(); }
  std::byte* address(const Tensor& tensor) const { return base() + tensor.offset; }
  void finish() const;
  void clear(std::size_t first = 0);  // from that byte on

  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes);
  std::vector<std::byte> read_bytes(const Tensor& tensor) const;
  void write_values(const Tensor& tensor, std::span<const double> values);

  template <class Record>
  void write_record(const Tensor& tensor, const Record& record) {
    write_bytes(tensor, std::as_bytes(std::span(&record, 1)));
  }
  template <class Record>
  Record read_record(const Tensor& tensor) const {
    Record record;
    download(tensor, &record);
    return record;
  }

  // The layout's saved_bytes(), for a HostState.
  Allocation allocate_host_copy() const;
  void copy_to_host(std::byte* host) const;
  void copy_from_host(const std::byte* host);

 private:
  void download(const Tensor& tensor, void* host) const;

  Backend& backend_;
  const StateLayout& layout_;
  Allocation memory_;
  Event done_;
};

}  // namespace convoy
