// betainc, function for function as in portable/beta.py.

#include "common.cuh"
#include "walk.cuh"
#include "beta.cuh"

// I_x(a, b) over its prefactor, by DiDonato and Morris's continued fraction.
__device__ double fraction(double a, double b, double x, double y, double gap) {
  // The last two convergents are p_old / q_old and p / 1.
  double p = (a + 1) / (a * (gap + 1)), p_old = 0, q_old = p;
  double over_previous = 1 / (a + 1);
  for (double m = 1; m < MAX_ROUNDS; ++m) {
    const double over_next = 1 / (a + (2 * m + 1));
    const double w = m * (b - m) * x * over_previous;
    const double numerator = (a + (m - 1)) * over_previous * (a + b + (m - 1)) * x * w;
    const double denominator = m + w + (a + m) * over_next * (gap + 1 + m * (1 + y));
    const double over_q = 1 / (denominator + numerator * q_old);
    const double p_new = (denominator * p + numerator * p_old) * over_q;
    if (fabs(p_new - p) <= TOLERANCE * p_new) return p_new;
    p_old = p * over_q;
    p = p_new;
    q_old = over_q;
    over_previous = over_next;
  }
  return nan("");
}

// ln Gamma(z + h) - ln Gamma(z), accurate however small h is.
__device__ double log_gamma_step(double z, double h) {
  const double big = z + SHIFT, growth = log1p(h / big);
  double step = (big - 0.5) * growth + h * (log(big + h) - 1), power = 1 / big;
#pragma unroll 1
  for (int k = 0; k < STIRLING_TERMS; ++k, power /= big * big) {
    step += STIRLING[k] * power * expm1(-(2 * k + 1) * growth);
  }
#pragma unroll 1
  for (int k = 0; k < SHIFT; ++k) step -= log1p(h / (z + k));
  return step;
}

// 1 - I_x(a, b) for small a, from a power series for ln I in which each term carries a.
__device__ double complement(double a, double b, double x) {
  double term = 1, series = 0;
#pragma unroll 1
  for (int n = 1; n < SERIES_TERMS; ++n) {
    term *= (n - b) * x / n;
    series += term / (a + n);
  }
  const double log_gammas = log_gamma_step(b, a) - log_gamma_step(1, a);
  return -expm1(a * log(x) + log_gammas + log1p(a * series));
}

__device__ double in_range(double a, double b, double x) {
  double y = 1 - x, gap = a * y - b * x;
  // The fraction converges quickly only left of the mean, and I_x(a, b) = 1 - I_y(b, a).
  const bool swap = gap <= x - y;
  if (swap) {
    exchange(a, b);
    exchange(x, y);
    gap = -gap;
  }
  if (swap && a < SERIES_BELOW) return complement(a, b, x);
  const Prefactor front(a, b, x, y, gap);
  const double tail = exp(front.exponent) * front.scale * fraction(a, b, x, y, gap);
  return swap ? 1 - tail : tail;
}

// I_x(a, b) (a + b) / b is flat near a = 0 and b = 0. For a huge b it depends only on b x.
__device__ double by_fraction(double a, double b, double x) {
  if (b > LARGEST) x = fmin(x * (b / LARGEST), 0.5);
  a = fmin(a, LARGEST);
  b = fmin(b, LARGEST);
  const double near_a = fmax(a, SMALLEST), near_b = fmax(b, SMALLEST);
  const double result = in_range(near_a, near_b, x);
  return fmin(a, b) < SMALLEST ? result * (b / near_b * ((near_a + near_b) / (a + b))) : result;
}

__device__ double by_expansion(double a, double b, double x) {
  const double sum = 0.5 * a + 0.5 * b, p = 0.5 * a / sum, q = 0.5 * b / sum;
  const double width = 1 / sqrt(a * q), offset = -exact_gap(a, b, x) * width;
  if (fabs(offset) > REACH) return offset > 0;
  const Expansion<double> near(p, q, width, offset);
  const double z = near.z;
  return 0.5 * erfc(-z * sqrt(0.5)) - exp(-0.5 * z * z) * (near.correction / sqrt(2 * PI));
}

__device__ double regularized_beta(double a, double b, double x) {
  if (!is_in_domain(a, b, x)) return nan("");
  const double low = fmin(a, b), high = fmax(a, b);
  if (low == 0) return a == 0;
  if (x == 0 || x == 1) return fabs(x);
  if (isinf(high)) return b == high;
  const double result = low > ASYMPTOTIC_ABOVE ? by_expansion(a, b, x) : by_fraction(a, b, x);
  return result < 0 ? 0 : result > 1 ? 1 : result;  // fmin and fmax would drop a NaN
}

template <typename T>
__global__ void betainc(const T* __restrict__ a, const T* __restrict__ b, const T* __restrict__ x,
                        Walk walk, T* __restrict__ out) {
  const Index element = thread_number();
  if (element >= walk.size) return;
  const Offsets offsets = offsets_of(element, walk);
  out[element] = T(regularized_beta(a[offsets.first], b[offsets.second], x[offsets.third]));
}
