// Stands in for the driver's libnvidia-ml.so.1. A GPU's figures follow from its PCI bus.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kInvalidArgument = 2;
bool initialised = false;
unsigned bus = 0;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVML's names
extern "C" {

int nvmlInit_v2() {
  initialised = true;
  return 0;
}

int nvmlShutdown() { return 0; }

int nvmlSystemGetDriverVersion(char* text, unsigned length) {
  std::snprintf(text, length, "999.1");
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
  char* end = nullptr;
  std::strtoul(address, &end, 16);  // the domain
  if (!initialised || *end != ':') {
    return kInvalidArgument;
  }
  bus = std::strtoul(end + 1, &end, 16);
  *device = &bus;
  return *end == ':' ? 0 : kInvalidArgument;
}

int nvmlDeviceGetUtilizationRates(const unsigned* device, unsigned* rates) {
  rates[0] = *device % 100;
  rates[1] = 0;
  return 0;
}

int nvmlDeviceGetMemoryInfo(const unsigned* /*device*/, std::uint64_t* total_free_used) {
  total_free_used[0] = total_free_used[1] = 0;
  total_free_used[2] = std::uint64_t{3} << 30;
  return 0;
}

int nvmlDeviceGetPowerUsage(const unsigned* /*device*/, unsigned* /*milliwatts*/) {
  constexpr int kNotSupported = 3;
  return kNotSupported;
}
}
// NOLINTEND(readability-identifier-naming)
