// Products of a few hundred rows with packed weights, in float32 or int8.
#pragma once
#include "kernels.h"
#include "vectors.h"

namespace {

constexpr int kVectorsInBlock = kBlock / kLanes;
typedef int32_t Tile[kRowsAtOnce][kBlock];  // Sums: integers, or the bits of floats.

// Spread the row's range, which always includes 0, over the values of an unsigned byte.
void round_row(const Product& p, const float* x, Row& row, uint8_t* bytes) {
  Floats high{}, minus_low{}, times_mean{};
  for (int64_t i = 0; i < p.width; i += kLanes) {
    Floats scaled = floats(x + i) * floats(p.input_scales + i);
    high = maximum(high, scaled), minus_low = maximum(minus_low, -scaled);
    times_mean += floats(x + i) * floats(p.mean + i);
  }
  float below = max_of(minus_low), step = larger((max_of(high) + below) * (1.f / 255), 1e-30f);
  float per_step = 1 / step, zero = __builtin_rintf(below * per_step);
  row = {row.index, step, zero, sum_of(times_mean)};
  for (int64_t i = 0; i < p.width; i += kLanes)
    store_bytes(bytes + i, floats(x + i) * floats(p.input_scales + i) * per_step + zero);
}

void read_rows(const Product& p, int64_t first, int64_t end) {
  for (int64_t r = first; r < end; r++) {
    const float* x = p.x + p.rows[r].index * p.width;
    if (p.output_scales) round_row(p, x, p.rows[r], (uint8_t*)(p.inputs + r * p.stride));
    else memcpy(p.inputs + r * p.stride, x, 4 * p.width);
  }
}

INLINE Floats add_product(Floats sums, const int32_t* input, Floats weights) {
  return sums + load<float>(input) * weights;
}
INLINE Ints add_product(Ints sums, const int32_t* input, Ints weights) {
  return dot_bytes(sums, *input - Ints{}, weights);
}

// A tile whose sums fill the registers: 24 of 32 with AVX-512, and up to 12 of 16 with AVX2.
template <class Sums>
struct VectorTile {
  static constexpr int kVectors = kLanes == 16 ? 4 : 2;
  static constexpr int kRows = kLanes == 8 && __is_same(Sums, Ints) ? 5 : 6;

  template <int kCount>
  static void some_rows(const Product& p, const int32_t* inputs, const int32_t* block, Tile& tile,
                        Prefetcher& shared, int64_t lines) {
    const int64_t words = p.words, stride = p.stride;
    const int64_t lines_each = lines * kVectors / kVectorsInBlock * 8 / words + 1;
    Prefetcher ahead = shared;
    for (int column = 0; column < kBlock; column += kVectors * kLanes) {
      Sums sums[kCount][kVectors] = {};
      for (int64_t word = 0; word < words; word++) {
        if (word % 8 == 0) ahead.fetch(lines_each);
        Sums weights[kVectors];
        UNROLL for (int v = 0; v < kVectors; v++) {
          int panel = column / kPanel + v * kLanes / kPanel;
          weights[v] = load<Sums>(block + (panel * words + word) * kPanel + v * kLanes % kPanel);
        }
        UNROLL for (int r = 0; r < kCount; r++) UNROLL for (int v = 0; v < kVectors; v++)
          sums[r][v] = add_product(sums[r][v], inputs + r * stride + word, weights[v]);
      }
      UNROLL for (int r = 0; r < kCount; r++) UNROLL for (int v = 0; v < kVectors; v++)
        store(&tile[r][column + v * kLanes], sums[r][v]);
    }
    shared = ahead;
  }

  void operator()(const Product& p, const int32_t* inputs, int64_t count, const int32_t* block,
                  Tile& tile, Prefetcher& ahead, int64_t lines) {
    with_constant<kRows>(count, [&](auto rows) {
      some_rows<decltype(rows)::value>(p, inputs, block, tile, ahead, lines);
    });
  }
};

#ifdef __AMX_INT8__
// Registers 0 to 3 hold sums, 4 and 5 inputs, and 6 and 7 weights. Each is 16 rows of 16 words.
struct IntegerTile {
  static constexpr int kRows = 32;

  IntegerTile() {
    alignas(64) uint8_t shapes[64] = {1};
    for (int t = 0; t < 8; t++) shapes[16 + 2 * t] = 64, shapes[48 + t] = 16;
    asm volatile("ldtilecfg %0" : : "m"(shapes));  // GCC's intrinsic keeps only 8 of the bytes.
  }
  ~IntegerTile() { _tile_release(); }

  void operator()(const Product& p, const int32_t* inputs, int64_t count, const int32_t* block,
                  Tile& tile, Prefetcher& ahead, int64_t lines) {
    const int64_t words = p.words, stride = p.stride, lines_each = lines * 8 / words + 1;
    asm volatile("" ::: "memory");  // Nor does it tell the compiler what tiles read and write.
    for (int column = 0; column < kBlock; column += 2 * kPanel) {
      _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
      for (int64_t word = 0; word < words; word += 16) {
        const int32_t* weights = block + column * words + word * kPanel;
        _tile_loadd(4, inputs + word, 4 * stride);
        _tile_loadd(6, weights, 64);
        _tile_dpbusd(0, 4, 6);
        _tile_loadd(7, weights + kPanel * words, 64);
        _tile_dpbusd(1, 4, 7);
        if (count > 16) {
          _tile_loadd(5, inputs + 16 * stride + word, 4 * stride);
          _tile_dpbusd(2, 5, 6);
          _tile_dpbusd(3, 5, 7);
        }
        ahead.fetch(lines_each);
      }
      _tile_stored(0, &tile[0][column], sizeof tile[0]);
      _tile_stored(1, &tile[0][column + kPanel], sizeof tile[0]);
      if (count > 16) {
        _tile_stored(2, &tile[16][column], sizeof tile[0]);
        _tile_stored(3, &tile[16][column + kPanel], sizeof tile[0]);
      }
    }
    asm volatile("" ::: "memory");
  }
};
#else
typedef VectorTile<Ints> IntegerTile;
#endif

INLINE Floats activate(Activation activation, Floats y) {
  if (activation == Activation::kRelu) return maximum(Floats{}, y);  // In this order, NaN stays.
  // Both others are y * sigmoid(gate).
  Floats gate = activation == Activation::kSilu ? y : y * (1.59576912f + 0.0713548163f * y * y);
  return y / (1 + exponential(-maximum(splat(-88), gate)));
}

// From the sums of one block to its outputs.
void finish(const Product p, const Row* rows, int64_t count, int64_t block, const Tile& tile) {
  const int64_t column = block * kBlock;
  // Many rows of logits would push everything else out of the caches.
  const bool streams = p.peaks && p.row_count > 4 && uintptr_t(p.y) % 64 == 0;
  for (int64_t r = 0; r < count; r++) {
    const Row row = rows[r];
    const int64_t at = row.index * p.outputs + column;
    Floats y[kVectorsInBlock], peak = splat(-kInfinity), mass{};
#define EACH UNROLL for (int v = 0, i = 0; v < kVectorsInBlock; v++, i += kLanes)
    if (p.output_scales) EACH {
      Floats sums = __builtin_convertvector(load<Ints>(tile[r] + i), Floats);
      sums -= row.zero * floats(p.output_sums + column + i);
      y[v] = sums * row.step * floats(p.output_scales + column + i) + row.times_mean;
    } else EACH y[v] = load<Floats>(tile[r] + i);
    if (p.bias) EACH y[v] += floats(p.bias + column + i);
    if (p.activation != Activation::kNone) EACH y[v] = activate(p.activation, y[v]);
    if (p.residual) EACH y[v] += floats(p.residual + at + i);
    if (streams) EACH stream(p.y + at + i, y[v]);
    else EACH store(p.y + at + i, y[v]);
    if (!p.peaks) continue;
    EACH peak = maximum(peak, y[v]);
    const float top = max_of(peak);
    EACH mass += exponential(y[v] - larger(top, -3e38f));  // A whole block may be banned.
#undef EACH
    p.peaks[at / kBlock] = top, p.masses[at / kBlock] = sum_of(mass);
  }
}

template <class Tiler>
void multiply_with(const Product& p, int64_t first_block, int64_t end_block) {
  Tiler sum_tile;
  alignas(64) Tile tile;
  const int64_t block_words = kBlock * p.words;
  // The inputs of one pass over the weights should stay in the second-level cache.
  const int64_t passes = (p.row_count * p.words >> 17) + 1;
  const int64_t tiles = (p.row_count + passes * Tiler::kRows - 1) / (passes * Tiler::kRows);
  for (int64_t first = 0; first < p.row_count; first += tiles * Tiler::kRows) {
    const int64_t end = smaller(first + tiles * Tiler::kRows, p.row_count);
    for (int64_t block = first_block; block < end_block; block++) {
      const int32_t *weights = p.panels + block * block_words, *next = weights + block_words;
      Prefetcher ahead{(const char*)next, (const char*)(next + (block + 1 < end_block) * block_words)};
      for (int64_t r = first; r < end; r += Tiler::kRows) {
        const int64_t count = smaller<int64_t>(Tiler::kRows, end - r);
        sum_tile(p, p.inputs + r * p.stride, count, weights, tile, ahead, block_words / 16 / tiles);
        finish(p, p.rows + r, count, block, tile);
      }
    }
  }
  _mm_sfence();
}

void multiply(const Product& p, int64_t first_block, int64_t end_block) {
  if (p.output_scales) multiply_with<IntegerTile>(p, first_block, end_block);
  else multiply_with<VectorTile<Floats>>(p, first_block, end_block);
}

}  // namespace
