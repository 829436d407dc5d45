#include "kernels/cpu/vector/simd.h"

namespace clary::kernels::CLARY_ISA {

Kernels table() {
  Kernels kernels{.name = CLARY_ISA_NAME, .has_bf16 = has_bf16};
  add_linear_kernels(kernels);
  add_attention_kernels(kernels);
  add_norm_kernels(kernels);
  add_row_kernels(kernels);
  add_training_kernels(kernels);
  return kernels;
}

}  // namespace clary::kernels::CLARY_ISA
