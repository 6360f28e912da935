// `Operation` in folding.py, as far as rows meet each other by it.
enum Operation : long long { ADD, MULTIPLY, MAXIMUM, MINIMUM };

template <long long OPERATION, typename W> __device__ __forceinline__ W combine(W a, W b) {
  if (OPERATION == ADD) return a + b;
  if (OPERATION == MULTIPLY) return a * b;
  return (OPERATION == MAXIMUM ? b > a : b < a) || b != b ? b : a;
}
