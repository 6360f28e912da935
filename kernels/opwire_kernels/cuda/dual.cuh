// Dual numbers, as in portable/dual.py. A `Dual<Dual<double>>` carries a second derivative.

template <typename T> struct Dual { T value, slope; };

#define OPERATOR template <typename T> __device__ __forceinline__ Dual<T> operator
OPERATOR+(Dual<T> x, Dual<T> y) { return {x.value + y.value, x.slope + y.slope}; }
OPERATOR-(Dual<T> x, Dual<T> y) { return {x.value - y.value, x.slope - y.slope}; }
OPERATOR+(Dual<T> x, double y) { return {x.value + y, x.slope}; }
OPERATOR-(Dual<T> x, double y) { return {x.value - y, x.slope}; }
OPERATOR*(Dual<T> x, double y) { return {x.value * y, x.slope * y}; }
OPERATOR*(Dual<T> x, Dual<T> y) { return {x.value * y.value, x.slope * y.value + x.value * y.slope}; }
#undef OPERATOR

// Not inlined, or the kernels would take many seconds to compile.
template <typename T> __device__ __noinline__ Dual<T> operator/(Dual<T> x, Dual<T> y) {
  const T quotient = x.value / y.value;
  return {quotient, (x.slope - quotient * y.slope) / y.value};
}

template <typename T> __device__ Dual<T> operator/(double x, Dual<T> y) { return (Dual<T>{} + x) / y; }

template <typename T> __device__ Dual<T> sqrt(Dual<T> x) {
  const T root = sqrt(x.value);
  return {root, x.slope / root * 0.5};
}

__device__ __forceinline__ double innermost(double x) { return x; }
template <typename T> __device__ double innermost(Dual<T> x) { return innermost(x.value); }

__device__ __forceinline__ double highest(double x) { return x; }
template <typename T> __device__ double highest(Dual<T> x) { return highest(x.slope); }

// A function of x, given its value and its derivatives at x's innermost value.
__device__ __forceinline__ double chain(double, const double* derivatives) { return *derivatives; }
template <typename T> __device__ Dual<T> chain(Dual<T> x, const double* derivatives) {
  return {chain(x.value, derivatives), x.slope * chain(x.value, derivatives + 1)};
}

using First = Dual<double>;
using Second = Dual<First>;
template <typename D> constexpr bool IS_SECOND = sizeof(D) == sizeof(Second);

// An independent variable, given its slope in the first differentiation and in any second.
template <typename D> __device__ D variable(double value, double first, double second) {
  if constexpr (IS_SECOND<D>) return {{value, first}, {second, 0}};
  else return {value, first};
}
