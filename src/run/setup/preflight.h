// The checks that `train` makes before it starts, and `doctor` without starting.
#pragma once

#include "run/setup/device.h"

namespace convoy {

// All ranks call these together. They throw a SharedError.
void require_same_settings(World& world, const Metadata& settings);
void require_same_data(World& world, std::uint64_t fingerprint);
// A small all-reduce on the device. The watchdog's timeout is its deadline.
void require_working_sums(World& world, Backend& backend);

// Says how fast GPUs on several nodes can sum.
void time_the_network(World& world, const Device& device);

// Rank 0 warns of what will slow the job or lose its files. `workers` are those that the user
// has asked for, and `out` may be empty.
// A rank alone also shows its placement here; open_device() does that for several.
void warn_of_site(const Session& session, const Device& device, std::optional<int> workers,
                  const Path& out, bool has_loader = true);

}  // namespace convoy
