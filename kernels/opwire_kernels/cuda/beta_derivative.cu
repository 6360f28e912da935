// The derivatives of betainc, function for function as in portable/beta_derivative.py.

#include "common.cuh"
#include "walk.cuh"
#include "beta.cuh"
#include "dual.cuh"
#include "polygamma.cuh"

// For each differentiation, whether it is in a rather than in b. A single one is given twice.
struct Along { bool first, second; };

template <typename D> __device__ D by_a(double a, Along in_a) {
  return variable<D>(a, in_a.first, in_a.second);
}

template <typename D> __device__ D by_b(double b, Along in_a) {
  return variable<D>(b, !in_a.first, !in_a.second);
}

// For small a, from a series for ln(I_x(a, b) (a + b) / b) whose terms are multiples of a.
template <typename D> __device__ double by_series(double a, double b, double x, Along in_a) {
  const D dual_a = by_a<D>(a, in_a), dual_b = by_b<D>(b, in_a);
  D term = D{} + 1, series = {}, gammas = {};
#pragma unroll 1
  for (int n = 1; n < SERIES_TERMS; ++n) {
    term = term * (dual_b - n) * (x / -n);
    series = series + term / (dual_a + n);
  }
  double at_b[TAYLOR_TERMS + 2];
#pragma unroll 1
  for (int n = 0; n < TAYLOR_TERMS + 2; ++n) at_b[n] = polygamma(n, 1 + b);
#pragma unroll 1
  for (int n = TAYLOR_TERMS - 1; n >= 0; --n) {
    gammas = (gammas + (chain(dual_b, at_b + n) - polygamma(n, 1))) * dual_a * (1.0 / (n + 1));
  }
  const D logarithm = dual_a * log(x) + gammas;
  const double power = exp(innermost(logarithm)), powers[] = {power, power, power};
  const D rest = chain(logarithm, powers) * (dual_a * series + 1);

  // The derivatives of b / (a + b) are written out, so that nothing cancels or overflows early.
  const double c = a + b, first = (in_a.first ? -b : a) / c;
  double steep = first * innermost(rest.value);
  if constexpr (IS_SECOND<D>) {
    const double second = (in_a.second ? -b : a) / c;
    steep = first * rest.slope.value + second * rest.value.slope -
            (first + second) * rest.value.value / c;
  }
  return b / c * highest(rest) + steep / c;
}

__device__ bool is_negligible(double step, double total) {
  return fabs(step) <= TOLERANCE * fabs(total);
}

template <typename T> __device__ bool is_negligible(Dual<T> step, Dual<T> total) {
  return is_negligible(step.value, total.value) && is_negligible(step.slope, total.slope);
}

// The continued fraction, as a sum of the steps between its convergents (Steed's method).
template <typename D> __device__ D fraction(D a, D b, double x, double y) {
  const D gap = a * y - b * x;
  D total = (gap + 1) / (a + 1), q = {}, step = {};
#pragma unroll 1
  for (int m = 1; m < MAX_ROUNDS; ++m) {
    const D span = a + (2 * m - 1), w = (b - m) * m * x / span;
    const D denominator = w + m + (a + m) / (a + (2 * m + 1)) * (gap + 1 + m * (1 + y));
    if (m == 1) {  // It is written out, so that a factor of a cancels algebraically.
      q = denominator;
      step = (a + b) * x / (a + 1) * (b - 1) * x / (a + 1) / q;
      continue;
    }
    const D ratio = (a + (m - 1)) / span * (a + b + (m - 1)) * x * w / q;
    q = denominator + ratio;
    if (m % 2 == 0) {  // Steps alternate in sign, so each pair is added algebraically.
      const D share = step / q;
      total = total + share * denominator;
      step = share * ratio;
    } else {
      step = step * ratio / q;
      if (m % ROUNDS_PER_CHECK == 1 && is_negligible(step, total)) return total;
    }
  }
  return total * nan("");
}

// digamma(z + 1), less ln(z + SHIFT). Or if it `is_second`, the derivative of that.
__device__ __noinline__ double digamma_rest(double z, bool is_second) {
  const double over_big = 1 / (z + SHIFT), factor = is_second ? over_big : -1;
  double series = 0, near = 0;
#pragma unroll 1
  for (int k = STIRLING_TERMS - 1; k >= 0; --k) {
    series = (series + (2 * k + 1) * (is_second ? 2 * k + 2 : 1) * STIRLING[k]) * over_big * over_big;
  }
#pragma unroll 1
  for (int k = 1; k < SHIFT; ++k) near += (is_second ? 1 / (z + k) : -1) / (z + k);
  return (series + 0.5 * over_big) * factor + near;
}

// The front and its derivatives, each divided by the front.
template <typename D>
__device__ D relative_front(double a, double b, double x, double y, double gap, Along in_a) {
  const double c = a + b, big_c = c + SHIFT, at_c = digamma_rest(c, false);
  const double of_a = log_ratio(x, big_c, 1 / (a + SHIFT), -gap - SHIFT * y) +
                      (at_c - digamma_rest(a, false));
  const double of_b = log_ratio(y, big_c, 1 / (b + SHIFT), gap - SHIFT * x) +
                      (at_c - digamma_rest(b, false));
  const double first = in_a.first ? of_a : of_b, second = in_a.second ? of_a : of_b;
  D front = variable<D>(1, first, second);
  if constexpr (IS_SECOND<D>) {
    const double own = in_a.first ? a : b, other = in_a.first ? b : a;
    const double unmixed = digamma_rest(c, true) - digamma_rest(own, true) - other / big_c / (own + SHIFT);
    const double curvature = in_a.first == in_a.second ? unmixed : digamma_rest(c, true) + 1 / big_c;
    front.slope.slope = curvature + first * second;
  }
  return front;
}

template <typename D>
__device__ double by_fraction(double a, double b, double x, double y, double gap, Along in_a) {
  // For a tiny b, I_x(a, b) and its derivatives in a are in proportion to b.
  const double factor = in_a.first && in_a.second && b < SMALLEST ? b / SMALLEST : 1;
  b = fmax(b, SMALLEST);
  const D dual_a = by_a<D>(a, in_a), dual_b = by_b<D>(b, in_a);
  const D rest = dual_b / (dual_a + dual_b) / fraction(dual_a, dual_b, x, y);
  const double over_front = highest(relative_front<D>(a, b, x, y, gap, in_a) * rest);
  const Prefactor front(a, b, x, y, gap);
  // Multiplied in as two square roots, since the front can underflow where the result does not.
  const double root = exp(front.exponent / 2);
  return front.scale * (1 / a + 1 / b) * over_front * root * root * factor;
}

template <typename D> __device__ double by_tail(double a, double b, double x, Along in_a) {
  const double shrunk = fmin(LARGEST / b, 1.0);
  const double factor = (in_a.first ? 1 : shrunk) * (IS_SECOND<D> && !in_a.second ? shrunk : 1);
  if (b > LARGEST) x = fmin(x * (b / LARGEST), 0.5);
  a = fmin(a, LARGEST);
  b = fmin(b, LARGEST);
  double y = 1 - x, gap = a * y - b * x;
  const bool swap = gap <= x - y;
  if (swap) {
    exchange(a, b);
    exchange(x, y);
    gap = -gap;
    in_a = {!in_a.first, !in_a.second};
  }
  const double result = a < DERIVATIVE_SERIES_BELOW ? by_series<D>(a, b, x, in_a)
                                                    : by_fraction<D>(a, b, x, y, gap, in_a);
  return (swap ? -result : result) * factor;
}

// a and b vary in steps of a * width and b * width, so that no slope leaves float64's range.
template <typename D> __device__ double by_expansion(double a, double b, double x, Along in_a) {
  const double p = 1 / (1 + b / a), q = 1 / (1 + a / b), width = 1 / sqrt(a * q);
  const double offset = -exact_gap(a, b, x) * width;
  if (!(fabs(offset) < REACH)) return 0;
  const D over_a = 1 / variable<D>(1, in_a.first * width, in_a.second * width) * q;
  const D over_b = 1 / variable<D>(1, !in_a.first * width, !in_a.second * width) * p;
  const double of_a = (x - 1) / q, of_b = x / p;
  const D moved = variable<D>(offset, in_a.first ? of_a : of_b, in_a.second ? of_a : of_b);
  const D total = over_a + over_b, growth = sqrt(total);
  const Expansion<D> near(over_b / total, over_a / total, growth * width, growth * moved);

  // The normal distribution and its density, each divided by that density.
  const double z = innermost(near.z), normal[] = {0, 1, -z}, bell[] = {1, -z, z * z - 1};
  const D relative = chain(near.z, normal) - chain(near.z, bell) * near.correction;
  const double result = highest(relative) / sqrt(2 * PI) * exp(-0.5 * z * z);
  const double once = result / ((in_a.first ? a : b) * width);
  return IS_SECOND<D> ? once / ((in_a.second ? a : b) * width) : once;
}

template <typename D> __device__ __noinline__ double derivative(double a, double b, double x, Along in_a) {
  if (!is_in_domain(a, b, x)) return nan("");
  if (isinf(fmax(a, b)) || x == 0 || x == 1) return 0;
  return fmin(a, b) > ASYMPTOTIC_ABOVE ? by_expansion<D>(a, b, x, in_a) : by_tail<D>(a, b, x, in_a);
}

// The derivative in x, as in portable/beta.py.
__device__ __noinline__ double density(double a, double b, double x) {
  if (!is_in_domain(a, b, x)) return nan("");
  if (x == 0 || x == 1) {
    if (x == 1) exchange(a, b);
    return a < 1 ? exp(1000.0) : a == 1 ? b : 0;
  }
  if (fmin(a, b) == 0 || isinf(fmax(a, b))) return 0;
  if (fmin(a, b) > ASYMPTOTIC_ABOVE) {
    const double p = 1 / (1 + b / a), q = 1 / (1 + a / b), width = 1 / sqrt(a * q);
    const double offset = -exact_gap(a, b, x) * width;
    if (!(fabs(offset) < REACH)) return 0;
    const Expansion<double> near(p, q, width, offset);
    return exp(-0.5 * near.z * near.z - log(sqrt(2 * PI) * near.area * width) - log(x * (1 - x)));
  }
  // The density is proportional to a b / (a + b) if either is tiny, and to b if b is huge.
  if (b > LARGEST) x = fmin(x * (b / LARGEST), 0.5);
  const double low_a = fmin(a, LARGEST), low_b = fmin(b, LARGEST), y = 1 - x;
  const double near_a = fmax(low_a, SMALLEST), near_b = fmax(low_b, SMALLEST);
  const double log_factor = log(low_a / near_a * ((near_a + near_b) / (low_a + low_b))) + log(b / near_b);
  const Prefactor front(near_a, near_b, x, y, near_a * y - near_b * x);
  return exp(front.exponent + log(front.scale) - log(x * y) + log_factor);
}

// With both orders 0, it gives the derivative in x.
template <typename T>
__global__ void beta_derivative(const T* __restrict__ a, const T* __restrict__ b,
                                const T* __restrict__ x, Walk walk, Index a_order, Index b_order,
                                double* __restrict__ out) {
  const Index element = thread_number();
  if (element >= walk.size) return;
  const Offsets at = offsets_of(element, walk);
  const double own_a = a[at.first], own_b = b[at.second], own_x = x[at.third];
  const Along in_a = {a_order > 0, b_order == 0};
  const Index order = a_order + b_order;
  out[element] = order == 0   ? density(own_a, own_b, own_x)
                 : order == 1 ? derivative<First>(own_a, own_b, own_x, in_a)
                              : derivative<Second>(own_a, own_b, own_x, in_a);
}
