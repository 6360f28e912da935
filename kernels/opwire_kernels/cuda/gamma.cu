// The gamma and zeta functions that are long sums, as in portable/incomplete_gamma.py,
// portable/hurwitz.py and portable/gamma.py.

#include "common.cuh"
#include "walk.cuh"
#include "polygamma.cuh"

constexpr double PI = 3.141592653589793;
constexpr int STIRLING_TERMS = sizeof(STIRLING) / sizeof(double);

__device__ __forceinline__ double infinity() { return __uint_as_float(0x7f800000); }

// Stirling's correction to ln Gamma(a), or if it is `of_slope`, minus a times its derivative.
__device__ double stirling(double a, bool of_slope) {
  double sum = 0;
  for (int k = STIRLING_TERMS - 1; k >= 0; --k) {
    sum = sum * (1 / a / a) + STIRLING[k] * (of_slope ? 2 * k + 1 : 1);
  }
  return sum / a;
}

__device__ double tiny_excess(double v) {
  return v * v * (1. / 2 + v * (1. / 6 + v * (1. / 24 + v * (1. / 120 + v * (1. / 720)))));
}

// e^v - 1 - v.
__device__ __noinline__ double excess(double v) { return fabs(v) < TINY ? tiny_excess(v) : expm1(v) - v; }

__device__ __noinline__ double log_ratio(double x, double a) {
  return x > a / 2 ? log1p((x - a) / a) : log(x) - log(a);
}

__device__ bool is_in_domain(double a, double x) {
  return a >= 0 && x >= 0 && isfinite(fmin(a, x)) && fmax(a, x) > 0;
}

__device__ __noinline__ double density(double a, double x) {
  if (a < SHIFT) return exp((a == 1 ? 0 : (a - 1) * log(x)) - x - lgamma(a));
  const double v = log_ratio(x, a);
  const double fall = fabs(v) < TINY ? a * tiny_excess(v) + v : (x - a) - (a - 1) * v;
  return exp(-fall - (stirling(a, false) + (log(a) + log(2 * PI)) / 2));
}

// ln x - digamma(a).
__device__ __noinline__ double log_slope(double a, double x) {
  return a >= SHIFT ? log_ratio(x, a) + (0.5 + stirling(a, true)) / a : log(x) - polygamma(0, a);
}

// The integral of (constant + slope v) (t / x)^a e^(x - t) over v, where t = x e^v.
__device__ __noinline__ double tail_integral(double a, double x, double constant, double slope) {
  const double gap = x - a, root = hypot(gap, sqrt(2.0 * DEPTH) * sqrt(x));
  double end = copysign(2 * DEPTH / (fabs(gap) + root), gap), total = 0;
  for (int step = 0; step < NEWTON_STEPS; ++step) {
    end -= (gap * end + x * excess(end) - DEPTH) / (gap + x * expm1(end));
  }
#pragma unroll 1
  for (int k = 0; k < int(sizeof(NODES) / sizeof(double)); ++k) {
    const double v = NODES[k] * end;
    total += WEIGHTS[k] * (constant + slope * v) * exp(-gap * v - x * excess(v));
  }
  return end * total;
}

// `rough` is the library's value, which is wrong for a large a.
__device__ double igamma(double a, double x, bool upper, double rough) {
  if (!(a > LIBRARY_UP_TO && is_in_domain(a, x))) return rough > 1 ? 1 : rough;
  if (!(x > a / 2 && x / 2 < a)) return (x < a) == upper;
  const double tail = fabs(density(a, x) * tail_integral(a, x, x, 0));
  return (x >= a) == upper ? tail : 1 - tail;
}

__device__ double gamma_density(double a, double x) {
  return !is_in_domain(a, x) ? nan("") : isinf(a) || isinf(x) ? 0 : density(a, x);
}

__device__ double igamma_derivative(double a, double x) {
  if (!is_in_domain(a, x)) return nan("");
  if (x == 0 || isinf(a) || isinf(x)) return 0;
  const bool is_small = a < SHIFT;
  const double prefactor = density(a + is_small, x) * (is_small ? 1 : x / a);
  if (prefactor == 0) return 0;
  if (x >= SERIES_BELOW) return prefactor * -tail_integral(a, x, is_small + a * log_slope(a + is_small, x), a);
  double slope = log_slope(a + 1, x), term = 1, total = slope;
#pragma unroll 1
  for (int k = 1; k < SERIES_TERMS; ++k) {
    const double step = 1 / (a + k);
    term *= x * step, slope -= step;
    total += term * slope;
  }
  return prefactor * total;
}

// (q + step)^-s over q^-s.
__device__ __noinline__ double ratio(double s, double q, double step) { return exp(-s * log1p(step / q)); }

// Hurwitz's sum divided by its first term, for q >= 0.
__device__ __noinline__ double relative_sum(double s, double q) {
  const double far = q + TERMS_SUMMED, weight = ratio(s, q, TERMS_SUMMED);
  double tail = far / (s - 1) + 0.5, rising = s / far;
#pragma unroll 1
  for (int k = 0; k < STIRLING_TERMS; ++k) {
    tail += STIRLING[k] * rising;
    rising *= (s + (2 * k + 1)) / far * ((s + (2 * k + 2)) / far) / ((2 * k + 1) * (2 * k + 2));
  }
  double total = weight == 0 ? 0 : tail * weight;
#pragma unroll 1
  for (int k = 1; k < TERMS_SUMMED; ++k) total += ratio(s, q, k);
  return 1 + total;
}

// The same over every whole k, negative too. q is at most 1/2.
__device__ double relative_sum_both_ways(double s, double q, double sign) {
  const double gap = 1 - 2 * q;
  if (!(sign < 0 && (s + 4) * gap < CANCELS_BELOW && gap > 0)) {
    return relative_sum(s, q) + sign * ratio(s, q, gap) * relative_sum(s, 1 - q);
  }
  double slopes = 0;
  for (int node = -1; node <= 1; node += 2) {
    const double step = gap * (0.5 + node / sqrt(12.0));
    slopes += ratio(s + 1, q, step) * relative_sum(s + 1, q + step);
  }
  return s / q * gap / 2 * slopes;
}

// factor base^-s, from two square roots so that only the result has to be in range.
__device__ __noinline__ double power(double s, double base, double factor, bool times_gamma) {
  if (factor == 0 || isinf(base)) return 0;
  if (times_gamma && s > LARGEST_GAMMA) {
    const double root = exp(s / 2 * ((s < 1e300 ? lgamma(s) / s : log(s) - 1) - log(base)));
    return root * factor * root;
  }
  const double root = pow(base, -s / 2);
  return (times_gamma ? tgamma(s) : 1) * (root * factor) * root;
}

// The sum for any real q, and at a pole its limit from the right. `sign` is (-1)^s.
__device__ __noinline__ double hurwitz(double s, double q, double sign, bool times_gamma) {
  const double start = fabs(q) + (q < 0), offset = q - rint(q);
  const double from_start = power(s, start, relative_sum(s, start), times_gamma);
  if (!(q < 0)) return from_start;
  const double around = (offset < 0 ? sign : 1) * relative_sum_both_ways(s, fabs(offset), sign);
  const double both_ways = power(s, fabs(offset), around, times_gamma);
  return isinf(both_ways) ? both_ways : both_ways - sign * from_start;
}

__device__ double any_polygamma(double n, double x, double digamma) {
  if (n == 0) return digamma;
  const double sign = 2 * fmod(n, 2.0) - 1;
  return n > 0 && n == floor(n) ? sign * hurwitz(n + 1, x, sign, true) : nan("");
}

__device__ double zeta(double x, double q) {
  if (x == 1) return infinity();
  if (!(x > 1) || (q < 0 && x != floor(x))) return nan("");
  return hurwitz(x, q, 1 - 2 * fmod(x, 2.0), false);
}

// The Euler-Maclaurin formula, differentiated term by term.
__device__ double zeta_derivative(double x, double q) {
  if (!(x >= 1 && q >= 0)) return nan("");
  if (x == 1) return -infinity();
  const double far = q + TERMS_SUMMED, log_far = log(far), last = pow(far, 1 - x);
  double weight = (log_far + 1 / (x - 1)) / (x - 1) + 0.5 * log_far / far;
  double rising = x / far / far, harmonic = 1 / x;
#pragma unroll 1
  for (int k = 0; k < STIRLING_TERMS; ++k) {
    const double odd = x + (2 * k + 1), even = x + (2 * k + 2);
    weight += STIRLING[k] * rising * (log_far - harmonic);
    rising *= odd / far * (even / far) / ((2 * k + 1) * (2 * k + 2));
    harmonic += 1 / odd + 1 / even;
  }
  double total = last == 0 ? 0 : last * weight;
#pragma unroll 1
  for (int k = TERMS_SUMMED - 1; k >= 0; --k) {
    const double term = pow(q + k, -x);
    total += term == 0 ? 0 : term * log(q + k);
  }
  return -total;
}

// In the order of `_FUNCTIONS` in gamma.py.
enum Function { IGAMMA, IGAMMAC, POLYGAMMA, GAMMA_DENSITY, IGAMMA_DERIVATIVE, ZETA, ZETA_DERIVATIVE };

// The first three functions also read a value that CuPy's library has computed.
template <typename T>
__global__ void special(Index function, const T* __restrict__ first, const T* __restrict__ second,
                        const double* __restrict__ third, Walk walk, double* __restrict__ out) {
  const Index element = thread_number();
  if (element >= walk.size) return;
  const Offsets at = offsets_of(element, walk);
  const double a = first[at.first], x = second[at.second], given = third ? third[at.third] : 0;
  out[element] = function == POLYGAMMA           ? any_polygamma(a, x, given)
                 : function == GAMMA_DENSITY     ? gamma_density(a, x)
                 : function == IGAMMA_DERIVATIVE ? igamma_derivative(a, x)
                 : function == ZETA              ? zeta(a, x)
                 : function == ZETA_DERIVATIVE   ? zeta_derivative(a, x)
                                                 : igamma(a, x, function == IGAMMAC, given);
}
