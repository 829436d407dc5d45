#pragma once

#include "train/course.h"
#include "train/table_data.h"

namespace clary::train {

// Masked cells or labels of windows, by the model's task. The model and the options must outlive it.
class TableCourse : public Course {
 public:
  // Those without which the model, as it now is, validates better.
  virtual std::vector<size_t> harmful_fields() = 0;
};

std::unique_ptr<TableCourse> make_table_course(const models::Model& model, TableData training,
                                               TableData validation, const TableOptions& options);

}  // namespace clary::train
