#include "run/train/system_metrics.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <ctime>

namespace convoy {
namespace {

constexpr double kBytesInMiB = 1 << 20;

// NVML comes with the driver, so it is loaded by name, and these mirror its stable records.
struct NvmlUtilization {
  unsigned gpu, memory;
};
struct NvmlMemory {
  unsigned long long total, free, used;
};

double resident_bytes() {
  std::array<char, 128> text{};
  const int descriptor = ::open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  const bool read = ::read(descriptor, text.data(), text.size() - 1) > 0;
  ::close(descriptor);
  const char* second = std::strchr(text.data(), ' ');
  return read && second != nullptr
             ? std::strtod(second, nullptr) * static_cast<double>(::sysconf(_SC_PAGESIZE))
             : kUnmeasured;
}

}  // namespace

template <class... Arguments>
bool SystemMetrics::call_nvml(const char* name, Arguments... arguments) const {
  void* function = nvml_ != nullptr ? ::dlsym(nvml_, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

SystemMetrics::SystemMetrics(const std::string& gpu)
    : nvml_(gpu.empty() ? nullptr : ::dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
  if (!call_nvml("nvmlInit_v2")) {
    nvml_ = nullptr;
  }
  // NVML numbers GPUs otherwise than CUDA does.
  if (!call_nvml("nvmlDeviceGetHandleByPciBusId_v2", gpu.c_str(), &device_)) {
    device_ = nullptr;
  }
}

SystemMetrics::~SystemMetrics() { call_nvml("nvmlShutdown"); }

std::string SystemMetrics::driver_version() const {
  std::array<char, 80> text{};
  return call_nvml("nvmlSystemGetDriverVersion", text.data(), unsigned{text.size()}) ? text.data()
                                                                                     : "";
}

void SystemMetrics::read(RankMetrics& figures) {
  const double cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  figures.cpu_usage = 100 * (cpu_seconds - std::exchange(cpu_seconds_, cpu_seconds)) / wall_.lap();
  figures.mem_usage = resident_bytes() / kBytesInMiB;
  if (device_ == nullptr) {
    return;
  }
  if (NvmlUtilization use{}; call_nvml("nvmlDeviceGetUtilizationRates", device_, &use)) {
    figures.gpu_utilization = use.gpu;
  }
  if (NvmlMemory memory{}; call_nvml("nvmlDeviceGetMemoryInfo", device_, &memory)) {
    figures.gpu_memory_usage = static_cast<double>(memory.used) / kBytesInMiB;
  }
  if (unsigned milliwatts = 0; call_nvml("nvmlDeviceGetPowerUsage", device_, &milliwatts)) {
    figures.gpu_power = milliwatts / 1000.0;
  }
}

}  // namespace convoy
