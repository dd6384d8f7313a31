// Vectors of the width that this compilation's instruction set has, and what all sets do alike.
#pragma once
#include <stdint.h>
#include <string.h>

// Nothing in these headers may have a symbol, or the linker could give one instruction set
// another's copy.
namespace {

#define INLINE inline __attribute__((always_inline))
// Accumulators stay in registers only if every loop over them is unrolled.
#define UNROLL _Pragma("GCC unroll 16")

#ifdef __AVX512F__
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
typedef float Four __attribute__((vector_size(16)));
typedef uint16_t Half;
constexpr float kInfinity = __builtin_inff();

template <class Vector>
INLINE Vector load(const void* from) {
  Vector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}
template <class Vector>
INLINE void store(void* to, Vector vector) { memcpy(to, &vector, sizeof vector); }
template <class T>
INLINE T larger(T a, T b) { return a > b ? a : b; }
template <class T>
INLINE T smaller(T a, T b) { return a < b ? a : b; }
INLINE Floats splat(float value) { return value - Floats{}; }
INLINE Ints splat(int32_t value) { return value - Ints{}; }
INLINE Floats floats(const float* from) { return load<Floats>(from); }

INLINE Ints lane_numbers() {
  Ints numbers;
  UNROLL for (int lane = 0; lane < kLanes; lane++) numbers[lane] = lane;
  return numbers;
}

// Hides where a pointer came from. GCC would work out every address that follows from it before the
// loop, and then have to read each from memory.
template <class T>
INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

}  // namespace
