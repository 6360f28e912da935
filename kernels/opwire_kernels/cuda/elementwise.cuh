// How a generated kernel reads its inputs, which may be any views, and writes its output.

#include "common.cuh"

// CuPy passes an array as the address of its first element, whatever its strides are.
template <typename T> struct View {
  using Element = T;
  const T* first;
};

// Adjacent elements, which one instruction loads or stores.
template <typename T, int LANES> struct alignas(LANES * sizeof(T)) Pack { T lanes[LANES]; };

// CUDA's own type for so many bytes.
template <int BYTES> struct Chunk;
template <> struct Chunk<2> { using Type = unsigned short; };
template <> struct Chunk<4> { using Type = unsigned; };
template <> struct Chunk<8> { using Type = uint2; };
template <> struct Chunk<16> { using Type = uint4; };

// An axis of the output, and each input's step along it, in elements.
template <int INPUTS> struct Axis { Index size, steps[INPUTS]; };

// elementwise.py fills this in. Axes are innermost first. Those past INLINE_AXES are in
// `outer_axes`.
template <int INPUTS> struct Layout {
  Index threads, rank;
  Axis<INPUTS> axes[INLINE_AXES];
};

// One thread's elements: up to LANES of them, adjacent in one row of the output.
template <int INPUTS, int LANES> struct Cursor {
  Index count, output, inputs[INPUTS], steps[INPUTS];

  __device__ __forceinline__ Cursor(const Layout<INPUTS>& layout, const Index* outer_axes) {
    const Index length = layout.axes[0].size, packs = (length + LANES - 1) / LANES;
    // Contiguous operands merge into one row, and so cost no division.
    Index row = layout.rank > 1 ? thread_number() / packs : 0;
    const Index column = (thread_number() - row * packs) * LANES;
    count = length - column;
    output = row * length + column;
#pragma unroll
    for (int i = 0; i < INPUTS; ++i) {
      steps[i] = layout.axes[0].steps[i];
      inputs[i] = column * steps[i];
    }
#pragma unroll 1
    for (int k = 1; k < layout.rank; ++k) {
      const Axis<INPUTS>* outer = reinterpret_cast<const Axis<INPUTS>*>(outer_axes);
      if (k < INLINE_AXES) row = advance(layout.axes[k], row, k + 1 == layout.rank);
      else row = advance(outer[k - INLINE_AXES], row, k + 1 == layout.rank);
    }
  }

  // Moves along one axis, and gives the row's number among the axes outside it.
  __device__ __forceinline__ Index advance(const Axis<INPUTS>& axis, Index row, bool is_last) {
    const Index outer = is_last ? 0 : row / axis.size, position = row - outer * axis.size;
#pragma unroll
    for (int i = 0; i < INPUTS; ++i) inputs[i] += position * axis.steps[i];
    return outer;
  }

  template <typename T> __device__ __forceinline__ bool is_whole_pack(const T* first) const {
    return count >= LANES && reinterpret_cast<unsigned long long>(first) % (LANES * sizeof(T)) == 0;
  }

  // Lanes past the row's end hold zeros. No scalar operation fails on any value.
  template <typename T> __device__ __forceinline__ Pack<T, LANES> load(int i, View<T> x) const {
    const T* first = x.first + inputs[i];
    if (steps[i] == 1 && is_whole_pack(first)) {
      return *reinterpret_cast<const Pack<T, LANES>*>(first);
    }
    Pack<T, LANES> pack = {};
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
      if (lane < count) pack.lanes[lane] = first[lane * steps[i]];
    }
    return pack;
  }

  template <typename T> __device__ __forceinline__ void store(T* out, Pack<T, LANES> pack) const {
    T* first = out + output;
    if (is_whole_pack(first)) {
      // The compiler would split a plain assignment into lanes, to share code with the loop below.
      using Bits = typename Chunk<sizeof(pack)>::Type;
      __stwb(reinterpret_cast<Bits*>(first), *reinterpret_cast<const Bits*>(&pack));
      return;
    }
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
      if (lane < count) first[lane] = pack.lanes[lane];
    }
  }
};
