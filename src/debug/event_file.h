#pragma once

#include <ostream>
#include <string>

#include "debug/tensor.h"

// TensorFlow's event records, in smdebug's dialect and in TensorBoard's.
namespace clary::debug {

// smdebug cannot read bf16, so that is widened.
void write_tensor_record(std::ostream& file, int64_t step, const std::string& name, const TensorView& tensor);

// The view is of the record's own bytes. A damaged record, or a type that Clary lacks, throws.
TensorView read_tensor_record(std::string_view record);

// The record that starts a file for TensorBoard, and one of its scalars.
void write_version_record(std::ostream& file);
void write_scalar_record(std::ostream& file, int64_t step, const std::string& name, double value);

}  // namespace clary::debug
