// Marks a function that both the CPU's and the GPU's kernels call.
#pragma once

#ifdef __CUDACC__
#define CONVOY_HOST_DEVICE __host__ __device__
#else
#define CONVOY_HOST_DEVICE
#endif

// For the arithmetic of one element, which must dissolve into a driver's loop to be vectorised.
#define CONVOY_ELEMENTWISE CONVOY_HOST_DEVICE __attribute__((always_inline)) inline
