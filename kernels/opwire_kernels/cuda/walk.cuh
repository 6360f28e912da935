// Three operands that broadcast to one shape. walk.py fills this in.
struct Walk {
  Index size, rank;
  struct { Index size, steps[3]; } axes[MAX_AXES];  // innermost first
};

struct Offsets { Index first, second, third; };

// Each operand's offset for an element of the output. Operands of one shape cost no division.
__device__ __forceinline__ Offsets offsets_of(Index element, const Walk& walk) {
  Offsets offsets = {0, 0, 0};
  for (int k = 0; k < walk.rank; ++k) {
    const Index outer = k + 1 < walk.rank ? element / walk.axes[k].size : 0;
    const Index position = element - outer * walk.axes[k].size;
    offsets.first += position * walk.axes[k].steps[0];
    offsets.second += position * walk.axes[k].steps[1];
    offsets.third += position * walk.axes[k].steps[2];
    element = outer;
  }
  return offsets;
}
