// The threads of a block that share a row, and the reductions of codegen/program.py.

// A team's members are `spacing` threads apart, and the threads between them take the next rows.
// So adjacent threads read adjacent elements, whether those are in one row or not.
template <int N> struct Team {
  Place<N> row;
  int member;
  Index packs;  // 0 in the teams of the last block that are left without a row

  __device__ __forceinline__ Team(const Layout<N>& layout, const Index* more_axes) : row() {
    const int size = layout.team, spacing = layout.spacing, thread = threadIdx.x;
    const int in_block = thread / (size * spacing) * spacing + thread % spacing;
    const Index number = Index(blockIdx.x) * (blockDim.x / size) + in_block;
    member = thread / spacing % size;
    packs = number < layout.rows ? layout.packs : 0;
    row.move(layout, more_axes, layout.row_rank, layout.rank, packs ? number : 0);
  }
};

template <typename T> struct Sum {
  T total = 0;

  static __device__ __forceinline__ T combine(T x, T y) { return T(wrapping(x) + wrapping(y)); }
  __device__ __forceinline__ void add(T x) { total = combine(total, x); }
  __device__ __forceinline__ T result() const { return total; }
};

template <typename T> struct CompensatedSum : Sum<T> {
  T excess = 0;

  __device__ __forceinline__ void add(T x) {
    const T before = this->total, term = x - excess;
    this->total = before + term;
    excess = (this->total - before) - term;
  }
  __device__ __forceinline__ T result() const { return this->total - excess; }
};

template <typename T, bool LARGEST> struct Extreme {
  T best = worst();

  static __device__ __forceinline__ T worst() {
    if constexpr (IS_FLOAT<T>) return __uint_as_float(LARGEST ? 0xff800000 : 0x7f800000);
    else if constexpr (LARGEST) return IS_SIGNED<T> ? T(1ull << (BITS<T> - 1)) : T(0);
    else return T(~0ull >> (64 - BITS<T> + IS_SIGNED<T>));
  }
  static __device__ __forceinline__ T combine(T x, T y) {
    return (LARGEST ? y > x : y < x) || y != y ? y : x;
  }
  __device__ __forceinline__ void add(T x) { best = combine(best, x); }
  __device__ __forceinline__ T result() const { return best; }
};

template <typename T> using Max = Extreme<T, true>;
template <typename T> using Min = Extreme<T, false>;

// The whole row's result, for every member. All of the block's threads must call it.
template <typename Reduction>
__device__ __forceinline__ auto combined(const Reduction& own, int member, int size, int spacing) {
  __shared__ decltype(own.result()) results[THREADS];
  const int thread = threadIdx.x;
  __syncthreads();  // The last call's results have been read.
  results[thread] = own.result();
  __syncthreads();
  for (int half = size / 2; half; half /= 2) {
    if (member < half) {
      results[thread] = Reduction::combine(results[thread], results[thread + half * spacing]);
    }
    __syncthreads();
  }
  return results[thread - member * spacing];
}
