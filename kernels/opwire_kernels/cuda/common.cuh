using Index = long long;

// The type of sums and products in progress. Integers arrive unsigned, so they wrap.
template <typename T> struct Widened { using Type = unsigned long long; };
template <> struct Widened<float> { using Type = double; };
template <> struct Widened<double> { using Type = double; };
template <typename T> using Wide = typename Widened<T>::Type;

__device__ __forceinline__ Index thread_number() {
  return Index(blockIdx.x) * blockDim.x + threadIdx.x;
}
