// Ask the processor which instruction sets it has.
//
// The build defines BUILT as a list such as `SET(avx2) SET(amx)`, since an old compiler leaves out
// the sets that it does not know.
#include <string_view>

#include "kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#define SET(name) extern const Kernels name;
BUILT
#undef SET

namespace {

#ifdef __x86_64__
bool may_use_amx() {
#ifdef __linux__
  constexpr int kAmxTileAndInt8 = 3 << 24, kRequestPermission = 0x1023, kTileData = 18;
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & kAmxTileAndInt8) == kAmxTileAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

bool can_run(std::string_view name) {
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  if (name == "amx") return has_vnni && may_use_amx();
  return name == "avx512" ? has_vnni : name == "avx512bw" ? has_avx512 : has_avx2;
}
#else
#if defined(__APPLE__)
bool has_feature(const char* key) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(key, &value, &size, nullptr, 0) == 0 && value;
}
bool has_dotprod() { return has_feature("hw.optional.arm.FEAT_DotProd"); }
bool has_i8mm() { return has_feature("hw.optional.arm.FEAT_I8MM"); }
#elif defined(__linux__)
// Old headers lack the names HWCAP_ASIMDDP and HWCAP2_I8MM.
bool has_dotprod() { return getauxval(AT_HWCAP) & (1 << 20); }
bool has_i8mm() { return getauxval(AT_HWCAP2) & (1 << 13); }
#else
bool has_dotprod() { return false; }
bool has_i8mm() { return false; }
#endif

bool can_run(std::string_view name) {
  return name == "neon" || (has_dotprod() && (name == "dotprod" || has_i8mm()));
}
#endif

}  // namespace

const Kernels* kernels_named(const char* wanted) {
#define SET(name) if (std::string_view(wanted) == #name && can_run(#name)) return &name;
  BUILT
  return nullptr;
}
