#include "common.cuh"

template <typename T> __device__ __forceinline__ T log_add_exp(T x, T y) {
  if (x == y) return x + log(T(2));  // Their difference would be NaN if both are infinite.
  return x > y ? x + log1p(exp(y - x)) : y + log1p(exp(x - y));
}

// `_forward_pass` of portable/ctc.py. A block takes one example through all of its frames.
template <typename T>
__global__ void forward_pass(const T* emitted, const Index* classes, const Index* first,
                             Index frames, Index states, T* arrivals) {
  const Index per_frame = gridDim.x * states, start = blockIdx.x * states;
  const T never = log(T(0));
  for (Index frame = 0, row = start; frame < frames; ++frame, row += per_frame) {
    const auto before = [&](Index state) {
      if (!frame) return state == first[blockIdx.x] ? T(0) : never;
      return arrivals[row - per_frame + state] + emitted[row - per_frame + state];
    };
    for (Index state = threadIdx.x; state < states; state += blockDim.x) {
      // A path stays, moves on by one state, or skips the blank between two different labels.
      T total = state ? log_add_exp(before(state), before(state - 1)) : before(state);
      if (state % 2 && state > 1) {
        const bool skips = classes[start + state] != classes[start + state - 2];
        total = log_add_exp(total, before(state - 2) + (skips ? T(0) : never));
      }
      arrivals[row + state] = total;
    }
    __syncthreads();
  }
}
