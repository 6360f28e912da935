#include "common.cuh"
#include "walk.cuh"

// The address of each matrix of a batch: those of the first operand, the second, and the result.
// The walk's steps are in bytes.
template <typename Address>
__global__ void addresses(Address first, Address second, Address result, Walk walk, Address* out) {
  const Index matrix = thread_number();
  if (matrix >= walk.size) return;
  const Offsets offsets = offsets_of(matrix, walk);
  out[matrix] = first + offsets.first;
  out[walk.size + matrix] = second + offsets.second;
  out[2 * walk.size + matrix] = result + offsets.third;
}
