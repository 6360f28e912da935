#include "common.cuh"

// Shortens the middle axis of (outer, length, inner) to `kept`, by adding up every kept-th term.
// Adjacent threads thus read adjacent terms, whichever axis is the long one.
template <typename T>
__global__ void fold(const T* __restrict__ terms, Index outer, Index length, Index inner,
                     Index kept, T* __restrict__ sums) {
  const Index place = thread_number(), stride = kept * inner, span = length * inner;
  if (place >= outer * stride) return;
  const T* line = terms + place / stride * span;
  T sum = 0;
#pragma unroll 8
  for (Index i = place % stride; i < span; i += stride) sum += line[i];
  sums[place] = sum;
}
