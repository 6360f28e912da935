// betainc, function for function as in portable/betainc.py, with the constants of beta.py.
// Throughout, y is 1 - x, and `gap` is a y - b x, which is 0 at the mean. A division costs a card
// many multiplications, so divisors are shared.

#include "common.cuh"
#include "walk.cuh"

constexpr double PI = 3.141592653589793;
constexpr int STIRLING_TERMS = sizeof(STIRLING) / sizeof(double);

template <typename T> __device__ __forceinline__ void exchange(T& left, T& right) {
  const T kept = left;
  left = right;
  right = kept;
}

__device__ double stirling(double over_z) {
  double sum = 0;
#pragma unroll
  for (int k = STIRLING_TERMS - 1; k >= 0; --k) sum = sum * (over_z * over_z) + STIRLING[k];
  return sum * over_z;
}

// ln(z big_c / big), given that z big_c = big + excess.
__device__ double log_ratio(double z, double big_c, double over_big, double excess) {
  const double share = excess * over_big;
  return share > -0.5 ? log1p(share) : log(z) + log(big_c * over_big);
}

// x^a y^b / B(a, b), with Stirling's large terms cancelled on paper rather than in floats.
__device__ double prefactor(double a, double b, double x, double y, double gap) {
  const double c = a + b, big_a = a + SHIFT, big_b = b + SHIFT, big_c = c + SHIFT;
  const double over_a = 1 / big_a, over_b = 1 / big_b, over_c = 1 / big_c;
  const double exponent = a * log_ratio(x, big_c, over_a, -gap - SHIFT * y) +
                          b * log_ratio(y, big_c, over_b, gap - SHIFT * x) +
                          (SHIFT + stirling(over_c) - stirling(over_a) - stirling(over_b));
  double above = sqrt(big_a * big_b * over_c * (0.5 / PI)), below = 1;
#pragma unroll
  for (int k = 0; k < SHIFT; ++k) {
    above *= (a + k) * over_a * ((b + k) * over_b);
    below *= (c + k) * over_c;
  }
  return exp(exponent) * (above / below);
}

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

__device__ double interior(double a, double b, double x) {
  double y = 1 - x, gap = a * y - b * x;
  // The fraction converges quickly only left of the mean, and I_x(a, b) = 1 - I_y(b, a).
  const bool flip = gap <= x - y;
  if (flip) {
    exchange(a, b);
    exchange(x, y);
    gap = -gap;
  }
  double result;
  if (flip && a < SERIES_BELOW) {
    result = complement(a, b, x);
  } else {
    const double tail = prefactor(a, b, x, y, gap) * fraction(a, b, x, y, gap);
    result = flip ? 1 - tail : tail;
  }
  return result < 0 ? 0 : result > 1 ? 1 : result;  // fmin and fmax would drop a NaN
}

__device__ double regularized_beta(double a, double b, double x) {
  const double low = fmin(a, b), high = fmax(a, b);
  if (!(a >= 0 && b >= 0 && high > 0 && isfinite(low) && x >= 0 && x <= 1)) return nan("");
  if (low == 0) return a == 0;
  if (x == 0 || x == 1) return fabs(x);
  if (isinf(high)) return b == high;
  if (low < SMALLEST || high > LARGEST) return nan("");
  if (low <= SHARPEST) return interior(a, b, x);
  const double gap = a * (1 - x) - b * x, variance = low / (1 + low / high);
  const bool far_out = fabs(gap) > 1e-15 * variance + 40 * sqrt(variance);
  return far_out ? gap < 0 : nan("");
}

template <typename T>
__global__ void betainc(const T* __restrict__ a, const T* __restrict__ b, const T* __restrict__ x,
                        Walk walk, T* __restrict__ out) {
  const Index element = thread_number();
  if (element >= walk.size) return;
  const Places places = places_of(element, walk);
  out[element] = T(regularized_beta(a[places.first], b[places.second], x[places.third]));
}
