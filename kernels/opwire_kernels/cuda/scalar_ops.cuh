// The scalar operations that C++ lacks, or leaves undefined for some values.
// portable/scalar_ops.py defines them all.

template <typename T> constexpr bool IS_FLOAT = T(0.5) != T(0) && T(0.5) != T(1);
template <typename T> constexpr bool IS_SIGNED = T(-1) < T(1);
template <typename T> constexpr unsigned BITS = 8 * sizeof(T);

// The same bits in a type whose arithmetic wraps. C++ would promote a narrow one to a signed int.
template <typename T> __device__ __forceinline__ auto wrapping(T x) {
  if constexpr (IS_FLOAT<T>) return x;
  else if constexpr (sizeof(T) == 8) return (unsigned long long)x;
  else return unsigned(x);
}

template <typename T> __device__ __forceinline__ bool is_negative(T x) {
  if constexpr (IS_SIGNED<T>) return x < 0;
  else return false;
}

template <typename T> __device__ __forceinline__ T absolute(T x) {
  if constexpr (IS_FLOAT<T>) return fabs(x);
  else return is_negative(x) ? T(-wrapping(x)) : x;
}

template <typename T> __device__ __forceinline__ T divide(T x, T y) {
  if constexpr (IS_FLOAT<T>) return x / y;
  else return y == 0 ? x : IS_SIGNED<T> && y == T(-1) ? T(-wrapping(x)) : T(x / y);
}

template <typename T> __device__ __forceinline__ T power(T x, T y) {
  if constexpr (IS_FLOAT<T>) {
    return pow(x, y);
  } else {
    auto result = wrapping(T(1));
    for (auto square = wrapping(x); y > 0; y >>= 1, square *= square) {
      if (y & 1) result *= square;
    }
    return T(result);
  }
}

template <typename T> __device__ __forceinline__ T shift_left(T x, T count) {
  return wrapping(count) < BITS<T> ? T(wrapping(x) << count) : T(0);
}

template <typename T> __device__ __forceinline__ T shift_right(T x, T count) {
  return wrapping(count) < BITS<T> ? T(x >> count) : T(is_negative(x) ? -1 : 0);
}

// Half of a block of Philox4x32-10, as philox.py has it.
template <typename T> __device__ __forceinline__ T philox(T key, T counter, T stream, T high) {
  unsigned a = counter, b = counter >> 32, c = stream, d = stream >> 32;
#pragma unroll
  for (unsigned round = 0; round < 10; ++round) {
    const T p = T(a) * 0xD2511F53u, q = T(c) * 0xCD9E8D57u;
    a = unsigned(q >> 32) ^ b ^ (unsigned(key) + round * 0x9E3779B9u), b = q;
    c = unsigned(p >> 32) ^ d ^ (unsigned(key >> 32) + round * 0xBB67AE85u), d = p;
  }
  return high ? T(d) << 32 | c : T(b) << 32 | a;
}

// From a float to an integer, by truncating and saturating. NaN gives 0.
template <typename To, typename From> __device__ __forceinline__ To saturated(From x) {
  constexpr To LARGEST = To(~0ull >> (64 - BITS<To> + IS_SIGNED<To>)), SMALLEST = To(~LARGEST);
  constexpr From END = From(LARGEST / 2 + 1) * 2;  // A power of two, so it is exact.
  return x != x ? To(0) : x >= END ? LARGEST : x <= From(SMALLEST) ? SMALLEST : To(x);
}

struct BFloat16 { unsigned short bits; };

__device__ __forceinline__ float from_bfloat16(BFloat16 x) {
  return __uint_as_float(unsigned(x.bits) << 16);
}

// A wide value narrows in steps. Each step but the last truncates, and sets its lowest bit if it
// dropped any, so that only the last one rounds.
template <typename T> __device__ __forceinline__ BFloat16 to_bfloat16(T x) {
  if constexpr (IS_FLOAT<T> && sizeof(T) == 4) {
    const unsigned bits = __float_as_uint(x);
    return {(unsigned short)((x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (sizeof(T) < 4) {
    return to_bfloat16(float(x));
  } else if constexpr (IS_FLOAT<T>) {
    const float near = float(x);
    const unsigned truncated = __float_as_uint(near) - (fabs(near) > fabs(x));
    return to_bfloat16(__uint_as_float(truncated | (near != x)));
  } else {
    unsigned long long size = wrapping(absolute(x));
    if (size >> 53) size = (size | ((size & 0x7ff) + 0x7ff)) & ~0x7ffull;
    return to_bfloat16(is_negative(x) ? -double(size) : double(size));
  }
}
