// Running totals down the columns of a matrix, starting afresh every `length` rows: a line.
//
// A block takes blockDim.x columns of one piece of the rows, and goes down it a tile at a time.
// Each of its blockDim.y lanes sums ITEMS adjacent rows of the tile, and then the lanes' sums are
// scanned. The order depends on the shape alone. A "sum" here is by SCANNED, ADD or MULTIPLY.

#include "combine.cuh"
#include "common.cuh"

constexpr int IDENTITY = SCANNED == MULTIPLY;

template <typename W, typename T> __device__ __forceinline__ W plus(W sum, T term) {
  return combine<SCANNED>(sum, W(term));
}

// A group is a whole number of lines. It is one piece, unless it is a single line that was cut.
struct Layout { Index rows, columns, length, reverse, group_rows, pieces_per_group, piece_rows; };

// One column of the block's piece. Rows are counted in the direction of the scan.
struct Column {
  Index begin, end;    // its rows, or none for a column past the matrix's edge
  Index block_end;     // the end that the whole block agrees on
  Index origin, step;  // row r is at origin + r * step
  Index number;        // its place in a matrix with one row for each piece

  __device__ explicit Column(const Layout& layout) {
    const Index strips = (layout.columns + blockDim.x - 1) / blockDim.x;
    const Index piece = blockIdx.x / strips;
    const Index column = blockIdx.x % strips * blockDim.x + threadIdx.x;
    const Index group_begin = piece / layout.pieces_per_group * layout.group_rows;
    const Index group_end = min(group_begin + layout.group_rows, layout.rows);
    begin = group_begin + piece % layout.pieces_per_group * layout.piece_rows;
    block_end = min(begin + layout.piece_rows, group_end);
    end = column < layout.columns ? block_end : begin;
    origin = (layout.reverse ? (layout.rows - 1) * layout.columns : 0) + column;
    step = layout.reverse ? -layout.columns : layout.columns;
    number = piece * layout.columns + column;
  }
};

__device__ __forceinline__ int lane_slot(int lane) { return lane * blockDim.x + threadIdx.x; }

// A lane's rows lie together. The gap after them keeps lanes out of each other's memory banks.
__device__ __forceinline__ int tile_slot(unsigned row) {
  return lane_slot(row / ITEMS) * (ITEMS + 1) + row % ITEMS;
}

// Each lane's sum plus those of the `behind` lanes before it, by lane_slot.
template <typename W> __device__ __forceinline__ const W* scan_lanes(W sum, int behind) {
  __shared__ W sums[2][THREADS];
  const int lane = threadIdx.y, lanes = blockDim.y;
  for (int reach = 1, side = 0;; reach *= 2, side ^= 1) {
    sums[side][lane_slot(lane)] = sum;
    __syncthreads();
    if (reach >= lanes) return sums[side];
    if (reach <= behind) sum = plus(sum, sums[side][lane_slot(lane - reach)]);
  }
}

template <typename T>
__global__ void sum_pieces(const T* __restrict__ x, Layout layout, Wide<T>* __restrict__ totals) {
  const Column own(layout);
  const int lane = threadIdx.y, lanes = blockDim.y;
  Wide<T> sum = IDENTITY;
#pragma unroll 8
  for (Index row = own.begin + lane; row < own.end; row += lanes) {
    sum = plus(sum, x[own.origin + row * own.step]);
  }
  const Wide<T>* sums = scan_lanes(sum, lane);
  if (lane == 0 && own.begin < own.end) totals[own.number] = sums[lane_slot(lanes - 1)];
}

// `carries` has the sum of the line before each piece, and is null if no line was cut.
// `is_not_finite`, unless it is null, is set if any sum is not finite.
template <typename T>
__global__ void __launch_bounds__(THREADS, 4)
scan_pieces(const T* __restrict__ x, Layout layout, const Wide<T>* __restrict__ carries,
            bool exclusive, T* __restrict__ out, bool* is_not_finite) {
  __shared__ T tile[THREADS * (ITEMS + 1)];
  const Column own(layout);
  const int lane = threadIdx.y, lanes = blockDim.y;
  T* const items = &tile[tile_slot(lane * ITEMS)];
  Wide<T> carry = carries && own.begin < own.end ? carries[own.number] : IDENTITY;

  for (Index top = own.begin; top < own.block_end; top += lanes * ITEMS) {
    // Adjacent lanes move adjacent rows, which coalesces however few the columns are.
    const int height = int(max(Index(0), min(own.end - top, Index(lanes * ITEMS))));
    const Index first = own.origin + (top + lane) * own.step, stride = lanes * own.step;
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
      const int row = k * lanes + lane;
      tile[tile_slot(row)] = row < height ? x[first + k * stride] : T(IDENTITY);
    }
    __syncthreads();

    const Index position = (top + lane * ITEMS) % layout.length;
    unsigned starts = 0;  // a bit for each of this lane's rows that starts a line
    for (Index k = position ? layout.length - position : 0; k < ITEMS; k += layout.length) {
      starts |= 1u << k;
    }

    Wide<T> sum = lane ? IDENTITY : carry;
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) sum = plus(starts >> k & 1 ? IDENTITY : sum, items[k]);
    const int behind = starts ? 0 : int(min(Index(lane), (position + ITEMS - 1) / ITEMS));
    const Wide<T>* sums = scan_lanes(sum, behind);
    sum = lane ? sums[lane_slot(lane - 1)] : carry;
    carry = sums[lane_slot(lanes - 1)];

#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
      const Wide<T> before = starts >> k & 1 ? IDENTITY : sum;
      sum = plus(before, items[k]);
      const Wide<T> result = exclusive ? before : sum;
      items[k] = T(result);
      if (is_not_finite && !isfinite(double(result))) *is_not_finite = true;
    }
    __syncthreads();

#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
      const int row = k * lanes + lane;
      if (row < height) out[first + k * stride] = tile[tile_slot(row)];
    }
  }
}
