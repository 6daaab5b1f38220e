#include "backend/cpu/cpu_backend.h"

#include "backend/cpu/convolutions.h"
#include "backend/cpu/widened.h"
#include "backend/host/host_backend.h"
#include "backend/kernel_args.h"
#include "base/error.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

namespace convoy {
namespace {

namespace cpu = kernels::cpu;

template <class Kind>
Kernel own_kernel(const Kind& op) {
  if constexpr (!HasKernel<Kind>) {
    throw Error("the CPU back end has no kernel for {}", Kind::kName);
  } else if constexpr (requires { cpu::scratch_bytes(args_of(op, {})); }) {
    return {[op](const Launch& launch) { cpu::run(args_of(op, launch), launch.scratch); },
            cpu::scratch_bytes(args_of(op, {}))};
  } else {
    return {[op](const Launch& launch) { cpu::run(args_of(op, launch)); }};
  }
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(World& world, int threads) : HostBackend(world) { cpu::set_threads(threads); }

  Traits traits() const override {
    const int threads = cpu::thread_count();
    return {.description = fmt::format("cpu ({}, {} thread{})", cpu::vector_unit(), threads,
                                       threads == 1 ? "" : "s")};
  }

 private:
  Kernel prepare_compute(const Op& op) override {
    if (const auto* fused = std::get_if<ConvStats>(&op)) {
      return in_sequence(prepare_compute(fused->conv), prepare_compute(fused->statistics()));
    }
    if (needs_widening(op)) {
      return prepare_widened(op, [this](const Op& wide) { return prepare_compute(wide); });
    }
    if (const auto problem = conv_problem(op)) {
      return convolutions_.prepare(*problem);
    }
    return std::visit([](const auto& kind) { return own_kernel(kind); }, op);
  }

  CpuConvolutions convolutions_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(World& world, int threads) {
  return std::make_unique<CpuBackend>(world, threads);
}

}  // namespace convoy
