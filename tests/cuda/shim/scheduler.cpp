// Runs a grid on one core, with a fiber for each thread of a block, and watches what it touches.

#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "shim.hpp"

dim3 threadIdx, blockIdx, blockDim, gridDim;

// The linker's bounds of this library, which holds the shared arrays and the constants.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];

namespace {

constexpr int MAX_THREADS = 1024, STACK_BYTES = 32 << 10;
constexpr int FINISHED = -1;

struct Span { const char *begin, *end; };

struct Fiber {
  ucontext_t context;
  int stopped_at;  // a barrier's line, or FINISHED
  alignas(16) char stack[STACK_BYTES];
};

Fiber fibers[MAX_THREADS], *running;
ucontext_t scheduler;
const shim::Kernel* kernel;
void** args;
std::vector<Span> reachable;
const char* fault;

void stop_at(int place) {
  running->stopped_at = place;
  swapcontext(&running->context, &scheduler);
}

void fail(const char* message) {
  fault = message;
  stop_at(FINISHED);
}

void run_thread() {
  kernel->run_thread(args);
  stop_at(FINISHED);
}

void check_access(const char* address, std::size_t size) {
  for (const Span& span : reachable) {
    if (span.begin <= address && address + size <= span.end) return;
  }
  fail("an access outside the kernel's arrays");
}

dim3 place_in(dim3 shape, unsigned number) {
  return {number % shape.x, number / shape.x % shape.y, number / shape.x / shape.y};
}

std::vector<unsigned> shuffled(dim3 shape, std::mt19937& random) {
  std::vector<unsigned> numbers(shape.x * shape.y * shape.z);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::shuffle(numbers.begin(), numbers.end(), random);
  return numbers;
}

// Each thread runs on alone until a barrier, so one that is missing lets it see stale values.
void run_block(std::mt19937& random) {
  Fiber* const end = fibers + blockDim.x * blockDim.y * blockDim.z;
  for (Fiber* fiber = fibers; fiber < end; ++fiber) {
    getcontext(&fiber->context);
    fiber->context.uc_stack = {fiber->stack, 0, STACK_BYTES};
    makecontext(&fiber->context, run_thread, 0);
  }
  do {
    for (unsigned thread : shuffled(blockDim, random)) {
      threadIdx = place_in(blockDim, thread);
      running = &fibers[thread];
      swapcontext(&scheduler, &running->context);
      if (fault) return;
    }
    const auto strayed = [](const Fiber& fiber) { return fiber.stopped_at != fibers->stopped_at; };
    if (std::any_of(fibers, end, strayed)) fault = "a barrier that not every thread reaches";
  } while (!fault && fibers->stopped_at != FINISHED);
}

}  // namespace

void shim::wait_at_barrier(int line) { stop_at(line); }

// Gives the first fault, or null.
extern "C" const char* launch(const shim::Kernel* launched, const dim3* grid, const dim3* block,
                              void** given, const Span* spans, int span_count, unsigned seed) {
  kernel = launched, gridDim = *grid, blockDim = *block, args = given, fault = nullptr;
  reachable.assign({{__ehdr_start, _end}});
  reachable.insert(reachable.end(), spans, spans + span_count);
  std::mt19937 random(seed);
  for (unsigned number : shuffled(gridDim, random)) {
    blockIdx = place_in(gridDim, number);
    run_block(random);
    if (fault) break;
  }
  return fault;
}

// The kernels are built with GCC's sanitizers but not their libraries, so the calls land here.
#define WATCH(size)                                                                 \
  extern "C" void __asan_load##size##_noabort(char* at) { check_access(at, size); } \
  extern "C" void __asan_store##size##_noabort(char* at) { check_access(at, size); }
WATCH(1) WATCH(2) WATCH(4) WATCH(8) WATCH(16)
extern "C" void __asan_loadN_noabort(char* at, std::size_t size) { check_access(at, size); }
extern "C" void __asan_storeN_noabort(char* at, std::size_t size) { check_access(at, size); }

#define REFUSE(check, message) extern "C" void __ubsan_handle_##check() { fail(message); }
REFUSE(out_of_bounds, "an index past a fixed-size array")
REFUSE(type_mismatch_v1, "a misaligned access")
REFUSE(shift_out_of_bounds, "a shift out of range")
REFUSE(divrem_overflow, "an integer division by zero")
REFUSE(float_cast_overflow, "a float that its integer type cannot hold")
REFUSE(add_overflow, "a signed overflow")
REFUSE(sub_overflow, "a signed overflow")
REFUSE(mul_overflow, "a signed overflow")
REFUSE(negate_overflow, "a signed overflow")
