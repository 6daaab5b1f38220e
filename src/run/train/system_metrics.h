// What this process and its GPU are using. Reading them does not wait for the device's work.
#pragma once

#include "base/stopwatch.h"
#include "run/report/records.h"

namespace convoy {

class SystemMetrics {
 public:
  // `gpu` is a PCI address, or empty. Without NVML, the GPU goes unmeasured.
  explicit SystemMetrics(const std::string& gpu);
  SystemMetrics(const SystemMetrics&) = delete;
  SystemMetrics& operator=(const SystemMetrics&) = delete;
  ~SystemMetrics();

  std::string driver_version() const;
  // The use of the CPU is since the last call.
  void read(RankMetrics& figures);

 private:
  template <class... Arguments>
  bool call_nvml(const char* name, Arguments... arguments) const;

  void* nvml_ = nullptr;
  void* device_ = nullptr;
  Stopwatch wall_;
  double cpu_seconds_ = 0;
};

}  // namespace convoy
