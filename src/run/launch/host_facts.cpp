#include "run/launch/host_facts.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "base/container.h"
#include "base/text.h"

namespace convoy {
namespace {

// Bind mounts share a device with their source, so only the mount tells them apart.
std::optional<std::uint64_t> mount_of(const Path& path) {
  struct statx facts{};
  ::statx(AT_FDCWD, path.c_str(), 0, STATX_MNT_ID, &facts);
  return (facts.stx_mask & STATX_MNT_ID) != 0 ? std::optional(facts.stx_mnt_id) : std::nullopt;
}

}  // namespace

std::string processor_name() {
  // Virtual machines give many models one name, so their numbers are part of it.
  std::map<std::string, std::string> fields;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos) {
      fields[line.substr(0, line.find_first_of("\t:"))] = line.substr(colon + 2);
    }
  }
  if (fields.contains("model name")) {
    return fmt::format("{} ({}/{})", fields["model name"], fields["cpu family"], fields["model"]);
  }
  return fmt::format("CPU {}/{}", fields["CPU implementer"], fields["CPU part"]);
}

std::uint64_t shared_memory_bytes() {
  std::error_code error;
  const std::uint64_t bytes = std::filesystem::space("/dev/shm", error).capacity;
  return error ? 0 : bytes;
}

int count_openable_gpus() {
  int count = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && parse_number<int>(name.substr(6))) {
      if (const int descriptor = ::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC);
          descriptor >= 0) {
        ::close(descriptor);
        ++count;
      }
    }
  }
  return count;
}

// NCCL loads the library by this name, and goes on without a word if that fails.
bool has_idle_fabric() {
  if (std::error_code error; std::filesystem::is_empty("/sys/class/infiniband", error) || error) {
    return false;
  }
  void* verbs = ::dlopen("libibverbs.so.1", RTLD_NOW);
  if (verbs == nullptr) {
    return true;
  }
  const auto list = reinterpret_cast<void** (*)(int*)>(::dlsym(verbs, "ibv_get_device_list"));
  const auto free = reinterpret_cast<void (*)(void**)>(::dlsym(verbs, "ibv_free_device_list"));
  int count = 0;
  if (void** devices = list != nullptr && free != nullptr ? list(&count) : nullptr) {
    free(devices);
  }
  return count == 0;
}

std::string fabric_without_plugin(const Path& root) {
  std::error_code ignored;
  std::string fabric = list_folder(root / "sys/class/cxi", ignored).empty() ? "" : "Slingshot";
  for (const Path& adapter : list_folder(root / "sys/class/infiniband", ignored)) {
    if (std::filesystem::read_symlink(adapter / "device/driver", ignored).filename() == "efa") {
      fabric = "EFA";
    }
  }
  // Whoever names a plugin has thought of it.
  const bool served = fabric.empty() || std::getenv("NCCL_NET_PLUGIN") != nullptr ||
                      ::dlopen("libnccl-net.so", RTLD_NOW) != nullptr;
  return served ? "" : fabric;
}

std::string cpus_near_device(const std::string& address) {
  std::string list;
  std::ifstream("/sys/bus/pci/devices/" + lower_case(address) + "/local_cpulist") >> list;
  return list;
}

std::optional<std::string> vanishing_folder(const Path& folder) {
  Path existing = std::filesystem::absolute(folder);
  while (::access(existing.c_str(), F_OK) != 0 && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  struct statfs system{};
  ::statfs(existing.c_str(), &system);
  const bool own = system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC ||
                   (mount_of(existing) && mount_of(existing) == mount_of("/"));
  if (!own || !in_container()) {
    return std::nullopt;
  }
  return fmt::format(
      "{} is inside the container, and will vanish with it; mount a folder of the "
      "host there (--container-mounts, or a volume)",
      folder.string());
}

}  // namespace convoy
