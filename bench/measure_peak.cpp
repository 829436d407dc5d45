// Prints, for each precision that AVX-512 has an instruction for here, the Gop/s of all cores on registers
// alone.
#include <algorithm>
#include <iostream>
#include <thread>
#include <vector>

#include "base/machine.h"
#include "base/progress.h"

namespace {

// Sixteen sums that do not wait for each other.
#define CLARY_LOOP_OF(instruction)                                                            \
  [](int64_t turns) {                                                                         \
    asm volatile("vzeroall; 1:; .irp sum,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; " instruction \
                 " %%zmm16, %%zmm16, %%zmm\\sum; .endr; dec %0; jnz 1b; vzeroall"             \
                 : "+r"(turns)                                                                \
                 :                                                                            \
                 : "cc");                                                                     \
  }

void print_peak(const char* precision, int products, void (*loop)(int64_t)) {
  constexpr int64_t turns = 30'000'000;
  double fastest = 1e9;
  for (int round = 0; round < 7; ++round) {
    const clary::Stopwatch stopwatch;
    std::vector<std::jthread> threads(clary::usable_cores());
    for (std::jthread& thread : threads) thread = std::jthread(loop, turns);
    threads.clear();
    fastest = std::min(fastest, stopwatch.seconds());
  }
  std::cout << precision << ' ' << 2e-9 * products * 16 * turns * clary::usable_cores() / fastest << '\n';
}

}  // namespace

int main() {
  if (__builtin_cpu_supports("avx512vnni")) print_peak("int8", 64, CLARY_LOOP_OF("vpdpbusd"));
  if (__builtin_cpu_supports("avx512bf16")) print_peak("bf16", 32, CLARY_LOOP_OF("vdpbf16ps"));
  if (__builtin_cpu_supports("avx512f")) print_peak("fp32", 16, CLARY_LOOP_OF("vfmadd231ps"));
}
