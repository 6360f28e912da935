#include "common.cuh"

__device__ __forceinline__ bool passes(bool x) { return x; }
template <typename T> __device__ __forceinline__ bool passes(T x) { return isfinite(x); }

// Sets the flag if a bool is false, or if a float is not finite.
template <typename T> __global__ void check(const T* __restrict__ x, Index size, bool* flag) {
  const Index threads = Index(gridDim.x) * blockDim.x;
  bool all_pass = true;
#pragma unroll 8
  for (Index i = thread_number(); i < size; i += threads) all_pass &= passes(x[i]);
  if (!all_pass) *flag = true;
}
