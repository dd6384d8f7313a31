// Prepare the rows of a product's input: round them to bytes, and note where they are not 0.
#pragma once
#include "kernels.h"
#include "vectors.h"

namespace {

// The bytes of 8 words make a run, whose products are added in two 16-bit sums. The inputs of each
// sum are held to this Euclidean length. quantization.py explains why that rules out an overflow.
constexpr int kRunWords = 8;
constexpr float kLongestInputs = 213;

// Spreads the row's range, which always includes 0, over the values of an unsigned byte.
void round_row(const Product p, const float* x, Row& row, uint8_t* bytes) {
  auto scaled = [&](int64_t i) { return floats(x + i) * floats(p.input_scales + i); };
  Floats above{}, below{};
  for (int64_t i = 0; i < p.width; i += 2 * kLanes) {  // Two at a time, since each must wait for the last.
    const Floats first = scaled(i), second = scaled(i + kLanes);
    above = maximum(above, maximum(first, second));
    below = maximum(below, maximum(-first, -second));
  }
  const float lowest = max_of(below), range = larger(max_of(above) + lowest, 1e-28f);

  const float per_range = 1 / range;
  Four longest{};  // Squared, and relative to the range, so that no square overflows.
  for (int64_t run = 0; run < p.width; run += 4 * kRunWords) {
    const Stripes squares = striped_sums(4 * kRunWords, [&](Floats sums, int64_t i) {
      const Floats share = scaled(run + i) * per_range;
      return multiply_add(share, share, sums);
    });
    longest = larger(longest, two_sums(squares));
  }
  const float length = __builtin_sqrtf(larger(longest[0], longest[2]));

  row.step = range * larger(1.f / 255, length / kLongestInputs);
  const float per_step = 1 / row.step;
  const uint8_t zero_byte = nearest(lowest * per_step);  // A byte even from a NaN.
  row.zero = zero_byte - kByteOffset;
  row.times_mean = sum_of(p.width, [&](Floats sums, int64_t i) {
    return multiply_add(floats(x + i), floats(p.mean + i), sums);
  });
  const Floats zero = splat(float(zero_byte));
  for (int64_t i = 0; i < p.width; i += kLanes) store_bytes(bytes + i, multiply_add(scaled(i), splat(per_step), zero));
}

// Lists the places of the words that are not 0, and returns their number. It gives up once they
// are half of all, since such a row is multiplied whole.
int32_t list_nonzero(const int32_t* words, int64_t count, int32_t* places) {
  if (count % kLanes) return count;
  int32_t found = 0;
  for (int64_t i = 0; i < count; i += kLanes) found += __builtin_popcount(nonzero_lanes(load<Ints>(words + i)));
  if (2 * found >= count) return count;
  for (int64_t i = 0; i < count; i += kLanes)
    for (uint32_t lanes = nonzero_lanes(load<Ints>(words + i)); lanes; lanes &= lanes - 1)
      *places++ = i + __builtin_ctz(lanes);
  return found;
}

}  // namespace
