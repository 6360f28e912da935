// The members of `Operation` in folding.py that combine rows with each other.
enum Operation : long long { ADD, MULTIPLY, MAXIMUM, MINIMUM };

template <typename W> __device__ __forceinline__ W times(W a, W b) { return a * b; }

// An underflow gives NaN, so that it shows in every result that depends on it, as an overflow does.
__device__ __forceinline__ double times(double a, double b) {
  const double product = a * b;
  return fabs(product) < 0x1p-1022 && a != 0 && b != 0 ? nan("") : product;
}

template <long long OPERATION, typename W> __device__ __forceinline__ W combine(W a, W b) {
  if (OPERATION == ADD) return a + b;
  if (OPERATION == MULTIPLY) return times(a, b);
  return (OPERATION == MAXIMUM ? b > a : b < a) || b != b ? b : a;
}
