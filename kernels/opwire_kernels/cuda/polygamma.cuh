// The nth derivative of digamma at z >= 0, by Stirling's series at a larger argument.
__device__ __noinline__ double polygamma(int n, double z) {
  constexpr int STEPS = 2 * SHIFT;
  const double over_big = 1 / (z + STEPS);
  double factorial = 1, sum = 0;
  for (int k = 2; k <= n; ++k) factorial *= k;
  // Each term is a multiple of n! / big^n. For the kth, that is (2k + n + 1)! / ((2k)! n!).
  double weight = (n + 1) * over_big * over_big;
#pragma unroll 1
  for (int k = 0; k < int(sizeof(STIRLING) / sizeof(double)); ++k) {
    sum += STIRLING[k] * weight;
    weight *= (2 * k + n + 2) * (2 * k + n + 3) * over_big * over_big / ((2 * k + 1) * (2 * k + 2));
  }
  sum = (sum + 0.5 * over_big + (n ? 1.0 / n : log(over_big))) * pow(over_big, double(n));
#pragma unroll 1
  for (int k = STEPS - 1; k >= 0; --k) sum += pow(z + k, -(n + 1.0));
  return (n % 2 ? factorial : -factorial) * sum;
}
