#pragma once

#include "base/files.h"

// What a Python process tells `clary capture`, which does all the choosing, reducing and writing.
//
// A message is two little-endian lengths, u32 and u64, then a JSON object and a payload of those lengths.
// An answer is a line of JSON. Times are microseconds since 1970. The first line comes unasked:
//   {"classes": bool, "rows": bool, "facts": bool, "timeline": bool}
// and says which of the optional messages anyone will read. If another process of the job is already
// capturing, the stream just ends.
//
//   "op"       members, and payload
//   step       mode (TRAIN, EVAL or PREDICT), time. Begins a step: an optimiser step with all its passes, or
//              one batch of an evaluation. Answer: {"roles": [...], "operators": bool}, the roles of the
//              tensors that may be wanted in it, and whether to time its operators.
//   wants      tensors: [[name, role], ...]. Answer: a bool for each.
//   tensor     name, role, type (f32, f64, f16, bf16, i32, i64, u8 or bool), shape, and for an activation
//              unit_axis, that of its features or channels. Payload: the values, row-major.
//   loss       name, weight (the examples in it; optional). Payload: an f64. For every pass of every step.
//   classes    payload: N true classes, then N predicted ones, as i64. A negative true class is skipped.
//   rows       payload: a u64 fingerprint of each of the batch's inputs, whatever its padding.
//   fact       name, value. The latest of each name counts:
//                unoptimized      the names of parameters that get gradients but are in no optimiser
//                stale_gradients  how many steps running began with the gradients of the step before
//                training_mode    {"batches": N, "layers": [...]}: evaluated with dropout or batch norm
//                active truncation       {"cut": N, "rows": N, "limit": tokens}, over all the texts so far
//              Each is sent also when all is well ([] or 0), which is how a rule knows that it was checked.
//   phase      name (data, forward, backward or optimizer), start, duration.
//   operators  runs: [[name, start, duration, own duration, thread], ...]; a GPU's thread is negative.
//   loader     workers.
//
// The roles are weight, bias, gradient, metric, relu_input, relu_output, tanh_input, sigmoid_input,
// activation (any other module's input or output), input (the model's own), label and prediction.
namespace clary::debug {

// Serves one process on standard input and output until it ends, as the file of settings says.
void serve_capture(const fs::path& settings_file);

}  // namespace clary::debug
