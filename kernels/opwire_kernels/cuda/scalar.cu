#include "common.cuh"

template <typename T> struct alignas(PACK_BYTES) Pack {
  static constexpr int SIZE = PACK_BYTES / sizeof(T);
  T items[SIZE];
};

// Each thread moves one pack, in one load and one store.
template <typename T>
__global__ void rsub(const T* __restrict__ x, Wide<T> num, Index size, T* __restrict__ out) {
  const Index first = thread_number() * Pack<T>::SIZE;
  if (first + Pack<T>::SIZE <= size) {
    Pack<T> pack = *reinterpret_cast<const Pack<T>*>(x + first);
    for (T& item : pack.items) item = T(num - item);
    *reinterpret_cast<Pack<T>*>(out + first) = pack;
  } else {
    for (Index i = first; i < size; ++i) out[i] = T(num - x[i]);
  }
}
