// Each kernel shortens the middle axis of (outer, length, inner) to `kept`, by combining every
// kept-th term. Adjacent threads thus read adjacent terms, whichever axis is the long one.

#include "common.cuh"

struct Round { Index outer, length, inner, kept; };

// This thread's terms, by their offsets. It has none if `first` is `end`.
struct Terms {
  Index first, step, end;

  __device__ __forceinline__ Terms(Round round) : step(round.kept * round.inner) {
    const Index line = thread_number() / step, span = round.length * round.inner;
    first = line * span + thread_number() % step;
    end = line < round.outer ? (line + 1) * span : first;
  }
};

template <typename T>
__global__ void fold(Round round, const T* __restrict__ x, T* __restrict__ sums) {
  const Terms terms(round);
  if (terms.first == terms.end) return;
  T sum = 0;
#pragma unroll 8
  for (Index i = terms.first; i < terms.end; i += terms.step) sum += x[i];
  sums[thread_number()] = sum;
}

// The first extreme or NaN, and its place along the axis. The first round is given no places.
template <typename T>
__global__ void fold_extremes(Round round, bool largest, const T* __restrict__ x,
                              const Index* __restrict__ places, T* __restrict__ extremes,
                              Index* __restrict__ their_places) {
  const Terms terms(round);
  if (terms.first == terms.end) return;
  T best = x[terms.first];
  Index position = thread_number() / round.inner % round.kept;
  Index best_place = places ? places[terms.first] : position;
#pragma unroll 8
  for (Index i = terms.first + terms.step; i < terms.end; i += terms.step) {
    const T term = x[i];
    const Index place = places ? places[i] : position += round.kept;
    const bool ties = term == best || (term != term && best != best);
    if (ties ? place < best_place : term != term || (largest ? term > best : term < best)) {
      best = term, best_place = place;
    }
  }
  extremes[thread_number()] = best, their_places[thread_number()] = best_place;
}

// Products as mantissas and exponents, which stay in range. The first round is given no exponents.
template <typename T>
__global__ void fold_products(Round round, const T* __restrict__ x,
                              const Index* __restrict__ exponents, double* __restrict__ products,
                              Index* __restrict__ their_exponents) {
  const Terms terms(round);
  if (terms.first == terms.end) return;
  double product = 1;
  Index exponent = 0;
#pragma unroll 8
  for (Index i = terms.first; i < terms.end; i += terms.step) {
    int own;
    product *= frexp(double(x[i]), &own);
    exponent += own + (exponents ? exponents[i] : 0);
  }
  products[thread_number()] = product, their_exponents[thread_number()] = exponent;
}
