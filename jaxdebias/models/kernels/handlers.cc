// The entry points: XLA's calls, and the choice of an instruction set. Any x86-64 runs this file.
// Python has checked the shapes. An optional array that is absent comes as an empty one.
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "kernels.h"
#include "team.h"
#include "xla/ffi/api/ffi.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Weak, since an old compiler leaves out the instruction sets that it does not know.
extern const Kernels avx2 __attribute__((weak)), avx512 __attribute__((weak)), amx __attribute__((weak));

namespace {

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;
using Ints = ffi::Buffer<ffi::S32>;
using FloatsOut = ffi::ResultBuffer<ffi::F32>;

const Kernels* kernels = nullptr;
Team& team = *new Team;  // Never destroyed, since its helpers outlive `main`.
constexpr int64_t kWorthSharing = 1 << 14;  // Words that a thread should read, at the least.

bool may_use_amx() {
  constexpr int kAmxTileAndInt8 = 3 << 24, kRequestPermission = 0x1023, kTileData = 18;
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & kAmxTileAndInt8) == kAmxTileAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

// The start of one of an array's `parts` equal parts, or null if the array is empty.
template <class Buffer>
auto part_of(const Buffer& array, int64_t part, int64_t parts) -> decltype(array.typed_data()) {
  return array.element_count() ? array.typed_data() + array.element_count() / parts * part : nullptr;
}

template <class T>
T* scratch(int64_t count) {
  thread_local std::vector<T> kept;
  if (kept.size() < size_t(count + 64)) kept.resize(count + 64);
  return (T*)((uintptr_t(kept.data()) + 63) / 64 * 64);
}

// Each group of rows has its own weights. Rows that are not live give zeros, except that their
// logits, which would take long to write, are left as they are.
ffi::Error project(Floats x, ffi::Buffer<ffi::PRED> live, ffi::AnyBuffer panels, Floats output_scales,
                   Floats output_sums, Floats input_scales, Floats mean, Floats bias, Floats residual,
                   FloatsOut y, FloatsOut peaks, FloatsOut masses, int32_t activation) {
  const int64_t groups = x.dimensions()[0], rows = x.dimensions()[1], width = x.dimensions()[2];
  const int64_t words = panels.dimensions()[2], outputs = y->dimensions()[2], blocks = outputs / kBlock;
  // A power of two as the stride would put all rows in the same few sets of the cache.
  const int64_t stride = (words + 15) / 32 * 32 + 16;
  for (int64_t group = 0; group < groups; group++) {
    auto mine = [&](const auto& array) { return part_of(array, group, groups); };
    Product p{width, words, outputs, mine(x), (const int32_t*)panels.untyped_data() + group * outputs * words,
              mine(output_scales), mine(output_sums), mine(input_scales), mine(mean), mine(bias),
              mine(residual), Activation(activation), mine(*y), mine(*peaks), mine(*masses),
              0, stride, scratch<Row>(rows), scratch<int32_t>((rows + kRowsAtOnce) * stride)};
    for (int64_t row = 0; row < rows; row++) {
      if (mine(live)[row]) p.rows[p.row_count++].index = row;
      else if (!p.peaks) std::fill_n(p.y + row * outputs, outputs, 0);
      else std::fill_n(p.peaks + row * blocks, blocks, 0), std::fill_n(p.masses + row * blocks, blocks, 1);
    }
    if (p.row_count == 0) continue;
    team.share(p.row_count, kWorthSharing / width,
               [&](int64_t first, int64_t end) { kernels->read_rows(p, first, end); });
    team.share(blocks, kWorthSharing / (kBlock * words),
               [&](int64_t first, int64_t end) { kernels->multiply(p, first, end); });
  }
  return ffi::Error::Success();
}

// The bias is [sentence][head][row][key], where each axis but the last may have a size of 1.
ffi::Error attend(Floats queries, ffi::AnyBuffer keys, ffi::AnyBuffer values, Ints paths, Ints counts,
                  Floats bias, FloatsOut mixed, FloatsOut normalizers, FloatsOut weights) {
  const auto shape = queries.dimensions(), biases = bias.dimensions();
  const int64_t sentences = shape[0], rows = shape[1], heads = shape[2], depth = shape[3], length = biases[3];
  team.share(sentences * heads, kWorthSharing / (rows * depth * 32), [&](int64_t first, int64_t end) {
    for (int64_t s = first / heads; s * heads < end; s++) {
      auto mine = [&](const auto& array) { return part_of(array, s, sentences); };
      const int64_t skipped = keys.size_bytes() / sentences * s;
      Attention a{rows, heads, depth, length, mine(queries), (char*)keys.untyped_data() + skipped,
                  (char*)values.untyped_data() + skipped, keys.element_type() == ffi::F16, mine(paths),
                  mine(counts), part_of(bias, s % biases[0], biases[0]),
                  biases[1] > 1 ? biases[2] * length : 0, biases[2] > 1 ? length : 0,
                  mine(*mixed), mine(*normalizers), mine(*weights)};
      kernels->attend(a, std::max<int64_t>(first - s * heads, 0), std::min(end - s * heads, heads),
                      scratch<float>(4 * length));
    }
  });
  return ffi::Error::Success();
}

}  // namespace

// Use the named instruction set from now on, if it was built and this processor has it.
EXPORT bool jaxdebias_select(const char* name, const int* spare_cores) {
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  const Kernels* found = nullptr;
  if (!strcmp(name, "avx2") && has_avx2) found = &avx2;
  if (!strcmp(name, "avx512") && has_avx512) found = &avx512;
  if (!strcmp(name, "amx") && has_avx512 && may_use_amx()) found = &amx;
  if (found) kernels = found, team.spare_cores = spare_cores;
  return found;
}

#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_project, project,
    ffi::Ffi::Bind().Arg<Floats>().Arg<ffi::Buffer<ffi::PRED>>().Arg<ffi::AnyBuffer>()
        .Arg<Floats>().Arg<Floats>().Arg<Floats>().Arg<Floats>().Arg<Floats>().Arg<Floats>()
        .Ret<Floats>().Ret<Floats>().Ret<Floats>().Attr<int32_t>("activation"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_attend, attend,
    ffi::Ffi::Bind().Arg<Floats>().Arg<ffi::AnyBuffer>().Arg<ffi::AnyBuffer>().Arg<Ints>().Arg<Ints>()
        .Arg<Floats>().Ret<Floats>().Ret<Floats>().Ret<Floats>());
#pragma GCC visibility pop
