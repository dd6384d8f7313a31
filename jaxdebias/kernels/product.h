// Products of a few hundred rows with packed weights.
#pragma once
#include "kernels.h"
#include "vectors.h"
#ifdef __aarch64__
#include "neon_tiles.h"
#else
#include "x86_tiles.h"
#endif

namespace {

// The best tiler for dense rows of bytes, the rows that it needs to pay off, and the share of
// nonzero words below which the sparse one is faster.
#if defined(__AMX_INT8__)
typedef MatrixTiler ByteTiler;
constexpr int kFewestDenseRows = 0;
constexpr float kSparseBytes = 0;
#elif defined(__ARM_FEATURE_MATMUL_INT8)
typedef MatrixTiler ByteTiler;
constexpr int kFewestDenseRows = 2;
constexpr float kSparseBytes = 0;
#elif defined(__AVX512VNNI__) || defined(__aarch64__)
typedef PlainTiler<Int8> ByteTiler;
constexpr int kFewestDenseRows = 0;
constexpr float kSparseBytes = 0;
#else
typedef RunTiler ByteTiler;
constexpr int kFewestDenseRows = 11;
constexpr float kSparseBytes = 0.3;
#endif
constexpr float kSparseFloats = 0.15;

// SiLU and GELU are both y * sigmoid(gate).
INLINE Floats gated(Activation activation, Floats y) {
  const Floats gate = activation == Activation::kSilu ? y : y * (1.59576912f + 0.0713548163f * y * y);
  return y / (1 + exponential(-maximum(splat(-88.f), gate)));
}

// Turns a tile into outputs. For logits, it also notes the block's maximum and mass. `kHoldsZero`
// says that sums of bytes still include the row's zero.
template <bool kHoldsZero>
void finish(const Product p, const Row* rows, int64_t count, int64_t block, const Tile& tile) {
  // Many rows of logits would push everything else out of the caches.
  const bool streams = p.peaks && p.row_count * p.outputs > 1 << 17 && uintptr_t(p.y) % 64 == 0;
  const int64_t column = block * kBlock;
  for (int64_t r = 0; r < count; r++) {
    const Row row = rows[r];
    const int64_t at = row.index * p.outputs + column;
    Floats y[kVectorsInBlock], peaks = splat(-kInfinity);
    // Each test stands outside its loop, or the tests would take longer than the arithmetic.
    auto each = [](auto step) __attribute__((always_inline)) {
      UNROLL for (int v = 0; v < kVectorsInBlock; v++) step(v, v * kLanes);
    };
    if (p.format != Format::kInt8) each([&](int v, int i) { y[v] = load<Floats>(&tile[r][i]); });
    else each([&](int v, int i) {
      Bits sums = load<Bits>(&tile[r][i]);
      // In integers, so that every tiler gives the same bits.
      if (kHoldsZero) sums -= uint32_t(row.zero) * (Bits)__builtin_convertvector(floats(p.output_sums + column + i), Ints);
      y[v] = multiply_add(__builtin_convertvector((Ints)sums, Floats) * row.step, floats(p.output_scales + column + i),
                          splat(row.times_mean));
    });
    if (p.bias) each([&](int v, int i) { y[v] += floats(p.bias + column + i); });
    if (p.activation == Activation::kRelu) each([&](int v, int) { y[v] = maximum(Floats{}, y[v]); });  // NaN stays.
    else if (p.activation != Activation::kNone) each([&](int v, int) { y[v] = gated(p.activation, y[v]); });
    if (p.residual) each([&](int v, int i) { y[v] += floats(p.residual + at + i); });
    if (streams) each([&](int v, int i) { stream(p.y + at + i, y[v]); });
    else each([&](int v, int i) { store(p.y + at + i, y[v]); });
    if (!p.peaks) continue;
    each([&](int v, int) { peaks = maximum(peaks, y[v]); });
    const float peak = max_of(peaks), shift = larger(peak, -3e38f);  // A whole block may be banned.
    each([&](int v, int) { y[v] = exponential(y[v] - shift); });
    p.peaks[at / kBlock] = peak;
    p.masses[at / kBlock] = sum_of(kBlock, [&](Floats sums, int64_t i) { return sums + y[i / kLanes]; });
  }
}

template <class Tiler>
void multiply_with(const Product& p, int64_t first_block, int64_t end_block, int32_t* scratch) {
  Tiler tiler;
  alignas(64) Tile tile;
  const int64_t block_words = kBlock * p.words;
  // The inputs of one pass over the weights should stay in the second-level cache.
  const int64_t passes = (p.row_count * p.words >> 17) + 1;
  const int64_t tiles = (p.row_count + passes * Tiler::kRows - 1) / (passes * Tiler::kRows);
  constexpr int kLinesOfRun = kRunWords * kTileVectors * kLanes / 16;
  const int64_t lines = (kLinesOfRun + tiles - 1) / tiles;
  for (int64_t first = 0; first < p.row_count; first += tiles * Tiler::kRows) {
    const int64_t end = smaller(first + tiles * Tiler::kRows, p.row_count);
    for (int64_t number = first_block; number < end_block; number++) {
      const int32_t *weights = p.panels + number * block_words, *next = weights + block_words;
      const Prefetcher ahead{(const char*)next, (const char*)(next + (number + 1 < end_block) * block_words)};
      Block block{weights, p.words, ahead, lines};
      tiler.begin(block, scratch);
      for (int64_t r = first; r < end; r += Tiler::kRows) {
        const int64_t count = smaller<int64_t>(Tiler::kRows, end - r);
        tiler.sum(p, r, count, block, tile);
        finish<Tiler::kHoldsZero>(p, p.rows + r, count, number, tile);
      }
    }
  }
  finish_streams();
}

// All tilers of a format give the same sums, so the choice may depend on all rows together.
void multiply(const Product& p, int64_t first_block, int64_t end_block, int32_t* scratch) {
  int64_t nonzero = 0;
  for (int64_t r = 0; r < p.row_count; r++) nonzero += p.rows[r].nonzero_words;
  const float share = float(nonzero) / float(p.row_count * p.words);
  auto form = multiply_with<ByteTiler>;
  if (p.format == Format::kBfloat16) form = multiply_with<PlainTiler<Bfloat16>>;
  else if (p.format == Format::kFloat32)
    form = share < kSparseFloats ? multiply_with<SparseTiler<Float32>> : multiply_with<PlainTiler<Float32>>;
  else if (share < kSparseBytes) form = multiply_with<SparseTiler<Int8>>;
  else if (p.row_count < kFewestDenseRows) form = multiply_with<PlainTiler<Int8>>;
  form(p, first_block, end_block, scratch);
}

void read_rows(const Product& p, int64_t first, int64_t end) {
  const bool may_be_sparse = p.format == Format::kFloat32 || (p.format == Format::kInt8 && kSparseBytes > 0);
  for (int64_t r = first; r < end; r++) {
    const float* x = p.x + p.rows[r].index * p.width;
    int32_t* inputs = p.inputs + r * p.stride;
    if (p.format == Format::kInt8) round_row(p, x, p.rows[r], (uint8_t*)inputs);
    else memcpy(inputs, x, 4 * p.width);
    p.rows[r].nonzero_words = may_be_sparse ? list_nonzero(inputs, p.words, p.nonzero + r * p.stride) : p.words;
  }
}

// Joins the maxima and masses of each row's blocks into its log-sum-exp.
void find_normalizers(const Product& p, int64_t first, int64_t end) {
  const int64_t blocks = p.outputs / kBlock;
  for (int64_t r = first; r < end; r++) {
    const float *peaks = p.peaks + p.rows[r].index * blocks, *masses = p.masses + p.rows[r].index * blocks;
    auto padded = [&](const float* values, int64_t i, float filler) {
      if (i + kLanes <= blocks) return floats(values + i);
      Floats vector = splat(filler);
      for (int lane = 0; i + lane < blocks; lane++) vector[lane] = values[i + lane];
      return vector;
    };
    Floats highest = splat(-kInfinity);
    for (int64_t i = 0; i < blocks; i += kLanes) highest = maximum(highest, padded(peaks, i, -kInfinity));
    const float top = max_of(highest);
    const float mass = sum_of(blocks, [&](Floats sums, int64_t i) {
      return multiply_add(padded(masses, i, 0), exponential(padded(peaks, i, -kInfinity) - top), sums);
    });
    p.normalizers[p.rows[r].index] = top + __builtin_logf(mass);
  }
}

}  // namespace
