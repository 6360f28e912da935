// The gradients of x^y, by the rules of portable/power.py.

#include "common.cuh"
#include "walk.cuh"

constexpr double SMALLEST = 0x1p-1074, SMALLEST_NORMAL = 0x1p-1022, LARGEST = 0x1.fffffffffffffp1023;

// mantissa * 2^exponent, which float64 need not be able to hold.
struct Split { double mantissa; int exponent; };

__device__ __forceinline__ Split split(double value) {
  int exponent;
  const double mantissa = frexp(value, &exponent);
  return {mantissa, isfinite(value) ? exponent : 0};
}

// `whole` is x^y in float64, where it may have overflowed or underflowed.
__device__ __forceinline__ Split split_power(double x, double y, double whole) {
  const bool out_of_range = isinf(whole) || fabs(whole) < SMALLEST_NORMAL;
  if (!out_of_range) return split(whole);
  // A fourth root is in range wherever any gradient could be.
  const Split root = split(fmin(fmax(pow(fabs(x), y / 4), SMALLEST), LARGEST));
  const double square = root.mantissa * root.mantissa;
  return {copysign(square * square, whole), 4 * root.exponent};
}

// No product or quotient of four such numbers can leave float64's range.
__device__ __forceinline__ bool is_moderate(double value) {
  return fabs(value) > 0x1p-250 && fabs(value) < 0x1p250;
}

struct Gradients { double dx, dy; };

// Correct for any operands, at the cost of splitting each into mantissa and exponent.
__device__ Gradients careful_gradients(double x, double y, double g) {
  const double whole = pow(x, y), log_x = log(x);
  if (!isfinite(x) || !isfinite(y) || x == 0) {
    // The sign comes from y itself, since y - 1 may have been rounded.
    const bool flips = copysign(1.0, x) < 0 && fmod(y, 2.0) == 0;
    return {g * ((flips ? -y : y) * pow(fabs(x), y - 1)), g * (whole * log_x)};
  }
  // With exponents kept apart until the end, only a result that is out of range can overflow.
  const Split power = split_power(x, y, whole), sx = split(x), sy = split(y), sg = split(g);
  return {ldexp(power.mantissa / sx.mantissa * sy.mantissa * sg.mantissa,
                power.exponent - sx.exponent + sy.exponent + sg.exponent),
          ldexp(power.mantissa * log_x * sg.mantissa, power.exponent + sg.exponent)};
}

template <typename T> __device__ __forceinline__ Gradients gradients(double x, double y, double g) {
  const double log_x = log(fabs(x));
  // exp costs far less than pow, and the digits that it loses are ones that float32 lacks.
  const double whole = sizeof(T) == sizeof(float) && x > 0 ? exp(y * log_x) : pow(x, y);
  const bool is_usual = is_moderate(whole) && is_moderate(x) && (is_moderate(y) || y == 0) &&
                        (is_moderate(g) || g == 0);
  return is_usual ? Gradients{whole / x * y * g, whole * log_x * g} : careful_gradients(x, y, g);
}

template <typename T, typename Dx, typename Dy>
__global__ void power_gradients(const T* __restrict__ xs, const T* __restrict__ ys,
                                const T* __restrict__ gs, Walk walk, Dx* __restrict__ dxs,
                                Dy* __restrict__ dys) {
  const Index element = thread_number();
  if (element >= walk.size) return;
  const Offsets offsets = offsets_of(element, walk);
  const double x = xs[offsets.first], y = ys[offsets.second];
  const auto [dx, dy] = gradients<T>(x, y, gs[offsets.third]);
  dxs[element] = Dx(y == 0 ? 0 : dx);
  dys[element] = Dy(x <= 0 ? 0 : dy);
}
