// The work that handlers.cc hands to arithmetic.cc, which is compiled once for each instruction set.
#pragma once
#include <stdint.h>

// Weights lie in panels of 16 outputs, as [panel][word][output]. A word is one float, or the
// bytes of four consecutive inputs. Four panels make a block, which is the unit of work.
constexpr int kPanel = 16, kBlock = 64;
// The most input rows that one pass over a block reads, spare ones included.
constexpr int kRowsAtOnce = 32;

enum class Activation : int32_t { kNone, kRelu, kSilu, kTanhGelu };

// A row of inputs as it is multiplied. In int8, input = step * (byte - zero).
struct Row {
  int64_t index;
  float step, zero, times_mean;
};

// y = activation(x @ weights.T + bias) + residual. Optional parts are null.
struct Product {
  int64_t width, words, outputs;
  const float* x;
  const int32_t* panels;
  const float *output_scales, *output_sums, *input_scales, *mean;  // Only for int8.
  const float *bias, *residual;
  Activation activation;
  float* y;
  float *peaks, *masses;  // For each block of y: its maximum, and the sum of exp(y - maximum).

  // The rows in use, and a copy of their inputs with `stride` words for each.
  int64_t row_count, stride;
  Row* rows;
  int32_t* inputs;
};

// Attention for the rows of one sentence. A row sees its first `counts[row]` keys.
struct Attention {
  int64_t rows, heads, depth, length;
  const float* queries;  // [row][head][depth]
  // With paths, both are [node][head][depth]. Else [head][depth][key] and [head][key][depth].
  const void *keys, *values;
  bool is_half;
  const int32_t* paths;  // [row][key]: the node of each key.
  const int32_t* counts;
  const float* bias;
  int64_t bias_per_head, bias_per_row;
  float* mixed;    // [row][head][depth]
  float* normalizers;  // [row][head]: the log-sum-exp of the scores.
  float* weights;  // [head][row][key], or null.
};

// Each function takes a range, so that threads can share the work and still get the same sums.
struct Kernels {
  void (*read_rows)(const Product&, int64_t first_row, int64_t end_row);
  void (*multiply)(const Product&, int64_t first_block, int64_t end_block);
  // `scratch` has room for 4 * length floats.
  void (*attend)(const Attention&, int64_t first_head, int64_t end_head, float* scratch);
};
