// The distributions of portable/random.py, with a thread for each draw.

#include "common.cuh"
#include "scalar_ops.cuh"

using Word = unsigned long long;

// Parameters that failed a deferred check may never be accepted. Valid ones take a few attempts.
constexpr int MAX_ATTEMPTS = 1000;

// Two numbers above 0 and below 1.
struct Uniforms { double u, v; };

struct Draw {
  Word key, position;

  __device__ __noinline__ Uniforms uniforms(Word stream) const {
    const Word low = philox<Word>(key, position, stream, 0), high = philox<Word>(key, position, stream, 1);
    return {((low >> 12) + 0.5) * 0x1p-52, ((high >> 12) + 0.5) * 0x1p-52};
  }

  // `attempt` sets a candidate, and tells whether that is accepted.
  template <typename Attempt> __device__ double by_rejection(Attempt attempt) const {
    double candidate;
#pragma unroll 1
    for (int stream = 0; stream < MAX_ATTEMPTS; ++stream) {
      if (attempt(uniforms(stream), candidate)) return candidate;
    }
    return nan("");
  }

  // Counts for which P(0) = term, and P(k) = (a / k - b) * P(k - 1).
  __device__ double by_inversion(double term, double a, double b) const {
    double rest = uniforms(0).u - term;
    int count = 1;
#pragma unroll 1
    for (; count < LONGEST_SUM; ++count, rest -= term) {
      term *= a / count - b;
      if (!(rest > 0 && term > 0)) break;
    }
    return count - 1;
  }
};

__device__ double from_gamma(Draw draw, double alpha) {
  if (!(alpha > 0)) return 0;
  const double shape = alpha < 1 ? alpha + 1 : alpha;
  const double value = draw.by_rejection([=](Uniforms x, double& candidate) {
    const double logit = log(x.u / (1 - x.u)), e = logit / (sqrt(2.0) * sqrt(shape - 0.5));
    const double excess = fabs(e) < 1e-3 ? e * e * (1. / 2 + e * (1. / 6 + e / 24)) : expm1(e) - e;
    candidate = shape * exp(e);
    return log(4 * x.u * x.u * x.v) <= logit - shape * excess;
  });
  return alpha < 1 ? value * exp(log(draw.uniforms(SPARE_STREAM).u) / alpha) : value;
}

// Hoermann's map from a uniform number to a distance from the mean, and its derivative.
struct Transformed {
  double offset, slope;

  __device__ Transformed(double u, double a, double b) {
    const double margin = 0.5 - fabs(u - 0.5);
    offset = (2 * a / margin + b) * (u - 0.5), slope = a / (margin * margin) + b;
  }
};

__device__ __noinline__ double log_poisson(double count, double rate) {
  if (count < 1e4) return count * log(rate) - rate - lgamma(count + 1);
  const double r = (count - rate) / (count + rate);
  const double rest = fabs(r) < 1e-3 ? r * r * r * (1. / 3 + r * r / 5) : atanh(r) - r;
  const double deviance = (count - rate) * r + 2 * count * rest;
  return -deviance - 0.5 * (log(count) + log(6.283185307179586)) - 1 / (12 * count);
}

__device__ double from_poisson(Draw draw, double rate) {
  if (rate < REJECTION_FROM) return draw.by_inversion(exp(-rate), rate, 0);
  const double b = 0.931 + 2.53 * sqrt(rate);
  return draw.by_rejection([=](Uniforms x, double& count) {
    const Transformed t(x.u, -0.059 + 0.02483 * b, b);
    count = floor(t.offset + rate + 0.43);
    return count >= 0 && log(x.v * (1.1239 + 1.1328 / (b - 3.4)) / t.slope) <= log_poisson(count, rate);
  });
}

// p is at most 1/2.
__device__ double from_binomial(Draw draw, double n, double p) {
  const double odds = p / (1 - p), deviation = sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * deviation;
  if (n * p < REJECTION_FROM) return draw.by_inversion(exp(n * log1p(-p)), (n + 1) * odds, odds);
  const auto log_weight = [=](double k) { return log_poisson(k, n * p) + log_poisson(n - k, n - n * p); };
  const double at_mode = log_weight(floor((n + 1) * p));
  return draw.by_rejection([=](Uniforms x, double& count) {
    const Transformed t(x.u, -0.0873 + 0.0248 * b + 0.01 * p, b);
    count = floor(t.offset + n * p + 0.5);
    const double hat = log(x.v * (2.83 + 5.1 / b) * deviation / t.slope);
    return count >= 0 && count <= n && hat <= log_weight(count) - at_mode;
  });
}

// In the order of `_DISTRIBUTIONS` in random.py.
enum Distribution { GAMMA, POISSON, BINOMIAL };

template <typename T>
__global__ void sample(Index distribution, const Word* keys, const Word* positions, const T* first,
                       const T* last, Index size, T* out) {
  const Index i = thread_number();
  if (i >= size) return;
  const Draw draw = {keys[i], positions[i]};
  if (distribution == BINOMIAL) {
    const T count = from_binomial(draw, first[i], fmin(last[i], 1 - last[i]));
    out[i] = last[i] > 0.5 ? first[i] - count : count;
  } else {
    out[i] = distribution == GAMMA ? from_gamma(draw, first[i]) : from_poisson(draw, first[i]);
  }
}
