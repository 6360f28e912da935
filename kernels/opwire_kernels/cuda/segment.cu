#include "common.cuh"

// Rows are fetched this many at a time, so that their loads overlap.
constexpr int BATCH = 8;
static_assert(CHUNK % BATCH == 0);

// One round of a segment product. Taken in `order` (null for as they lie), rows with one id form
// a run. Each thread multiplies the runs in one column of CHUNK rows, so the work is even however
// the ids fall. A chunk's first and last runs may go on in its neighbours: they become two rows of
// the next round, `edges`. In the last round there is one chunk, and `edges` is null.
template <typename In, typename T>
__global__ void multiply_runs(const In* __restrict__ rows, const Index* __restrict__ ids,
                              const Index* __restrict__ order, Index count, Index width,
                              Wide<T>* __restrict__ edges, Index* __restrict__ edge_ids,
                              T* __restrict__ products) {
  const Index chunk = thread_number() / width, column = thread_number() % width;
  const Index begin = chunk * CHUNK, end = min(begin + CHUNK, count);
  if (begin >= count) return;

  const Index first_id = ids[order ? order[begin] : begin];
  Index id = first_id;
  Wide<T> product = 1, first_product = 1;
  const auto end_run = [&] {
    if (edges && id == first_id) first_product = product;
    else if (id >= 0) products[id * width + column] = T(product);
  };

  for (Index batch = begin; batch < end; batch += BATCH) {
    Index batch_ids[BATCH];
    In factors[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const Index place = min(batch + k, end - 1), row = order ? order[place] : place;
      batch_ids[k] = ids[row];
      factors[k] = batch + k < end ? rows[row * width + column] : In(1);
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      if (batch_ids[k] != id) {
        end_run();
        id = batch_ids[k];
        product = 1;
      }
      product *= factors[k];
    }
  }

  if (!edges) return end_run();
  edges[2 * chunk * width + column] = first_product;
  edges[(2 * chunk + 1) * width + column] = product;
  if (column == 0) {
    edge_ids[2 * chunk] = first_id;
    edge_ids[2 * chunk + 1] = id;
  }
}
