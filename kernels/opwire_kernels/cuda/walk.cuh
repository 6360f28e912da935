// Three contiguous operands that broadcast to one shape. walk.py fills this in.
struct Walk {
  Index size, rank;
  struct { Index size, steps[3]; } axes[MAX_AXES];  // innermost first
};

struct Places { Index first, second, third; };

// Where each operand keeps its part of an element. Operands of one shape cost no division.
__device__ __forceinline__ Places places_of(Index element, const Walk& walk) {
  Places places = {0, 0, 0};
  for (int k = 0; k < walk.rank; ++k) {
    const Index outer = k + 1 < walk.rank ? element / walk.axes[k].size : 0;
    const Index position = element - outer * walk.axes[k].size;
    places.first += position * walk.axes[k].steps[0];
    places.second += position * walk.axes[k].steps[1];
    places.third += position * walk.axes[k].steps[2];
    element = outer;
  }
  return places;
}
