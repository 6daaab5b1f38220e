#include "tests/support/devices.h"

#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/backend/reference/reference_backend.h"

namespace convoy::test {

void DeviceTest::SetUp() {
  reference = make_reference_backend(*world);
  if (GetParam().device == "cpu") {
    subject = make_cpu_backend(*world, 3);
    return;
  }
  if (const GpuSurvey survey = survey_gpus(); survey.count == 0) {
    GTEST_SKIP() << "needs a GPU, but " << survey.obstacle;
  }
  const Gpu gpu = describe_gpu(0);
  if (!gpu.is_ampere_or_later() &&
      (precision() == Precision::bf16 || precision() == Precision::tf32)) {
    GTEST_SKIP() << gpu.name << " has no " << name_of(precision());
  }
  open_gpu(gpu);
  subject = make_cuda_backend(*world, gpu, {});
}

}  // namespace convoy::test
