// Arithmetic on vectors. x86.h and neon.h each spell these operations in their own way:
//
//   multiply_add    a * b + c, rounded once. The compiler is not allowed to fuse any other.
//   pair_sums       The sums of neighbouring lanes: a's fill the first half, and b's the second.
//   stream          A store past the caches, to an aligned address. `finish_streams` must follow.
//   store_bytes     A store of each lane as the nearest byte from 0 to 255, less `kByteOffset`.
//   nonzero_lanes   A bit for each lane that is not 0.
//   dot_bytes       Adds to each sum four products of such a byte and a signed one.
//   settled         Makes the compiler finish a value here. GCC would first compute all of a tile's
//                   products, and run out of registers.
//
// Sums of floats go through 16 stripes, and round alike with 4, 8 and 16 lanes:
//
//   folded          `Stripes` from the 16 sums. Stripe i + 8 is always added to stripe i first.
//   two_sums        Lane 0 is the sum of the stripes 0, 1, 4, 5, ..., and lane 2 that of the others.
//   sums_of         Lane i is the sum of the stripes that `striped(i)` gives.
#pragma once
#include <initializer_list>

#include "kernels.h"
#ifdef __aarch64__
#include "neon.h"
#else
#include "x86.h"
#endif

namespace {

// Sums `count` terms, of which term i joins stripe i % 16. `add(sums, i)` adds the vector of terms
// that begins at i.
template <class Add>
INLINE Stripes striped_sums(int64_t count, Add add) {
  Floats stripes[kStripe / kLanes] = {};
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i += kStripe)
    UNROLL for (int v = 0; v < kStripe / kLanes; v++) stripes[v] = add(stripes[v], i + v * kLanes);
  return folded(stripes);
}

template <class Add>
INLINE float sum_of(int64_t count, Add add) {
  const Four halves = two_sums(striped_sums(count, add));
  return halves[0] + halves[2];
}

// Within two units in the last place, for x up to 88. It is 0 below -87, and keeps a NaN.
INLINE Floats exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23f + 127;  // Adding it leaves a biased exponent in the low bits.
  const Floats shifted = multiply_add(x, splat(1.44269504f), splat(kRounder));
  const Floats twos = shifted - kRounder;
  Floats rest = multiply_add(twos, splat(-0.693359375f), x);
  rest = multiply_add(twos, splat(2.12194440e-4f), rest);
  constexpr float kSeries[] = {8.3690685e-3f, 4.1666667e-2f, 1.6666509e-1f, 0.5f, 1, 1};
  Floats series = splat(1.3888889e-3f);
  UNROLL for (float coefficient : kSeries) series = multiply_add(series, rest, splat(coefficient));
  return x < -87 ? Floats{} : series * (Floats)((Bits)shifted << 23);
}

// Calls `body` with `count`, from 1 to kMost, as the constant `decltype(argument)::value`.
template <int kValue>
struct Constant { static constexpr int value = kValue; };
template <int kMost, class Body>
INLINE void with_constant(int64_t count, Body body) {
  if (count >= kMost) body(Constant<kMost>{});
  else if constexpr (kMost > 1) with_constant<kMost - 1>(count, body);
}

// Asks for the cache lines of a range, a few at a time, so that they arrive during arithmetic.
struct Prefetcher {
  const char *next, *end;
  INLINE void fetch(int64_t lines) {
    for (; lines > 0 && next < end; lines--, next += 64) __builtin_prefetch(next, 0, 2);
  }
};

}  // namespace
