// The operations of vectors.h on 64-bit Arm.
#pragma once
#include <arm_neon.h>

#include "lanes.h"

namespace {

// Arm's dot products take two signed bytes. So inputs are stored 128 lower, and their zero is too.
constexpr int kByteOffset = 128;
struct Stripes { Floats low, high; };

INLINE Floats floats(const Half* from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE void store_halves(Half* to, Floats v) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v))); }
INLINE Floats maximum(Floats a, Floats b) { return vmaxq_f32(a, b); }
INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
INLINE float max_of(Floats v) { return vmaxvq_f32(v); }
INLINE Floats pair_sums(Floats a, Floats b) { return vpaddq_f32(a, b); }
INLINE Ints pair_sums(Ints a, Ints b) { return vpaddq_s32(a, b); }
INLINE void stream(float* to, Floats v) { store(to, v); }
INLINE void finish_streams() {}
INLINE int32_t nearest(float value) { return vcvtns_s32_f32(value); }
INLINE uint32_t nonzero_lanes(Ints v) { return vaddvq_s32((v != 0) & Ints{1, 2, 4, 8}); }

INLINE void store_bytes(uint8_t* to, Floats v) {
  const uint16x4_t shorts = vqmovun_s32(vcvtnq_s32_f32(v));
  const uint8x8_t bytes = vqmovn_u16(vcombine_u16(shorts, shorts));
  store(to, vget_lane_u32(vreinterpret_u32_u8(bytes), 0) ^ 0x80808080u);
}

template <class Vector>
INLINE Vector settled(Vector vector) {
  asm("" : "+w"(vector));
  return vector;
}

INLINE Ints dot_bytes(Ints sums, Ints inputs, Ints weights) {
  const int8x16_t a = (int8x16_t)inputs, b = (int8x16_t)weights;
#ifdef __ARM_FEATURE_DOTPROD
  return settled<Ints>(vdotq_s32(sums, a, b));
#else
  // No weight is -128, so two products fit in 16 bits.
  const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
  return settled<Ints>(vpadalq_s16(sums, pairs));
#endif
}

INLINE Stripes folded(const Floats (&stripes)[4]) { return {stripes[0] + stripes[2], stripes[1] + stripes[3]}; }

INLINE Four two_sums(Stripes v) {
  const Floats four = v.low + v.high;
  return four + (Floats)vrev64q_f32(four);
}

template <class Striped>
INLINE Floats sums_of(Striped striped) {
  Floats fours[4];
  UNROLL for (int v = 0; v < 4; v++) {
    const Stripes eight = striped(v);
    fours[v] = pair_sums(eight.low, eight.high);
  }
  return pair_sums(pair_sums(fours[0], fours[1]), pair_sums(fours[2], fours[3]));
}

}  // namespace
