// The operations of vectors.h in AVX2 and AVX-512.
#pragma once
// GCC warns of the registers that its own AVX-512 intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "lanes.h"

namespace {

constexpr int kByteOffset = 0;
typedef Floats Stripes;
typedef uint16_t Shorts __attribute__((vector_size(4 * kLanes)));  // Their sums wrap around.

// Only x86 has these:
//   eight_sums   The lanes, with the upper eight of sixteen added to the lower eight.
//   byte_pairs   Products of unsigned and signed bytes, with neighbours added in 16 bits.
//   short_pairs  The sums of neighbouring signed 16-bit lanes, in 32 bits.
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
INLINE Ints pair_sums(Ints a, Ints b) {
  __m512i evens = (__m512i)(2 * lane_numbers()), odds = (__m512i)(2 * lane_numbers() + 1);
  return (Ints)_mm512_permutex2var_epi32((__m512i)a, evens, (__m512i)b) +
         (Ints)_mm512_permutex2var_epi32((__m512i)a, odds, (__m512i)b);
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
INLINE Ints pair_sums(Ints a, Ints b) {
  return (Ints)_mm256_permute4x64_epi64(_mm256_hadd_epi32((__m256i)a, (__m256i)b), 0xd8);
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

template <class Vector>
INLINE Vector settled(Vector vector) {
  asm("" : "+v"(vector));
  return vector;
}

INLINE Ints dot_bytes(Ints sums, Ints inputs, Ints weights) {
#ifdef __AVX512VNNI__
  // With the intrinsic, GCC copies every accumulator to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
#else
  return settled(sums + short_pairs(byte_pairs(inputs, weights)));
#endif
}

INLINE int32_t nearest(float value) { return _mm_cvt_ss2si(_mm_set_ss(value)); }
INLINE void finish_streams() { _mm_sfence(); }

INLINE Stripes folded(const Floats (&stripes)[16 / kLanes]) {
  return kLanes == 16 ? stripes[0] : stripes[0] + stripes[16 / kLanes - 1];
}

INLINE Four two_sums(Stripes v) {
  const __m256 eight = eight_sums(v);
  const __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
  return four + _mm_movehdup_ps(four);
}

template <class Striped>
INLINE Floats sums_of(Striped striped) {
  Floats eights[8];
  UNROLL for (int v = 0; v < 8; v++) {
#ifdef __AVX512F__
    const Floats a = striped(2 * v), b = striped(2 * v + 1);
    eights[v] = _mm512_shuffle_f32x4(a, b, 0x44) + _mm512_shuffle_f32x4(a, b, 0xee);
#else
    eights[v] = striped(v);
#endif
  }
  return pair_sums(pair_sums(pair_sums(eights[0], eights[1]), pair_sums(eights[2], eights[3])),
                   pair_sums(pair_sums(eights[4], eights[5]), pair_sums(eights[6], eights[7])));
}

}  // namespace
