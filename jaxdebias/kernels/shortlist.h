// The output layer for a few tokens only: choose them by a rough score, and compute their logits.
#pragma once
#include "kernels.h"
#include "product.h"
#include "vectors.h"

namespace {

// Lane i is the sum of the lanes of `vectors[i]`.
INLINE Ints lane_totals(Ints (&vectors)[kLanes]) {
  UNROLL for (int count = kLanes / 2; count > 0; count /= 2)
    UNROLL for (int v = 0; v < count; v++) vectors[v] = pair_sums(vectors[2 * v], vectors[2 * v + 1]);
  return vectors[0];
}

// Fills a tile with the products of some rows and a block of listed tokens.
template <int kCount>
void sum_listed(const Product& p, const int32_t* inputs, const int32_t* tokens, int64_t left, Tile& tile) {
  constexpr int kAhead = 8;  // The tokens' weights lie far apart, so they are fetched early.
  const int64_t words = p.words, stride = p.stride;
  for (int column = 0; column < kBlock; column += kLanes) {
    Ints by_token[kCount][kLanes];
    for (int lane = 0; lane < kLanes; lane++) {
      const int32_t* weights = p.panels + tokens[column + lane] * words;
      const int32_t* later = p.panels + tokens[smaller<int64_t>(column + lane + kAhead, left - 1)] * words;
      Ints sums[kCount] = {};
      for (int64_t line = 0; line < words; line += kPanel) {
        __builtin_prefetch(later + line);
        UNROLL for (int word = 0; word < kPanel; word += kLanes) {
          const Ints own = load<Ints>(weights + line + word);
          UNROLL for (int r = 0; r < kCount; r++)
            sums[r] = dot_bytes(sums[r], load<Ints>(inputs + r * stride + line + word), own);
        }
      }
      UNROLL for (int r = 0; r < kCount; r++) by_token[r][lane] = sums[r];
    }
    for (int r = 0; r < kCount; r++) store(&tile[r][column], lane_totals(by_token[r]));
  }
}

void multiply_listed(const Product& p, const int32_t* tokens, int64_t blocks) {
  constexpr int kRows = 6;
  alignas(64) Tile tile;
  for (int64_t block = 0; block < blocks; block++)
    for (int64_t row = 0; row < p.row_count; row += kRows)
      with_constant<kRows>(p.row_count - row, [&](auto rows) {
        constexpr int kCount = decltype(rows)::value;
        sum_listed<kCount>(p, p.inputs + row * p.stride, tokens + block * kBlock, (blocks - block) * kBlock, tile);
        finish<true>(p, p.rows + row, kCount, block, tile);
      });
  finish_streams();
}

// By bisection, the lowest threshold that at most `most` of the values reach. It is no higher than
// their maximum. Their number is a multiple of 16.
INLINE float threshold_for(const float* values, int64_t size, int64_t most) {
  Floats highest = splat(-kInfinity);
  for (int64_t i = 0; i < size; i += kLanes) highest = maximum(highest, floats(values + i));
  float threshold = max_of(highest);
  for (float step = 64; step > 0.01f; step /= 2) {
    Ints counts{};
    for (int64_t i = 0; i < size; i += kLanes) counts -= floats(values + i) >= threshold - step;
    int64_t count = 0;
    UNROLL for (int lane = 0; lane < kLanes; lane++) count += counts[lane];
    if (count <= most) threshold -= step;
  }
  return threshold;
}

// A first threshold comes from the maxima of groups of 16 scores, which are few enough to bisect.
// If too many tokens pass it, a second one comes from their own scores.
int64_t find_leaders(const float* scores, int64_t size, int32_t* leaders, int64_t most, float* scratch) {
  constexpr int64_t kSpan = 16 * kStripe;
  int64_t groups = 0, count = 0;
  for (int64_t start = 0; start < size; start += kSpan, groups += kStripe)
    UNROLL for (int v = 0; v < kStripe; v += kLanes) {
      Floats highest = splat(-kInfinity);
      for (int64_t i = start; i < smaller(start + kSpan, size); i += kStripe)
        highest = maximum(highest, floats(scores + i + v));
      store(scratch + groups + v, highest);
    }
  float threshold = threshold_for(scratch, groups, most * 2 / 3);

  int32_t* passed = (int32_t*)(scratch + size + kStripe);
  for (int64_t start = 0; start < size; start += kBlock) {
    uint64_t bits = 0;
    UNROLL for (int v = 0; v < kBlock; v += kLanes)
      bits |= uint64_t(nonzero_lanes(floats(scores + start + v) >= threshold)) << v;
    for (; bits; bits &= bits - 1, count++) {
      passed[count] = start + __builtin_ctzll(bits);
      scratch[count] = scores[passed[count]];
    }
  }
  if (count > most) {
    UNROLL for (int v = 0; v < kStripe; v += kLanes) store(scratch + count + v, splat(-kInfinity));
    threshold = threshold_for(scratch, (count + kStripe - 1) / kStripe * kStripe, most);
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < count && kept < most; i++) {
    leaders[kept] = passed[i];
    kept += scratch[i] >= threshold;
  }
  return kept;
}

}  // namespace
