// What betainc shares with its derivatives, as in portable/beta_parts.py, with the constants of
// beta.py. Throughout, y is 1 - x, and `gap` is a y - b x, which is 0 at the mean. A division costs
// a GPU many multiplications, so divisors are shared.

constexpr double PI = 3.141592653589793;
constexpr int STIRLING_TERMS = sizeof(STIRLING) / sizeof(double);
constexpr int ATANH_TERMS = sizeof(ATANH) / sizeof(double);

template <typename T> __device__ __forceinline__ void exchange(T& left, T& right) {
  const T kept = left;
  left = right;
  right = kept;
}

// By Horner's rule, from coefficients that start with the lowest power.
template <typename T>
__device__ __forceinline__ T polynomial(T z, const double* coefficients, int count) {
  T sum = {};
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

// x^a y^b / B(a, b) = scale e^exponent. Stirling's large terms cancel on paper, not in floats.
struct Prefactor {
  double exponent, scale;

  __device__ Prefactor(double a, double b, double x, double y, double gap) {
    const double c = a + b, big_a = a + SHIFT, big_b = b + SHIFT, big_c = c + SHIFT;
    const double over_a = 1 / big_a, over_b = 1 / big_b, over_c = 1 / big_c;
    exponent = a * log_ratio(x, big_c, over_a, -gap - SHIFT * y) +
               b * log_ratio(y, big_c, over_b, gap - SHIFT * x) +
               (SHIFT + stirling(over_c) - stirling(over_a) - stirling(over_b));
    double above = sqrt(big_a * big_b * over_c * (0.5 / PI)), below = 1;
#pragma unroll
    for (int k = 0; k < SHIFT; ++k) {
      above *= (a + k) * over_a * ((b + k) * over_b);
      below *= (c + k) * over_c;
    }
    scale = above / below;
  }
};

// (w - ln(1 + w)) / w^2.
template <typename T> __device__ T log_remainder(T w) {
  const T t = 1 / (w + 2), s = w * t;
  return t - s * t * t * polynomial(s * s, ATANH, ATANH_TERMS);
}

// a - (a + b) x, accurate where the two terms nearly cancel. In halves, since a + b may overflow.
__device__ double exact_gap(double a, double b, double x) {
  const double low = 0.5 * fmin(a, b), high = 0.5 * fmax(a, b), sum = high + low;
  return 2 * fma((sum - high) - low, x, fma(-sum, x, 0.5 * a));
}

// For large a and b, as in portable/beta_asymptotic.py. I_x(a, b) is the normal distribution at z,
// less the normal density there times the correction.
template <typename T> struct Expansion {
  T z, correction, area;

  __device__ Expansion(T p, T q, T width, T offset) {
    const T u = offset * width, d = q - p;
    z = offset * sqrt((q * log_remainder(q * u) + p * log_remainder(p * u * -1)) * 2);
    T total = {}, term = {}, previous = {};
#pragma unroll(sizeof(T) == 8 ? ASYMPTOTIC_TERMS : 1)
    for (int n = ASYMPTOTIC_TERMS - 1; n >= 0; --n) {
      const T row = polynomial(d * d, ASYMPTOTIC + n * (ASYMPTOTIC_TERMS / 2), n / 2 + 1);
      exchange(term, previous);
      term = (n % 2 ? row * d : row) + width * width * term * (n + 1);
      if (n) total = total * (z * width) + term;
    }
    correction = width * total / term;
    area = term;
  }
};

__device__ __forceinline__ bool is_in_domain(double a, double b, double x) {
  return a >= 0 && b >= 0 && fmax(a, b) > 0 && isfinite(fmin(a, b)) && x >= 0 && x <= 1;
}
