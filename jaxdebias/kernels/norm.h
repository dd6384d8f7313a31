// Layer and RMS normalisation. The width is a multiple of 16.
#pragma once
#include "kernels.h"
#include "vectors.h"

namespace {

void normalize(const Norm& norm, int64_t first_row, int64_t end_row) {
  const int64_t width = norm.width;
  for (int64_t row = first_row; row < end_row; row++) {
    const float* x = norm.x + row * width;
    auto add_value = [&](Floats sums, int64_t i) { return sums + floats(x + i); };
    const float mean = norm.bias ? sum_of(width, add_value) / width : 0;
    auto centred = [&](int64_t i) { return floats(x + i) - mean; };
    auto add_square = [&](Floats sums, int64_t i) { return multiply_add(centred(i), centred(i), sums); };
    const float scale = 1 / __builtin_sqrtf(sum_of(width, add_square) / width + norm.epsilon);
    for (int64_t i = 0; i < width; i += kLanes) {
      const Floats bias = norm.bias ? floats(norm.bias + i) : Floats{};
      store(norm.y + row * width + i, multiply_add(centred(i) * scale, floats(norm.weight + i), bias));
    }
  }
}

}  // namespace
