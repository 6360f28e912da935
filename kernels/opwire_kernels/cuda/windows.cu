// Sliding windows, as portable/convolution.py and portable/pooling.py define them.

#include "common.cuh"

// Along an axis of `size`, tap t of window i lies at start + i * stride + t * dilation.
struct Sweep { Index size, windows, taps, start, stride, dilation; };

// Of an image [batch, *spatial, groups * channels], a range of windows. Axes are innermost first.
struct Tile {
  Index first, windows, taps, groups, channels, rank;
  Sweep axes[MAX_RANK];
};

// Gathers the windows' elements as [groups, windows, taps, channels].
template <typename T> __global__ void unfold(const T* __restrict__ x, Tile tile, T* __restrict__ rows) {
  const Index element = thread_number(), pixel = element / tile.channels, row = pixel / tile.taps;
  const Index group = row / tile.windows;
  if (group >= tile.groups) return;
  Index tap = pixel - row * tile.taps, window = tile.first + (row - group * tile.windows);
  Index offset = group * tile.channels + (element - pixel * tile.channels);
  Index pitch = tile.groups * tile.channels;
  for (int k = 0; k < tile.rank; ++k) {
    const Sweep axis = tile.axes[k];
    const Index place = axis.start + window % axis.windows * axis.stride + tap % axis.taps * axis.dilation;
    if (place < 0 || place >= axis.size) {
      rows[element] = 0;
      return;
    }
    offset += place * pitch;
    pitch *= axis.size, window /= axis.windows, tap /= axis.taps;
  }
  rows[element] = x[offset + window * pitch];
}

// Pooling takes one axis at a time, from (outer, size, inner) to (outer, windows, inner).
// A mean counts the taps from `low` to before `high`, which may include padding.
struct Pooling {
  Sweep axis;
  Index outer, inner, low, high;

  __device__ Index place(Index window, Index tap) const {
    return axis.start + window * axis.stride + tap * axis.dilation;
  }

  // How many of a window's taps lie before a place.
  __device__ Index taps_before(Index window, Index end) const {
    const Index distance = end - place(window, 0);
    return distance > 0 ? min(axis.taps, (distance - 1) / axis.dilation + 1) : 0;
  }

  __device__ double divisor(Index window) const {
    return taps_before(window, high) - taps_before(window, low);
  }

  // Calls `visit` with the offset of each element in this thread's window.
  template <typename Visit> __device__ void for_each_tap(Visit visit) const {
    const Index line = thread_number() / inner, window = line % axis.windows;
    const Index first = line / axis.windows * axis.size * inner + thread_number() % inner;
    for (Index tap = 0; tap < axis.taps; ++tap) {
      const Index at = place(window, tap);
      if (0 <= at && at < axis.size) visit(first + at * inner);
    }
  }
};

// A place is where in the image a maximum came from, or -1. The first axis is given none, and
// `their_places` is null if they are not wanted.
template <typename T>
__global__ void window_max(Pooling pooling, const T* __restrict__ x, const Index* __restrict__ places,
                           T* __restrict__ maxima, Index* __restrict__ their_places) {
  if (thread_number() >= pooling.outer * pooling.axis.windows * pooling.inner) return;
  T best = __uint_as_float(0xff800000);
  unsigned long long best_place = ~0ull;
  pooling.for_each_tap([&](Index at) {
    const T term = x[at];
    const unsigned long long place = places ? places[at] : at;
    const bool ties = term == best || (term != term && best != best);
    if (ties ? place < best_place : term != term || term > best) best = term, best_place = place;
  });
  maxima[thread_number()] = best;
  if (their_places) their_places[thread_number()] = best_place;
}

template <typename T>
__global__ void window_mean(Pooling pooling, const T* __restrict__ x, double* __restrict__ means) {
  if (thread_number() >= pooling.outer * pooling.axis.windows * pooling.inner) return;
  double sum = 0;
  pooling.for_each_tap([&](Index at) { sum += x[at]; });
  const Index window = thread_number() / pooling.inner % pooling.axis.windows;
  means[thread_number()] = sum / pooling.divisor(window);
}

// The other way: each place of the image adds up its shares of the windows that hold it.
template <typename T>
__global__ void window_shares(Pooling pooling, const T* __restrict__ gradient, double* __restrict__ sums) {
  const Sweep axis = pooling.axis;
  const Index line = thread_number() / pooling.inner, outer = line / axis.size;
  if (outer >= pooling.outer) return;
  double sum = 0;
  for (Index tap = 0; tap < axis.taps; ++tap) {
    const Index distance = line % axis.size - pooling.place(0, tap), window = distance / axis.stride;
    if (distance < 0 || distance % axis.stride || window >= axis.windows) continue;
    const Index at = (outer * axis.windows + window) * pooling.inner + thread_number() % pooling.inner;
    sum += gradient[at] / pooling.divisor(window);
  }
  sums[thread_number()] = sum;
}
