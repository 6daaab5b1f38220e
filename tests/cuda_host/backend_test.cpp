// What the back end tells NCCL and the user, and the memory that it needs.
#include "compiler/backend/cuda/handles.h"
#include "compiler/backend/cuda/nccl_communicator.h"
#include "compiler/model/zoo.h"
#include "compiler/runtime/budget.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

TEST(Nccl, KeepsToDevShmWithoutPeerAccessOrOnADriverBeforeCuda13) {
  const auto keeps = [](bool peer_access, int driver) {
    return cuda::nccl_variables({.peer_access = peer_access}, driver)["NCCL_CUMEM_HOST_ENABLE"] ==
           "0";
  };
  EXPECT_TRUE(keeps(false, 13000));
  EXPECT_TRUE(keeps(true, 12080));
  EXPECT_FALSE(keeps(true, 13000));
}

TEST(CudaErrors, ExplainPtxThatTheDriverCannotCompile) {
  EXPECT_THAT([] { cuda::check(cudaErrorUnsupportedPtxVersion, "cudaLaunchKernel"); },
              testing::ThrowsMessage<std::exception>(testing::HasSubstr("update the driver")));
}

// With the largest workspace allowed for every convolution.
TEST(GpuMemory, ResNet50AtBatch256InBf16FitsIn12Gigabytes) {
  const auto world = solo_world();
  open_gpu(describe_gpu(0));
  const auto backend = make_cuda_backend(*world, describe_gpu(0), {});
  const StepConfig config{.batch = 256,
                          .global_batch = 256,
                          .precision = Precision::bf16,
                          .optimizer = {.momentum = 0.9}};
  EXPECT_LT(bytes_needed(*backend, build_model("resnet50", {1, 224, 224, 3}, 1000),
                         adapted(config, backend->traits())),
            12e9);
}

}  // namespace
}  // namespace convoy
