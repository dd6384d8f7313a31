// Checks every instruction set that this processor has against plain loops in double precision.
// It needs no XLA, so it runs on an emulated processor too. scripts/test-arm does that.
//
// Prints each set's name with a digest of its results, which must be the same for all sets.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "kernels.h"

namespace {

using Values = std::vector<float>;
std::mt19937 generator;
uint64_t digest;

int below(int limit) { return generator() % limit; }

Values drawn(int64_t count, float low = -1, float high = 1) {
  Values values(count);
  for (float& value : values) value = low + (high - low) * below(2048) / 2048;
  return values;
}

void expect(const char* what, float found, double right, double tolerance) {
  if (std::abs(found - right) <= tolerance) return;
  printf("%s: found %g, and expected %g\n", what, found, right);
  exit(1);
}

// The same, for a result that no library's logarithm has touched.
void expect_bits(const char* what, float found, double right, double tolerance) {
  expect(what, found, right, tolerance);
  uint32_t bits;
  found += 0;  // So that -0 counts as 0.
  memcpy(&bits, &found, 4);
  digest = (digest ^ bits) * 0x100000001b3;
}

double activated(Activation activation, double y) {
  if (activation == Activation::kRelu) return std::max(y, 0.);
  if (activation == Activation::kSilu) return y / (1 + std::exp(-y));
  if (activation == Activation::kTanhGelu) return y / 2 * (1 + std::tanh(0.7978845608 * (y + 0.044715 * y * y * y)));
  return y;
}

void check_product(const Kernels& kernels, Format format, int rows, bool is_sparse) {
  const int in_word = 1 << int(format), size = 4 / in_word;
  const int width = 64 * (1 + below(3)), outputs = kBlock * (1 + below(5)), words = width / in_word;
  Values weights(outputs * width), sums(outputs);
  std::vector<int32_t> panels(outputs * words);
  for (int out = 0; out < outputs; out++)
    for (int in = 0; in < width; in++) {
      // Exact in each format. As from quantization.py, no run of weights is long enough to overflow.
      const int8_t whole = in % 32 == out % 32 ? (below(2) ? 127 : -127) : below(41) - 20;
      const float weight = weights[out * width + in] = whole;
      sums[out] += weight;
      char* word = (char*)&panels[(out / kPanel * words + in / in_word) * kPanel + out % kPanel];
      memcpy(word + in % in_word * size, size == 1 ? (const char*)&whole : (const char*)&weight + 4 - size, size);
    }
  Values x = drawn(2 * rows * width, is_sparse ? 0 : -0.02f, 0.02f);
  for (size_t i = 0; is_sparse && i < x.size(); i++) x[i] *= i / 4 % 11 == 0;
  const Values scales = drawn(outputs, 0.5, 1), input_scales = drawn(width, 0.5, 1), mean = drawn(width);
  const Values bias = drawn(outputs), residual = drawn(2 * rows * outputs);
  Values y(2 * rows * outputs), peaks(y.size() / kBlock), masses(peaks.size()), normalizers(2 * rows);
  std::vector<Row> live(rows);
  for (int r = 0; r < rows; r++) live[r].index = 2 * r + below(2);
  const int stride = width + 16;
  std::vector<int32_t> inputs((rows + kRowsAtOnce) * stride), nonzero(rows * stride), scratch(8 * words);

  const Product p{format, width, words, outputs, x.data(), panels.data(), scales.data(), sums.data(),
                  input_scales.data(), mean.data(), bias.data(), residual.data(), Activation(below(4)),
                  y.data(), peaks.data(), masses.data(), normalizers.data(), rows, stride, live.data(),
                  inputs.data(), nonzero.data()};
  kernels.read_rows(p, 0, rows);
  kernels.multiply(p, 0, outputs / kBlock, scratch.data());
  kernels.find_normalizers(p, 0, rows);

  for (const Row& row : live) {
    const float* own = &x[row.index * width];
    const bool is_int8 = format == Format::kInt8;
    double mass = 0;
    for (int out = 0; out < outputs; out++) {
      double sum = 0, shift = 0;
      for (int in = 0; in < width; in++) {
        const double rounded = is_int8 ? row.step * std::nearbyint(own[in] * input_scales[in] / row.step) : 0;
        sum += (is_int8 ? rounded * scales[out] : own[in]) * weights[out * width + in];
        shift += is_int8 * own[in] * mean[in];
      }
      const double right = activated(p.activation, sum + shift + bias[out]) + residual[row.index * outputs + out];
      // A byte at the edge of its range may round the other way.
      expect_bits("product", y[row.index * outputs + out], right, is_int8 ? 0.04 : 1e-4);
      mass += std::exp(double(y[row.index * outputs + out]));
    }
    if (is_int8) expect("step", row.step, 0, 0.05 / 100);
    expect("normalizer", normalizers[row.index], std::log(mass), 1e-5);
  }
  if (format != Format::kInt8) return;

  // The same weights, read token by token, must give the same outputs.
  std::vector<int32_t> by_token(panels.size()), tokens(outputs);
  for (int out = 0; out < outputs; out++) {
    tokens[out] = outputs - 1 - out;
    for (int word = 0; word < words; word++)
      by_token[tokens[out] * words + word] = panels[(out / kPanel * words + word) * kPanel + out % kPanel];
  }
  Values listed_y(y.size());
  Product listed = p;
  listed.panels = by_token.data(), listed.y = listed_y.data();
  kernels.multiply_listed(listed, tokens.data(), outputs / kBlock);
  for (size_t i = 0; i < y.size(); i++) expect_bits("listed product", listed_y[i], y[i], 0);
}

void check_leaders(const Kernels& kernels) {
  const int size = kBlock * (1 + below(40)), most = 2 + below(200);
  const Values scores = drawn(size, -9, 9);
  Values scratch(2 * size + kStripe);
  std::vector<int32_t> leaders(most);
  leaders.resize(kernels.find_leaders(scores.data(), size, leaders.data(), most, scratch.data()));
  float lowest = INFINITY;
  for (int32_t token : leaders) lowest = std::min(lowest, scores[token]);
  const int higher = std::count_if(scores.begin(), scores.end(), [&](float score) { return score >= lowest; });
  expect_bits("leaders", leaders.size(), std::clamp(higher, 1, most), 0);
}

void check_norm(const Kernels& kernels, bool has_bias) {
  const int width = 16 * (1 + below(9));
  const Values x = drawn(width, -1, 3), weight = drawn(width), bias = drawn(width);
  Values y(width);
  kernels.normalize({width, 1e-5f, x.data(), weight.data(), has_bias ? bias.data() : nullptr, y.data()}, 0, 1);
  double mean = 0, variance = 0;
  for (float value : x) mean += double(has_bias) * value / width;
  for (float value : x) variance += (value - mean) * (value - mean) / width;
  for (int i = 0; i < width; i++)
    expect_bits("norm", y[i], (x[i] - mean) / std::sqrt(variance + 1e-5) * weight[i] + has_bias * bias[i], 1e-5);
}

void check_attention(const Kernels& kernels, bool has_paths, bool is_half) {
  const int rows = 1 + below(7), heads = 1 + below(3), depth = 16 * (1 + below(5)), length = 16 * (1 + below(4));
  // These values are exact in half precision.
  const Values queries = drawn(rows * heads * depth), bias = drawn(heads * length);
  const Values keys = drawn(length * heads * depth), values = drawn(keys.size());
  std::vector<uint16_t> half_keys(keys.size()), half_values(keys.size());
  kernels.to_halves(keys.data(), half_keys.data(), keys.size());
  kernels.to_halves(values.data(), half_values.data(), keys.size());
  std::vector<int32_t> paths(rows * length), counts(rows);
  for (int32_t& node : paths) node = below(length);
  for (int32_t& count : counts) count = 1 + below(length);
  Values mixed(queries.size()), normalizers(rows * heads), scratch(kRowsOfAttention * length);
  kernels.attend({rows, heads, depth, length, queries.data(),
                  is_half ? (const void*)half_keys.data() : keys.data(),
                  is_half ? (const void*)half_values.data() : values.data(), is_half,
                  has_paths ? paths.data() : nullptr, counts.data(), bias.data(), length, 0, mixed.data(),
                  normalizers.data(), nullptr},
                 0, heads, scratch.data());

  for (int row = 0; row < rows; row++)
    for (int head = 0; head < heads; head++) {
      std::vector<double> sums(depth);
      double mass = 0;
      for (int i = 0; i < counts[row]; i++) {
        const int node = (paths[row * length + i] * heads + head) * depth;
        double score = bias[head * length + i];
        for (int d = 0; d < depth; d++)
          score += queries[(row * heads + head) * depth + d] * keys[has_paths ? node + d : (head * depth + d) * length + i];
        mass += std::exp(score);
        for (int d = 0; d < depth; d++)
          sums[d] += std::exp(score) * values[has_paths ? node + d : (head * length + i) * depth + d];
      }
      expect("attention's normalizer", normalizers[row * heads + head], std::log(mass), 1e-4);
      for (int d = 0; d < depth; d++)
        expect_bits("attention", mixed[(row * heads + head) * depth + d], sums[d] / mass, 1e-4);
    }
}

}  // namespace

int main() {
  for (const char* name : {"amx", "avx512", "avx512bw", "avx2", "i8mm", "dotprod", "neon"}) {
    const Kernels* kernels = kernels_named(name);
    if (!kernels) continue;
    generator.seed(0), digest = 0;
    for (Format format : {Format::kFloat32, Format::kBfloat16, Format::kInt8})
      for (int rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 33})
        for (bool is_sparse : {false, true}) check_product(*kernels, format, rows, is_sparse);
    for (int round = 0; round < 40; round++) {
      check_leaders(*kernels);
      check_norm(*kernels, round % 2);
      check_attention(*kernels, round % 2, round / 2 % 2);
    }
    printf("%s %016llx\n", name, (unsigned long long)digest);
  }
}
