#include "nn/timed_kernels.h"

namespace clary::nn {
namespace {

using kernels::Kernels;

// A table holds plain functions, which can reach nothing else.
thread_local const Kernels* target;
thread_local KernelTimer current_timer;

template <auto member>
struct Timed;

template <class Result, class... Arguments, Result (*Kernels::*member)(Arguments...)>
struct Timed<member> {
  static Result call(Arguments... arguments) {
    struct Report {
      std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
      ~Report() { current_timer(name, std::chrono::steady_clock::now() - start); }
    } const report;
    return (target->*member)(arguments...);
  }

  static inline const char* name = nullptr;
};

template <auto member>
void time_calls(Kernels& table, const char* name) {
  Timed<member>::name = name;
  table.*member = Timed<member>::call;
}

}  // namespace

const Kernels& timed_kernels(const Kernels& kernels, KernelTimer timer) {
  thread_local Kernels table;
  table = *(target = &kernels);
  current_timer = std::move(timer);
  time_calls<&Kernels::linear>(table, "linear");
  time_calls<&Kernels::activation_backward>(table, "activation_backward");
  time_calls<&Kernels::linear_input_gradient>(table, "linear_input_gradient");
  time_calls<&Kernels::linear_weight_gradient>(table, "linear_weight_gradient");
  time_calls<&Kernels::sum_rows>(table, "sum_rows");
  time_calls<&Kernels::add_norm>(table, "add_norm");
  time_calls<&Kernels::add_norm_backward>(table, "add_norm_backward");
  time_calls<&Kernels::attention>(table, "attention");
  time_calls<&Kernels::attention_backward>(table, "attention_backward");
  time_calls<&Kernels::dropout>(table, "dropout");
  time_calls<&Kernels::gather_rows>(table, "gather_rows");
  time_calls<&Kernels::scatter_add_rows>(table, "scatter_add_rows");
  time_calls<&Kernels::cross_entropy>(table, "cross_entropy");
  return table;
}

}  // namespace clary::nn
