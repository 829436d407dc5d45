#include <cstdlib>
#include <string>
#include <vector>

#include "base/error.h"
#include "kernels/kernels.h"

namespace clary::kernels {

// The files in vector/ are compiled once into each of these namespaces.
// clang-format off
namespace avx512_bf16 { Kernels table(); }
namespace avx512_vnni { Kernels table(); }
namespace avx512 { Kernels table(); }
namespace avx2_vnni { Kernels table(); }
namespace avx2 { Kernels table(); }
namespace neon { Kernels table(); }
// clang-format on

namespace {

std::vector<Kernels> detect() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    throw Error("this CPU lacks AVX2, which Clary needs");
  }
  const bool wide = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq");
  const bool wide_vnni = wide && __builtin_cpu_supports("avx512vnni");
  std::vector<Kernels> tables;
  if (wide_vnni && __builtin_cpu_supports("avx512bf16")) tables.push_back(avx512_bf16::table());
  if (wide_vnni) tables.push_back(avx512_vnni::table());
  if (wide) tables.push_back(avx512::table());
  if (__builtin_cpu_supports("avxvnni")) tables.push_back(avx2_vnni::table());
  tables.push_back(avx2::table());
  return tables;
#else
  return {neon::table()};
#endif
}

const Kernels& choose() {
  const char* wanted = std::getenv("CLARY_ISA");
  std::string names;
  for (const Kernels& table : runnable_cpu_kernels()) {
    if (wanted == nullptr || std::string_view(wanted) == table.name) return table;
    names.append(names.empty() ? "" : ", ").append(table.name);
  }
  throw InputError("CLARY_ISA is \"{}\", but this CPU runs: {}", wanted, names);
}

}  // namespace

std::span<const Kernels> runnable_cpu_kernels() {
  static const std::vector<Kernels> tables = detect();
  return tables;
}

const Kernels& cpu_kernels() {
  static const Kernels& chosen = choose();
  return chosen;
}

}  // namespace clary::kernels
