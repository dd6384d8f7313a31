// The inner loops of a product. Each multiplies a few rows by one block of weights.
#pragma once
#include "kernels.h"
#include "rows.h"
#include "vectors.h"

namespace {

constexpr int kVectorsInBlock = kBlock / kLanes;
// The vectors of outputs in a tile. Five or six rows of sums then fill most of the registers.
constexpr int kTileVectors = kLanes == 8 ? 2 : 4;

typedef int32_t Tile[kRowsAtOnce][kBlock];  // Sums: integers, or the bits of floats.

// One block of weights, while the rows pass by it. Meanwhile the next block is fetched.
struct Block {
  const int32_t* weights;
  int64_t words;
  Prefetcher next;
  int64_t lines;  // To fetch for each run of words, so that the last tile fetches the last ones.

  // The first word of the outputs from `column` on.
  INLINE const int32_t* from(int column) const { return weights + column / kPanel * words * kPanel + column % kPanel; }
  // One word of the vector of outputs that lies `v` vectors after `first`.
  template <class Vector>
  INLINE Vector at(const int32_t* first, int v, int64_t word) const {
    return load<Vector>(first + (v * kLanes / kPanel * words + word) * kPanel + v * kLanes % kPanel);
  }
};

// How each format adds one word of a row times a vector of weights to the sums.
struct Float32 {
  typedef Floats Sums;
  static INLINE Sums add(Sums sums, const int32_t* row, int64_t word, Bits weights) {
    return multiply_add(splat(load<float>(row + word)), (Floats)weights, sums);
  }
};
struct Bfloat16 {
  typedef Floats Sums;
  static INLINE Sums add(Sums sums, const int32_t* row, int64_t word, Bits weights) {
    sums = Float32::add(sums, row, 2 * word, weights << 16);
    return Float32::add(sums, row, 2 * word + 1, weights & 0xffff0000);
  }
};
struct Int8 {
  typedef Ints Sums;
  static INLINE Sums add(Sums sums, const int32_t* row, int64_t word, Bits weights) {
    return dot_bytes(sums, splat(row[word]), (Ints)weights);
  }
};

// A tiler has `kRows`, the most rows of a tile, and `kHoldsZero` if its sums of bytes still include
// the row's zero. It is told of each block by `begin`, and then `sum` fills tiles.
//
// This one keeps the sums of all words in registers.
template <class Numbers>
struct PlainTiler {
  static constexpr int kRows = kLanes == 16 || __is_same(Numbers, Float32) ? 6 : 5;
  static constexpr bool kHoldsZero = true;

  void begin(const Block&, int32_t*) {}

  void sum(const Product& p, int64_t first, int64_t count, Block& block, Tile& tile) {
    with_constant<kRows>(count, [&](auto rows) {
      sum_rows<decltype(rows)::value>(p.inputs + first * p.stride, p.stride, block, tile);
    });
  }

  template <int kCount>
  static void sum_rows(const int32_t* inputs, int64_t stride, Block& shared, Tile& tile) {
    Block block = shared;  // A copy, which the compiler can keep in registers.
    for (int column = 0; column < kBlock; column += kTileVectors * kLanes) {
      typename Numbers::Sums sums[kCount][kTileVectors] = {};
      for (int64_t word = 0; word < block.words; word++) {
        if (word % kRunWords == 0) block.next.fetch(block.lines);
        Bits weights[kTileVectors];
        UNROLL for (int v = 0; v < kTileVectors; v++) weights[v] = block.at<Bits>(block.from(column), v, word);
        UNROLL for (int r = 0; r < kCount; r++)
          UNROLL for (int v = 0; v < kTileVectors; v++)
            sums[r][v] = Numbers::add(sums[r][v], inputs + r * stride, word, weights[v]);
      }
      UNROLL for (int r = 0; r < kCount; r++)
        UNROLL for (int v = 0; v < kTileVectors; v++) store(&tile[r][column + v * kLanes], sums[r][v]);
    }
    shared.next = block.next;
  }
};

// Reads only the weights of a row's words that are not 0. After a ReLU, those are about one in six.
template <class Numbers>
struct SparseTiler {
  static constexpr int kRows = 1;
  static constexpr bool kHoldsZero = true;

  void begin(const Block&, int32_t*) {}

  void sum(const Product& p, int64_t row, int64_t, Block& block, Tile& tile) {
    const int32_t *inputs = p.inputs + row * p.stride, *places = p.nonzero + row * p.stride;
    const int64_t count = p.rows[row].nonzero_words;
    const bool is_listed = count < p.words;
    // A few rows read too little of the next block for it to be worth fetching.
    const int64_t lines = p.row_count < 16 ? 0 : block.lines;
    Prefetcher next = block.next;
    typename Numbers::Sums sums[kVectorsInBlock] = {};
    for (int64_t i = 0; i < count; i++) {
      const int64_t word = is_listed ? places[i] : i;
      next.fetch(lines);
      UNROLL for (int v = 0; v < kVectorsInBlock; v++)
        sums[v] = Numbers::add(sums[v], inputs, word, block.at<Bits>(block.weights, v, word));
    }
    UNROLL for (int v = 0; v < kVectorsInBlock; v++) store(&tile[0][v * kLanes], sums[v]);
    block.next = next;
  }
};

}  // namespace
