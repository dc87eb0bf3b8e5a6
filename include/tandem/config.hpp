#pragma once

// TANDEM_FN marks a function, call operator or lambda that is compiled for the GPU as well as the CPU.
#if defined(__CUDACC__)
#define TANDEM_FN __host__ __device__
#elif defined(__HIP__)
#define TANDEM_FN __attribute__((host, device))
#else
#define TANDEM_FN
#endif
