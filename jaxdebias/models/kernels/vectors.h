// Vectors of the width that this compilation's instruction set has.
#pragma once
// GCC warns of the registers that its own AVX-512 intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#include <stdint.h>
#include <string.h>

#include <initializer_list>

#include "kernels.h"

// Nothing here may have a symbol, or the linker could give one instruction set another's copy.
namespace {

#define INLINE inline __attribute__((always_inline))
// Accumulators stay in registers only if every loop over them is unrolled.
#define UNROLL _Pragma("GCC unroll 16")

#ifdef __AVX512F__
constexpr int kLanes = 16;
#else
constexpr int kLanes = 8;
#endif
typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
typedef uint16_t Shorts __attribute__((vector_size(4 * kLanes)));  // Their sums wrap around.
typedef uint16_t Half;
constexpr float kInfinity = __builtin_inff();

template <class Vector>
INLINE Vector load(const void* from) {
  Vector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}
template <class Vector>
INLINE void store(void* to, Vector vector) { memcpy(to, &vector, sizeof vector); }
template <class T>
INLINE T larger(T a, T b) { return a > b ? a : b; }
template <class T>
INLINE T smaller(T a, T b) { return a < b ? a : b; }
INLINE Floats splat(float value) { return value - Floats{}; }
INLINE Ints splat(int32_t value) { return value - Ints{}; }
INLINE Floats floats(const float* from) { return load<Floats>(from); }

INLINE Ints lane_numbers() {
  Ints numbers;
  UNROLL for (int lane = 0; lane < kLanes; lane++) numbers[lane] = lane;
  return numbers;
}

// What each instruction set spells in its own way:
//   multiply_add   a * b + c, rounded once. The compiler is not allowed to fuse any other.
//   eight_sums     The lanes, with the upper eight of sixteen added to the lower eight.
//   pair_sums      The sums of neighbouring lanes: a's fill the first half, and b's the second.
//   stream         A store past the caches, to an aligned address.
//   store_bytes    A store of each lane as the nearest unsigned byte.
//   nonzero_lanes  A bit for each lane that is not 0.
//   byte_pairs     Products of unsigned and signed bytes, with neighbours added in 16 bits.
//   short_pairs    The sums of neighbouring signed 16-bit lanes, in 32 bits.
#ifdef __AVX512F__
INLINE Floats floats(const Half* from) { return _mm512_cvtph_ps(load<__m256i>(from)); }
INLINE void store_halves(Half* to, Floats v) { store(to, _mm512_cvtps_ph(v, 0)); }
INLINE Floats maximum(Floats a, Floats b) { return _mm512_max_ps(a, b); }
INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE __m256 eight_sums(Floats v) { return _mm512_castps512_ps256(v) + _mm512_extractf32x8_ps(v, 1); }
INLINE float max_of(Floats v) { return _mm512_reduce_max_ps(v); }
INLINE Floats pair_sums(Floats a, Floats b) {
  __m512i evens = (__m512i)(2 * lane_numbers()), odds = (__m512i)(2 * lane_numbers() + 1);
  return _mm512_permutex2var_ps(a, evens, b) + _mm512_permutex2var_ps(a, odds, b);
}
INLINE void stream(float* to, Floats v) { _mm512_stream_ps(to, v); }
INLINE void store_bytes(uint8_t* to, Floats v) {
  store(to, _mm512_cvtusepi32_epi8(_mm512_cvtps_epi32(maximum(v, Floats{}))));
}
INLINE uint32_t nonzero_lanes(Ints v) { return _mm512_test_epi32_mask((__m512i)v, (__m512i)v); }
INLINE Shorts byte_pairs(Ints a, Ints b) { return (Shorts)_mm512_maddubs_epi16((__m512i)a, (__m512i)b); }
INLINE Ints short_pairs(Shorts v) { return (Ints)_mm512_madd_epi16((__m512i)v, _mm512_set1_epi16(1)); }
#else
INLINE Floats floats(const Half* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
INLINE void store_halves(Half* to, Floats v) { store(to, _mm256_cvtps_ph(v, 0)); }
INLINE Floats maximum(Floats a, Floats b) { return _mm256_max_ps(a, b); }
INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE __m256 eight_sums(Floats v) { return v; }
INLINE float max_of(Floats v) {
  v = maximum(v, _mm256_permute2f128_ps(v, v, 1));
  v = maximum(v, _mm256_permute_ps(v, 0x4e));
  return maximum(v, _mm256_permute_ps(v, 0xb1))[0];
}
INLINE Floats pair_sums(Floats a, Floats b) {
  return (Floats)_mm256_permute4x64_pd((__m256d)_mm256_hadd_ps(a, b), 0xd8);
}
INLINE void stream(float* to, Floats v) { _mm256_stream_ps(to, v); }
INLINE void store_bytes(uint8_t* to, Floats v) {
  __m256i whole = _mm256_cvtps_epi32(v);
  __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
  store(to, _mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts)));
}
INLINE uint32_t nonzero_lanes(Ints v) { return _mm256_movemask_ps((__m256)(v != 0)); }
INLINE Shorts byte_pairs(Ints a, Ints b) { return (Shorts)_mm256_maddubs_epi16((__m256i)a, (__m256i)b); }
INLINE Ints short_pairs(Shorts v) { return (Ints)_mm256_madd_epi16((__m256i)v, _mm256_set1_epi16(1)); }
#endif

// Makes the compiler finish a value here. GCC would first compute all of a tile's products, and
// run out of registers.
template <class Vector>
INLINE Vector settled(Vector vector) {
  asm("" : "+v"(vector));
  return vector;
}

// Hides where a pointer came from. GCC would work out every address that follows from it before the
// loop, and then have to read each from memory.
template <class T>
INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Adds to each sum four products of an unsigned and a signed byte.
INLINE Ints dot_bytes(Ints sums, Ints inputs, Ints weights) {
#ifdef __AVX512VNNI__
  // With the intrinsic, GCC copies every accumulator to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
#else
  return settled(sums + short_pairs(byte_pairs(inputs, weights)));
#endif
}

// Sums `count` terms in 16 stripes, of which term i joins stripe i % 16. `add(sums, i)` adds the
// vector of terms that begins at i. Eight lanes take two turns, and so round just as sixteen do.
template <class Add>
INLINE Floats striped_sums(int64_t count, Add add) {
  Floats low{}, high{};
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i += kStripe) {
    low = add(low, i);
    if (kLanes < kStripe) high = add(high, i + kLanes);
  }
  return kLanes < kStripe ? low + high : low;
}

// Lanes 0 and 2 of the result each hold half of the sum: that of the lanes 0, 1, 4, 5, ..., and
// that of the lanes 2, 3, 6, 7, ...
INLINE __m128 two_sums(Floats v) {
  const __m256 eight = eight_sums(v);
  const __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
  return four + _mm_movehdup_ps(four);
}

template <class Add>
INLINE float sum_of(int64_t count, Add add) {
  const __m128 halves = two_sums(striped_sums(count, add));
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
    for (; lines > 0 && next < end; lines--, next += 64) _mm_prefetch(next, _MM_HINT_T1);
  }
};

}  // namespace
