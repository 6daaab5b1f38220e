// What this process and its GPU are using. Reading them does not wait for the device's work.
#pragma once

#include "base/stopwatch.h"
#include "report/records.h"

namespace convoy {

class Gauges {
 public:
  // `gpu` is a PCI address, or empty. Without NVML, the GPU goes unmeasured.
  explicit Gauges(const std::string& gpu);
  Gauges(const Gauges&) = delete;
  Gauges& operator=(const Gauges&) = delete;
  ~Gauges();

  std::string driver_version() const;
  // The use of the CPU is since the last call.
  void read(RankFigures& figures);

 private:
  template <class... Arguments>
  bool call_nvml(const char* name, Arguments... arguments) const;

  void* nvml_ = nullptr;
  void* device_ = nullptr;
  Stopwatch wall_;
  double cpu_seconds_ = 0;
};

}  // namespace convoy
