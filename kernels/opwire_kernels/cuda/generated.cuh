// How a generated kernel reads and writes its operands, which may be any views. The operands are
// the inputs and then the outputs. A row is the terms that one reduction combines, and in an
// elementwise kernel all elements are one row.

#include "common.cuh"

// CuPy passes an array as the address of its first element, whatever its strides are.
template <typename T> struct View {
  using Element = T;
  T* first;
};

// Adjacent elements, which one instruction loads or stores.
template <typename T, int LANES> struct alignas(LANES * sizeof(T)) Pack { T lanes[LANES]; };

// CUDA's own type for so many bytes.
template <int BYTES> struct Chunk;
template <> struct Chunk<2> { using Type = unsigned short; };
template <> struct Chunk<4> { using Type = unsigned; };
template <> struct Chunk<8> { using Type = uint2; };
template <> struct Chunk<16> { using Type = uint4; };

// An axis, and each of N operands' step along it, in elements.
template <int N> struct Axis { Index size, steps[N]; };

// grid.py fills this in. The axes within a row come first, and then those that tell rows apart,
// each from the inside out. Those past INLINE_AXES are in `more_axes`.
template <int N> struct Layout {
  Index rows, packs, team, spacing, row_rank, rank;
  Axis<N> axes[INLINE_AXES];
};

// An offset in each operand.
template <int N> struct Place {
  Index offsets[N];

  // Moves to the position that has this number among the axes from `first` to before `end`.
  __device__ __forceinline__ void move(const Layout<N>& layout, const Index* more_axes, int first,
                                       int end, Index number) {
#pragma unroll 1
    for (int k = first; k < end; ++k) {
      const Axis<N>* more = reinterpret_cast<const Axis<N>*>(more_axes);
      if (k < INLINE_AXES) number = advance(layout.axes[k], number, k + 1 == end);
      else number = advance(more[k - INLINE_AXES], number, k + 1 == end);
    }
  }

  // Moves along one axis, and gives the position's number among the axes outside it.
  __device__ __forceinline__ Index advance(const Axis<N>& axis, Index number, bool is_last) {
    const Index outer = is_last ? 0 : number / axis.size, position = number - outer * axis.size;
#pragma unroll
    for (int i = 0; i < N; ++i) offsets[i] += position * axis.steps[i];
    return outer;
  }
};

template <typename T, int LANES> __device__ __forceinline__ bool is_aligned(const T* first) {
  return reinterpret_cast<unsigned long long>(first) % (LANES * sizeof(T)) == 0;
}

// Lanes past `count` hold zeros. No scalar operation fails on any value.
template <int LANES, typename T>
__device__ __forceinline__ Pack<T, LANES> load(const T* first, Index step, Index count) {
  if (step == 1 && count >= LANES && is_aligned<T, LANES>(first)) {
    return *reinterpret_cast<const Pack<T, LANES>*>(first);
  }
  Pack<T, LANES> pack = {};
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane) {
    if (lane < count) pack.lanes[lane] = first[lane * step];
  }
  return pack;
}

template <int LANES, typename T>
__device__ __forceinline__ void store(T* first, Index step, Index count, Pack<T, LANES> pack) {
  if (step == 1 && count >= LANES && is_aligned<T, LANES>(first)) {
    // The compiler would split a plain assignment into lanes, to share code with the loop below.
    using Bits = typename Chunk<sizeof(pack)>::Type;
    __stwb(reinterpret_cast<Bits*>(first), *reinterpret_cast<const Bits*>(&pack));
    return;
  }
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane) {
    if (lane < count) first[lane * step] = pack.lanes[lane];
  }
}

// One pack of a row: up to LANES terms, which are adjacent along the innermost axis.
template <int N, int LANES> struct Cursor : Place<N> {
  Index count;

  __device__ __forceinline__ Cursor(const Layout<N>& layout, const Index* more_axes,
                                    const Place<N>& row, Index pack)
      : Place<N>(row) {
    const Index length = layout.axes[0].size, packs = (length + LANES - 1) / LANES;
    // Contiguous operands merge into one axis, and so cost no division.
    const Index line = layout.row_rank > 1 ? pack / packs : 0;
    const Index column = (pack - line * packs) * LANES;
    count = length - column;
    this->advance(layout.axes[0], column, true);
    this->move(layout, more_axes, 1, layout.row_rank, line);
  }
};

template <typename T> __device__ __forceinline__ void watch(T x, bool is_watched, bool* flag) {
  if (is_watched && !isfinite(x)) *flag = true;
}
