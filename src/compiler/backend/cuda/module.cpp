#include "compiler/backend/cuda/module.h"

#include "commit.h"
#include "compiler/backend/cuda/libraries.h"

extern "C" const convoy::cuda::Module convoy_cuda_module = {
    CONVOY_COMMIT, convoy::cuda::survey_with_libraries, convoy::cuda::describe_device,
    convoy::cuda::open_device, convoy::cuda::make_backend};
