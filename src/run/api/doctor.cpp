#include "run/api/doctor.h"

#include "base/agreement.h"
#include "base/text.h"
#include "compiler/backend/reference/reference_backend.h"
#include "compiler/check/checker.h"
#include "compiler/check/whole_step.h"
#include "data/shards/dataset.h"
#include "run/setup/preflight.h"

namespace convoy {
namespace {

// `faults` has a line for each, and is empty if all is well on this rank.
CheckResult gather_check(World& world, std::string name, const std::string& faults) {
  std::string own;
  for (const std::string& fault : split(faults, "\n")) {
    own += fmt::format("{}: {}\n", rank_on_host(world.rank()), fault);
  }
  return {std::move(name), split(join(world.gather(own), ""), "\n")};
}

std::vector<Precision> precisions_to_check(const Device& device, const DeviceOptions& options) {
  using enum Precision;
  if (options.precision.given()) {
    return {device.precision};
  }
  if (!device.gpu) {
    return {fp32, bf16, fp16};
  }
  return device.gpu->is_ampere_or_later() ? std::vector{fp32, tf32, bf16, fp16}
                                          : std::vector{fp32, fp16};
}

CheckResult check_operations(Backend& backend, Precision precision, World& world) {
  const auto reference = make_reference_backend(world);
  const Cases cases = all_cases(backend.traits());
  std::vector<Op> ops;
  for (const Case& entry : cases) {
    CaseBuilder builder(precision, backend.traits().image_channel_multiple);
    ops.push_back(entry.build(builder));
  }
  backend.choose(ops, 0);  // the cases run once, so no engine is worth timing
  std::string faults;
  for (const Case& entry : cases) {
    if (const auto fault = check_case(entry, precision, backend, *reference)) {
      faults += *fault + "\n";
    }
  }
  return gather_check(
      world, fmt::format("{} cases against the reference in {}", cases.size(), name_of(precision)),
      faults);
}

}  // namespace

std::vector<CheckResult> doctor(const Session& session, const DoctorSpec& spec,
                                const std::function<void(const CheckResult&)>& on_check) {
  World& world = session.world();
  require_same_settings(world, {{"precision", spec.device.precision.text()}});
  std::uint64_t data = 0;
  together(world, [&] { data = spec.data.given() ? Dataset(*spec.data).fingerprint() : 0; });
  require_same_data(world, data);
  Device device = open_device(session, spec.device, spec.workers.get());
  const std::vector<Precision> precisions = precisions_to_check(device, spec.device);
  require_same(world, std::to_string(precisions.size()),
               "have GPUs of different generations; pass --precision");
  if (device.gpu && world.is_root()) {
    world.logger().info(
        fmt::format("on {} with {}", device.gpu->name, device.backend->libraries()));
  }
  std::vector<CheckResult> checks;
  const auto add = [&](const CheckResult& check) {
    checks.push_back(check);
    if (on_check) {
      on_check(check);
    }
  };
  or_abort(world, [&] {
    time_the_network(world, device);
    warn_of_site(session, device, spec.workers.get(), spec.out.value_or(""));
    add(gather_check(world, "all-reduce",
                     check_all_reduce(*device.backend, world.rank(), world.size()).value_or("")));
    for (const Precision precision : precisions) {
      add(check_operations(*device.backend, precision, world));
    }
    if (!device.gpu || !device.capture) {
      return;
    }
    device.backend.reset();  // two NCCL communicators on one GPU could deadlock
    device.cuda.deterministic = true;
    device.backend = make_cuda_backend(world, *device.gpu, device.cuda);
    for (const Precision precision : precisions) {
      add(gather_check(world,
                       fmt::format("graph replay against eager launch in {}", name_of(precision)),
                       check_replay(*device.backend, precision, world.size()).value_or("")));
    }
  });
  return checks;
}

}  // namespace convoy
