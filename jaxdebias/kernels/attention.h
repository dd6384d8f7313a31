// Attention over keys that all rows share, or over each row's own path through a tree.
// The depth and the length are multiples of 16.
#pragma once
#include "kernels.h"
#include "vectors.h"

namespace {

// out[r][:columns] = the sum over i of factors[r][i] * line(i)[:columns].
//
// Keys and values come from memory. So beside each read, it asks for the same place of the next
// head, which lies `ahead` elements further on.
template <int kRows, class Line>
INLINE void combine(const float* factors, int64_t factors_stride, int64_t terms, Line line, int64_t ahead,
                    int64_t columns, float* out, int64_t out_stride) {
  constexpr int kMost = kRows == 1 && kLanes < 16 ? 8 : kLanes != 8 || kRows < 3 ? 4 : 2;
  for (int64_t column = 0; column < columns; column += kMost * kLanes)
    with_constant<kMost>((columns - column + kLanes - 1) / kLanes, [&](auto vectors) {
      constexpr int kVectors = decltype(vectors)::value;
      Floats sums[kRows][kVectors] = {};
      for (int64_t i = 0; i < terms; i++)
        UNROLL for (int v = 0; v < kVectors; v++) {
          if (v * kLanes * sizeof *line(0) % 64 == 0) __builtin_prefetch(line(i) + column + v * kLanes + ahead, 0, 2);
          const Floats values = floats(line(i) + column + v * kLanes);
          UNROLL for (int r = 0; r < kRows; r++)
            sums[r][v] = multiply_add(splat(factors[r * factors_stride + i]), values, sums[r][v]);
        }
      UNROLL for (int r = 0; r < kRows; r++)
        UNROLL for (int v = 0; v < kVectors; v++) store(out + r * out_stride + column + v * kLanes, sums[r][v]);
    });
}

// Turns a row's first `count` scores into weights, and fills up to `end` with zeros.
// Returns their log-sum-exp.
INLINE float softmax(float* scores, const float* bias, int32_t count, int64_t end) {
  end = (end + kStripe - 1) / kStripe * kStripe;
  Floats peak = splat(-kInfinity);
  for (int32_t i = 0; i < end; i += kLanes) {
    const Floats biased = lane_numbers() + i < count ? floats(scores + i) + floats(bias + i) : -kInfinity;
    store(scores + i, biased);
    peak = maximum(peak, biased);
  }
  const float top = count ? max_of(peak) : 0;
  const float sum = sum_of(end, [&](Floats sums, int64_t i) {
    const Floats weights = exponential(floats(scores + i) - top);
    store(scores + i, weights);
    return sums + weights;
  });
  const float scale = count ? 1 / sum : 0;
  for (int64_t i = 0; i < end; i += kLanes) store(scores + i, floats(scores + i) * scale);
  return count ? top + __builtin_logf(sum) : -1e30f;
}

template <class Stored>
void attend_to_shared(const Attention a, int64_t first_head, int64_t end_head, float* scratch) {
  const int64_t width = a.heads * a.depth, size = a.depth * a.length;
  for (int64_t head = first_head; head < end_head; head++) {
    const Stored *keys = (const Stored*)a.keys + head * size, *values = (const Stored*)a.values + head * size;
    for (int64_t row = 0; row < a.rows; row += kRowsOfAttention)
      with_constant<kRowsOfAttention>(a.rows - row, [&](auto rows) {
        constexpr int kRows = decltype(rows)::value;
        int32_t most = 0;
        for (int r = 0; r < kRows; r++) most = larger(most, a.counts[row + r]);
        float* scores = a.weights ? a.weights + (head * a.rows + row) * a.length : scratch;
        if (a.weights) memset(scores, 0, 4 * kRows * a.length);
        const int64_t at = row * width + head * a.depth;
        combine<kRows>(a.queries + at, width, a.depth, [&](int64_t i) { return keys + i * a.length; },
                       size, most, scores, a.length);
        const float* bias = a.bias + head * a.bias_per_head + row * a.bias_per_row;
        for (int r = 0; r < kRows; r++)
          a.normalizers[(row + r) * a.heads + head] =
              softmax(scores + r * a.length, bias + r * a.bias_per_row, a.counts[row + r], most);
        combine<kRows>(scores, a.length, most, [&](int64_t i) { return values + i * a.depth; },
                       size, a.depth, a.mixed + at, width);
      });
  }
}

// With a `kDepth` other than 0, the compiler knows the depth and unrolls the loops over it.
template <class Stored, int kDepth>
void attend_to_paths(const Attention a, int64_t first_head, int64_t end_head, float* scores) {
  const int64_t depth = kDepth ? kDepth : a.depth, width = a.heads * depth;
  for (int64_t head = first_head; head < end_head; head++) {
    const Stored *keys = (const Stored*)a.keys + head * depth, *values = (const Stored*)a.values + head * depth;
    for (int64_t row = 0; row < a.rows; row++) {
      const int32_t *path = a.paths + row * a.length, count = a.counts[row];
      const float* query = a.queries + row * width + head * depth;
      if (head == first_head)  // Nothing has asked for the first head yet.
        for (int32_t step = 0; step < count; step++)
          for (const Stored* pool : {keys, values}) {
            const Stored* node = pool + path[step] * width;
            Prefetcher{(const char*)node, (const char*)(node + depth)}.fetch(depth);
          }
      for (int32_t step = 0; step < count; step += kLanes)
        store(scores + step, sums_of([&](int i) __attribute__((always_inline)) {
          const Stored* key = keys + path[step + i] * width;
          for (int64_t d = 0; d < depth; d += 64 / sizeof *key) __builtin_prefetch(key + depth + d, 0, 2);
          return striped_sums(depth, [&](Floats sums, int64_t d) {
            return multiply_add(floats(query + d), floats(key + d), sums);
          });
        }));
      a.normalizers[row * a.heads + head] = softmax(scores, a.bias + head * a.bias_per_head, count, count);
      combine<1>(scores, 0, count, [&](int64_t i) { return values + path[i] * width; }, depth, depth,
                 a.mixed + row * width + head * depth, 0);
    }
  }
}

template <class Stored>
void attend_to(const Attention& a, int64_t first_head, int64_t end_head, float* scratch) {
  auto form = attend_to_shared<Stored>;
  if (a.paths) form = a.depth == 64 ? attend_to_paths<Stored, 64> : attend_to_paths<Stored, 0>;
  form(a, first_head, end_head, scratch);
}

void attend(const Attention& a, int64_t first_head, int64_t end_head, float* scratch) {
  (a.is_half ? attend_to<Half> : attend_to<float>)(a, first_head, end_head, scratch);
}

void to_halves(const float* from, Half* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) store_halves(to + i, floats(from + i));
}

}  // namespace
