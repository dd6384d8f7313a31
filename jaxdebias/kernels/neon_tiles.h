// The tiler for bytes that only Arm has.
#pragma once
#include "tiles.h"

namespace {

#ifdef __ARM_FEATURE_MATMUL_INT8
// SMMLA multiplies two rows by two outputs, over two words. Its sums are [row][output].
struct MatrixTiler {
  static constexpr int kRows = 8, kVectors = 2;
  static constexpr bool kHoldsZero = true;

  void begin(const Block&, int32_t*) {}

  void sum(const Product& p, int64_t first, int64_t count, Block& block, Tile& tile) {
    with_constant<kRows / 2>((count + 1) / 2, [&](auto pairs) {  // An odd row is paired with a spare.
      sum_pairs<decltype(pairs)::value>(p.inputs + first * p.stride, p.stride, block, tile);
    });
  }

  template <int kPairs>
  static void sum_pairs(const int32_t* inputs, int64_t stride, Block& shared, Tile& tile) {
    Block block = shared;
    for (int column = 0; column < kBlock; column += kVectors * kLanes) {
      Ints sums[kPairs][2 * kVectors] = {};
      for (int64_t word = 0; word < block.words; word += 2) {
        if (word % (2 * kRunWords) == 0) block.next.fetch(block.lines);
        int8x16_t weights[2 * kVectors];
        UNROLL for (int v = 0; v < kVectors; v++) {
          const Ints even = block.at<Ints>(block.from(column), v, word);
          const Ints odd = block.at<Ints>(block.from(column), v, word + 1);
          weights[2 * v] = (int8x16_t)vzip1q_s32(even, odd);
          weights[2 * v + 1] = (int8x16_t)vzip2q_s32(even, odd);
        }
        UNROLL for (int pair = 0; pair < kPairs; pair++) {
          const int32_t* row = inputs + 2 * pair * stride + word;
          const int8x16_t bytes = (int8x16_t)vcombine_s32(vld1_s32(row), vld1_s32(row + stride));
          UNROLL for (int w = 0; w < 2 * kVectors; w++)
            sums[pair][w] = settled<Ints>(vmmlaq_s32(sums[pair][w], bytes, weights[w]));
        }
      }
      UNROLL for (int pair = 0; pair < kPairs; pair++)
        UNROLL for (int v = 0; v < kVectors; v++) {
          const int64x2_t left = (int64x2_t)sums[pair][2 * v], right = (int64x2_t)sums[pair][2 * v + 1];
          store(&tile[2 * pair][column + v * kLanes], vzip1q_s64(left, right));
          store(&tile[2 * pair + 1][column + v * kLanes], vzip2q_s64(left, right));
        }
    }
    shared.next = block.next;
  }
};
#endif

}  // namespace
