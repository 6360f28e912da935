#include "common.cuh"

// From (outer, length, inner) to (outer, count, inner). An index outside the axis sets the flag.
template <typename T, typename I>
__global__ void gather(const T* __restrict__ x, const I* __restrict__ indices, Index length,
                       Index count, Index inner, Index size, T* __restrict__ out, bool* flag) {
  const Index element = thread_number();
  if (element >= size) return;
  const Index slice = element / inner, outer = slice / count;
  Index index = indices[slice - outer * count];
  if (index < 0) index += length;
  if (index < 0 || index >= length) *flag = true, index = 0;
  out[element] = x[(outer * length + index) * inner + (element - slice * inner)];
}
