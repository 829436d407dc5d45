#pragma once

#include "train/course.h"
#include "train/table_data.h"

namespace clary::train {

// Masked cells or labels of windows, by the model's task. The model and the options must outlive it.
std::unique_ptr<Course> make_table_course(const models::Model& model, TableData training,
                                          TableData validation, const TableOptions& options);

}  // namespace clary::train
