// As much of CUDA C++ as our kernels use, for g++.
#pragma once

#include <math.h>

#include <cstddef>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static  // Blocks run one at a time.
#define __syncthreads() shim::wait_at_barrier(__LINE__)

struct dim3 { unsigned x, y, z; };
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

template <typename T> T min(T left, T right) { return right < left ? right : left; }
template <typename T> T max(T left, T right) { return left < right ? right : left; }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
template <typename T> void __stwb(T* to, T value) { *to = value; }

struct __half;

namespace shim {

void wait_at_barrier(int line);

// A parameter's type, or the type that it points to, by NumPy's kind and item size.
struct Parameter { bool is_pointer, is_view; char kind; int size; };

struct Kernel {
  void (*run_thread)(void** args);
  int count;
  const Parameter* parameters;
};

// A `View` in generated.cuh is a pointer to an array that may have any strides.
template <typename View, typename Element = typename View::Element> constexpr Parameter describe(int);

template <typename Declared> constexpr Parameter describe(...) {
  using T = std::remove_cv_t<std::remove_pointer_t<Declared>>;
  const char kind = std::is_same_v<T, bool>       ? 'b'
                    : std::is_floating_point_v<T> ? 'f'
                    : std::is_same_v<T, __half>   ? 'f'
                    : std::is_signed_v<T>         ? 'i'
                    : std::is_unsigned_v<T>       ? 'u'
                                                  : 'V';
  return {std::is_pointer_v<Declared>, false, kind, sizeof(T)};
}

template <typename View, typename Element> constexpr Parameter describe(int) {
  return {true, true, describe<Element>(0).kind, sizeof(Element)};
}

template <auto function> struct Entry;

template <typename... Types, void (*function)(Types...)> struct Entry<function> {
  template <std::size_t... places> static void call(void** args, std::index_sequence<places...>) {
    function(*static_cast<Types*>(args[places])...);
  }
  static void run_thread(void** args) { call(args, std::index_sequence_for<Types...>()); }

  static constexpr Parameter parameters[] = {describe<Types>(0)...};
  static constexpr Kernel kernel = {run_thread, sizeof...(Types), parameters};
};

}  // namespace shim
