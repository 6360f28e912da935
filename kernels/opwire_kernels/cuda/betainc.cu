// betainc, function for function as in portable/beta.py, with the constants of beta.py.
// Throughout, y is 1 - x, and `gap` is a y - b x, which is 0 at the mean. A division costs a GPU
// many multiplications, so divisors are shared.

#include "common.cuh"
#include "walk.cuh"

constexpr double PI = 3.141592653589793;
constexpr int STIRLING_TERMS = sizeof(STIRLING) / sizeof(double);
constexpr int ATANH_TERMS = sizeof(ATANH) / sizeof(double);

template <typename T> __device__ __forceinline__ void exchange(T& left, T& right) {
  const T kept = left;
  left = right;
  right = kept;
}

// By Horner's rule, from coefficients that start with the lowest power.
__device__ __forceinline__ double polynomial(double z, const double* coefficients, int count) {
  double sum = 0;
#pragma unroll
  for (int k = count - 1; k >= 0; --k) sum = sum * z + coefficients[k];
  return sum;
}

__device__ double stirling(double over_z) {
  return polynomial(over_z * over_z, STIRLING, STIRLING_TERMS) * over_z;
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
  const double tail = prefactor(a, b, x, y, gap) * fraction(a, b, x, y, gap);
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

// (w - ln(1 + w)) / w^2.
__device__ double log_remainder(double w) {
  const double t = 1 / (2 + w), s = w * t;
  return t - s * t * t * polynomial(s * s, ATANH, ATANH_TERMS);
}

// For large a and b, as in portable/beta_asymptotic.py.
__device__ double by_expansion(double a, double b, double x) {
  // In halves, since a + b may overflow.
  const double low = 0.5 * fmin(a, b), high = 0.5 * fmax(a, b), sum = high + low;
  const double gap = 2 * fma((sum - high) - low, x, fma(-sum, x, 0.5 * a));
  const double p = 0.5 * a / sum, q = 0.5 * b / sum;
  const double width = 1 / sqrt(a * q), offset = -gap * width, u = offset * width;
  if (fabs(offset) > REACH) return offset > 0;

  const double z = offset * sqrt(2 * (q * log_remainder(q * u) + p * log_remainder(-p * u)));
  const double d = q - p;
  double total = 0, term = 0, previous = 0;
#pragma unroll
  for (int n = ASYMPTOTIC_TERMS - 1; n >= 0; --n) {
    const double row = polynomial(d * d, ASYMPTOTIC + n * (ASYMPTOTIC_TERMS / 2), n / 2 + 1);
    exchange(term, previous);
    term = (n % 2 ? row * d : row) + (n + 1) * width * width * term;
    if (n) total = total * (z * width) + term;
  }
  return 0.5 * erfc(-z * sqrt(0.5)) - exp(-0.5 * z * z) * (width * total / (term * sqrt(2 * PI)));
}

__device__ double regularized_beta(double a, double b, double x) {
  const double low = fmin(a, b), high = fmax(a, b);
  if (!(a >= 0 && b >= 0 && high > 0 && isfinite(low) && x >= 0 && x <= 1)) return nan("");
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
