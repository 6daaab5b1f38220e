// What Linux says of this host, or of the container around this process.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace convoy {

// The make and model of the processor.
std::string processor_name();

std::uint64_t shared_memory_bytes();
int count_openable_gpus();
// Whether there is an InfiniBand or RoCE adapter, and the verbs library cannot open any.
bool has_idle_fabric();

// "Slingshot" or "EFA", if there is such an adapter and NCCL will find no plugin. `root` stands for
// /.
std::string fabric_without_plugin(const Path& root = "/");
// A list such as 0-9,20, for a PCI address. Empty if Linux does not say.
std::string cpus_near_device(const std::string& address);

// A warning, if the folder lies in a container's own file system.
std::optional<std::string> vanishing_folder(const Path& folder);

}  // namespace convoy
