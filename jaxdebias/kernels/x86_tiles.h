// The tilers for bytes that only x86 has.
#pragma once
#include "tiles.h"

namespace {

// For int8 without VNNI, where widening each product to 32 bits takes a third of the instructions.
// This widens only once for each run of 8 words.
//
// The bytes of a row are its values plus its zero. So each 16-bit sum starts at minus the zero times
// the sum of the run's weights. It may wrap around on the way, but ends within range.
struct RunTiler {
  static constexpr int kRows = 6;
  static constexpr bool kHoldsZero = false;
  int32_t* weight_sums = nullptr;  // [run][output], with two 16-bit sums in each word.

  void begin(const Block& block, int32_t* scratch) {
    weight_sums = scratch;
    for (int column = 0; column < kBlock; column += kLanes)
      for (int64_t run = 0; run < block.words; run += kRunWords) {
        Shorts sums{};
        UNROLL for (int word = 0; word < kRunWords; word++)
          sums += byte_pairs(splat(0x01010101), block.at<Ints>(block.from(column), 0, run + word));
        store(weight_sums + run / kRunWords * kBlock + column, sums);
      }
  }

  void sum(const Product& p, int64_t first, int64_t count, Block& block, Tile& tile) {
    with_constant<kRows>(count, [&](auto rows) {
      sum_rows<decltype(rows)::value>(p.inputs + first * p.stride, p.stride, p.rows + first, block, tile);
    });
  }

  // On its own, the loop has enough registers for its pointers.
  template <int kCount>
  __attribute__((noinline)) void sum_rows(const int32_t* inputs, int64_t stride, const Row* rows, Block& shared,
                                          Tile& tile) const {
    Block block = shared;
    int32_t minus_zero[kCount];  // Twice, in 16 bits each.
    UNROLL for (int r = 0; r < kCount; r++) minus_zero[r] = uint16_t(-rows[r].zero) * 0x10001u;
    for (int column = 0; column < kBlock; column += kTileVectors * kLanes) {
      UNROLL for (int r = 0; r < kCount; r++)
        UNROLL for (int v = 0; v < kTileVectors; v++) store(&tile[r][column + v * kLanes], settled(Ints{}));
      const int32_t *weights = block.from(column), *summed = weight_sums + column;
      int32_t* wide = &tile[0][column];
      for (const int32_t* run = inputs; run < inputs + block.words; run += kRunWords) {
        block.next.fetch(block.lines);
        const int32_t* row[kCount];
        UNROLL for (int r = 0; r < kCount; r++) row[r] = opaque(r ? row[r - 1] + stride : run);
        const int32_t* factors = opaque(minus_zero);
        Shorts sums[kCount][kTileVectors];
        UNROLL for (int r = 0; r < kCount; r++) {
          const Shorts factor = (Shorts)splat(factors[r]);
          UNROLL for (int v = 0; v < kTileVectors; v++) sums[r][v] = load<Shorts>(summed + v * kLanes) * factor;
        }
        UNROLL for (int word = 0; word < kRunWords; word++) {
          Ints column_weights[kTileVectors];
          UNROLL for (int v = 0; v < kTileVectors; v++) column_weights[v] = settled(block.at<Ints>(weights, v, word));
          UNROLL for (int r = 0; r < kCount; r++) {
            const Ints bytes = splat(row[r][word]);
            UNROLL for (int v = 0; v < kTileVectors; v++)
              sums[r][v] = settled(sums[r][v] + byte_pairs(bytes, column_weights[v]));
          }
        }
        wide = opaque(wide);
        UNROLL for (int r = 0; r < kCount; r++)
          UNROLL for (int v = 0; v < kTileVectors; v++) {
            int32_t* at = wide + r * kBlock + v * kLanes;
            store(at, load<Ints>(at) + short_pairs(sums[r][v]));
          }
        weights += kRunWords * kPanel;
        summed += kBlock;
      }
    }
    shared.next = block.next;
  }
};

#ifdef __AMX_INT8__
// Registers 0 to 3 hold sums, 4 and 5 inputs, and 6 and 7 weights. Each is 16 rows of 16 words.
struct MatrixTiler {
  static constexpr int kRows = 32;
  static constexpr bool kHoldsZero = true;

  MatrixTiler() {
    alignas(64) uint8_t shapes[64] = {1};
    for (int t = 0; t < 8; t++) {
      shapes[16 + 2 * t] = 64;  // Bytes in a row.
      shapes[48 + t] = 16;      // Rows.
    }
    asm volatile("ldtilecfg %0" : : "m"(shapes));  // GCC's intrinsic keeps only 8 of the bytes.
  }
  ~MatrixTiler() { _tile_release(); }

  void begin(const Block&, int32_t*) {}

  void sum(const Product& p, int64_t first, int64_t count, Block& block, Tile& tile) {
    const int32_t* inputs = p.inputs + first * p.stride;
    const int64_t words = p.words, stride = p.stride;
    asm volatile("" ::: "memory");  // Nor does it tell the compiler what tiles read and write.
    for (int column = 0; column < kBlock; column += 2 * kPanel) {
      _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
      for (int64_t word = 0; word < words; word += 16) {
        const int32_t* weights = block.weights + column * words + word * kPanel;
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
        block.next.fetch(block.lines);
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
#endif

}  // namespace
