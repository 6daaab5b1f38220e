// Checking the launcher, the devices, collectives and every operation.
#pragma once

#include "run/setup/session.h"
#include "run/spec/diagnostic_specs.h"

namespace convoy {

struct CheckResult {
  std::string name;
  std::vector<std::string> faults;  // of all ranks, each with its rank and host
};

// `on_check` hears of each as it ends, on every rank. A check that fails throws nothing.
std::vector<CheckResult> doctor(const Session& session, const DoctorSpec& spec,
                                const std::function<void(const CheckResult&)>& on_check = {});

}  // namespace convoy
