#include "compiler/backend/reference/reference_backend.h"

#include "compiler/backend/host/host_backend.h"
#include "compiler/backend/reference/reference_ops.h"

namespace convoy {
namespace {

class ReferenceBackend final : public HostBackend {
 public:
  using HostBackend::HostBackend;

  Traits traits() const override {
    return {.description = "the reference back end", .has_prologues = true, .has_wide_wgrad = true};
  }

 private:
  Kernel prepare_compute(const Op& op) override {
    return {[op](const Launch& launch) {
      std::visit(
          [&]<class Kind>(const Kind& kind) {
            if constexpr (!std::is_same_v<Kind, AllReduce>) {
              reference::run(kind, reference::Memory(launch));
            }
          },
          op);
    }};
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(World& world) {
  return std::make_unique<ReferenceBackend>(world);
}

}  // namespace convoy
