// The work that handlers.cc hands to arithmetic.cc, which is compiled once for each instruction set.
//
// A row's result depends on that row alone. Floats are added in one fixed order, whatever the other
// rows, the padding, the thread and the instruction set.
#pragma once
#include <stdint.h>

// Weights lie in panels of 16 outputs, as [panel][word][output]. A word has 32 bits: one float32,
// or the weights of two consecutive inputs in bfloat16, or of four in int8. Four panels make a
// block, which is the unit of work.
constexpr int kPanel = 16, kBlock = 64;
// The most input rows that one pass over a block reads, spare ones included.
constexpr int kRowsAtOnce = 32;
// The rows that attend together to keys that they share.
constexpr int kRowsOfAttention = 6;
// Norms and attention take their floats in multiples of this.
constexpr int kStripe = 16;

enum class Format : int32_t { kFloat32, kBfloat16, kInt8 };
enum class Activation : int32_t { kNone, kRelu, kSilu, kTanhGelu };

// A row of inputs as it is multiplied. In int8, input = step * (byte - zero).
struct Row {
  int64_t index;
  float step, times_mean;
  int32_t zero, nonzero_words;
};

// y = activation(x @ weights.T + bias) + residual. Optional parts are null.
struct Product {
  Format format;
  int64_t width, words, outputs;
  const float* x;
  const int32_t* panels;
  const float *output_scales, *output_sums, *input_scales, *mean;  // Only for int8.
  const float *bias, *residual;
  Activation activation;
  float* y;

  // Only for logits. Each block of y has a maximum, and a mass: the sum of exp(y - maximum).
  float *peaks, *masses;
  float* normalizers;  // The log-sum-exp of each row.

  // The rows in use, and a copy of their inputs with `stride` words for each.
  int64_t row_count, stride;
  Row* rows;
  int32_t* inputs;
  int32_t* nonzero;  // The places of each row's words that are not 0, with the same stride.
};

// Layer normalisation of each row. Without a bias it is RMS normalisation, which keeps the mean.
struct Norm {
  int64_t width;
  float epsilon;
  const float *x, *weight, *bias;
  float* y;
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
  float* mixed;        // [row][head][depth]
  float* normalizers;  // [row][head]: the log-sum-exp of the scores.
  float* weights;      // [head][row][key], or null.
};

// Each function takes a range, so that threads can share the work and still get the same sums.
struct Kernels {
  void (*read_rows)(const Product&, int64_t first_row, int64_t end_row);
  // `scratch` has room for 8 * words integers.
  void (*multiply)(const Product&, int64_t first_block, int64_t end_block, int32_t* scratch);
  // For logits in int8, from weights that lie as [token][word]. Output i is that of `tokens[i]`.
  void (*multiply_listed)(const Product&, const int32_t* tokens, int64_t blocks);
  // Lists up to `most` of the tokens with the highest scores, in rising order, and returns their
  // number. `size` is a multiple of 64, and `scratch` has room for 2 * size + 16 floats.
  int64_t (*find_leaders)(const float* scores, int64_t size, int32_t* leaders, int64_t most, float* scratch);
  void (*find_normalizers)(const Product&, int64_t first_row, int64_t end_row);
  void (*normalize)(const Norm&, int64_t first_row, int64_t end_row);
  // `scratch` has room for kRowsOfAttention * length floats.
  void (*attend)(const Attention&, int64_t first_head, int64_t end_head, float* scratch);
  void (*to_halves)(const float* from, uint16_t* to, int64_t count);  // A multiple of 16.
};

// Those of an instruction set, or null if it was not built or this processor lacks it.
const Kernels* kernels_named(const char* name);
