// Vectors of the width that this compilation's instruction set has.
#pragma once
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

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
INLINE Floats floats(const float* from) { return load<Floats>(from); }

INLINE Ints lane_numbers() {
  Ints numbers;
  UNROLL for (int lane = 0; lane < kLanes; lane++) numbers[lane] = lane;
  return numbers;
}

// `pair_sums` adds neighbouring lanes: a's pairs fill the first half, and b's the second.
// `dot_bytes` adds to each sum four products of an unsigned and a signed byte.
// `stream` stores past the caches, to an aligned address.
#ifdef __AVX512F__
INLINE Floats floats(const Half* from) { return _mm512_cvtph_ps(load<__m256i>(from)); }
INLINE Floats maximum(Floats a, Floats b) { return _mm512_max_ps(a, b); }
INLINE float sum_of(Floats v) { return _mm512_reduce_add_ps(v); }
INLINE float max_of(Floats v) { return _mm512_reduce_max_ps(v); }
INLINE Floats pair_sums(Floats a, Floats b) {
  __m512i evens = (__m512i)(2 * lane_numbers()), odds = (__m512i)(2 * lane_numbers() + 1);
  return _mm512_permutex2var_ps(a, evens, b) + _mm512_permutex2var_ps(a, odds, b);
}
INLINE void stream(float* to, Floats v) { _mm512_stream_ps(to, v); }
INLINE void store_bytes(uint8_t* to, Floats v) {
  store(to, _mm512_cvtusepi32_epi8(_mm512_cvtps_epi32(maximum(v, Floats{}))));
}
INLINE Ints dot_bytes(Ints sums, Ints inputs, Ints weights) {
  // With the intrinsic, GCC copies every accumulator to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
}
#else
INLINE Floats floats(const Half* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
INLINE Floats maximum(Floats a, Floats b) { return _mm256_max_ps(a, b); }
template <class Join>
INLINE float fold(Floats v, Join join) {
  v = join(v, _mm256_permute2f128_ps(v, v, 1));
  v = join(v, _mm256_permute_ps(v, 0x4e));
  return join(v, _mm256_permute_ps(v, 0xb1))[0];
}
INLINE float sum_of(Floats v) { return fold(v, [](Floats a, Floats b) { return a + b; }); }
INLINE float max_of(Floats v) { return fold(v, maximum); }
INLINE Floats pair_sums(Floats a, Floats b) {
  return (Floats)_mm256_permute4x64_pd((__m256d)_mm256_hadd_ps(a, b), 0xd8);
}
INLINE void stream(float* to, Floats v) { _mm256_stream_ps(to, v); }
INLINE void store_bytes(uint8_t* to, Floats v) {
  __m256i whole = _mm256_cvtps_epi32(v);
  __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
  store(to, _mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts)));
}
INLINE Ints dot_bytes(Ints sums, Ints inputs, Ints weights) {
  // Pairs are summed in 16 bits. Weights are rounded so that this cannot saturate.
  __m256i pairs = _mm256_maddubs_epi16((__m256i)inputs, (__m256i)weights);
  sums += (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
  asm("" : "+x"(sums));  // Or GCC first computes all products, and runs out of registers.
  return sums;
}
#endif

// Within two units in the last place, for x up to 88. It is 0 below -87, and keeps a NaN.
INLINE Floats exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23f + 127;  // Adding it leaves a biased exponent in the low bits.
  Floats shifted = x * 1.44269504f + kRounder, twos = shifted - kRounder;
  Floats rest = x - twos * 0.693359375f + twos * 2.12194440e-4f;
  Floats series = rest * 1.3888889e-3f + 8.3690685e-3f;
  series = (((series * rest + 4.1666667e-2f) * rest + 1.6666509e-1f) * rest + 0.5f) * rest + 1;
  return x < -87 ? Floats{} : (series * rest + 1) * (Floats)((Ints)shifted << 23);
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
