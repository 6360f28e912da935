#include "combine.cuh"
#include "common.cuh"

// Rows are fetched this many at a time, so that their loads overlap.
constexpr int BATCH = 8;
static_assert(CHUNK % BATCH == 0);

// One round of a fold. Rows are read in `order`, or as stored if that is null, and adjacent rows
// with one id form a run. Each thread combines the runs in one column of CHUNK rows, so the work is
// even for any ids. A chunk's first and last runs may continue in its neighbours, so they go to
// `edges`, as two rows of the next round. The last round has one chunk, and `edges` is null.
template <Index OPERATION, typename In, typename T>
__device__ __forceinline__ void fold_chunk(
    Wide<T> identity, const In* __restrict__ rows, const Index* __restrict__ ids,
    const Index* __restrict__ order, Index count, Index width, Wide<T>* __restrict__ edges,
    Index* __restrict__ edge_ids, T* __restrict__ totals) {
  const Index chunk = thread_number() / width, column = thread_number() % width;
  const Index begin = chunk * CHUNK, end = min(begin + CHUNK, count);
  if (begin >= count) return;

  const Index first_id = ids[order ? order[begin] : begin];
  Index id = first_id;
  Wide<T> total = identity, first_total = identity;
  const auto end_run = [&] {
    if (edges && id == first_id) first_total = total;
    else if (id >= 0) totals[id * width + column] = T(total);
  };

  for (Index batch = begin; batch < end; batch += BATCH) {
    Index batch_ids[BATCH];
    In operands[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const Index place = min(batch + k, end - 1), row = order ? order[place] : place;
      batch_ids[k] = ids[row];
      operands[k] = batch + k < end ? rows[row * width + column] : In(identity);
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      if (batch_ids[k] != id) {
        end_run();
        id = batch_ids[k];
        total = identity;
      }
      total = combine<OPERATION>(total, Wide<T>(operands[k]));
    }
  }

  if (!edges) return end_run();
  edges[2 * chunk * width + column] = first_total;
  edges[(2 * chunk + 1) * width + column] = total;
  if (column == 0) {
    edge_ids[2 * chunk] = first_id;
    edge_ids[2 * chunk + 1] = id;
  }
}

template <typename In, typename T>
__global__ void fold_runs(Index operation, Wide<T> identity, const In* __restrict__ rows,
                          const Index* __restrict__ ids, const Index* __restrict__ order,
                          Index count, Index width, Wide<T>* __restrict__ edges,
                          Index* __restrict__ edge_ids, T* __restrict__ totals) {
#define FOLD(OPERATION) \
  if (operation == OPERATION) \
  fold_chunk<OPERATION>(identity, rows, ids, order, count, width, edges, edge_ids, totals)
  FOLD(ADD);
  FOLD(MULTIPLY);
  FOLD(MAXIMUM);
  FOLD(MINIMUM);
#undef FOLD
}
