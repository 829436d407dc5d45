#pragma once

#include <memory>

#include "train/course.h"

namespace clary::train {

// Labels or entities of texts. `validation` may be empty. The model and the datasets must outlive it.
std::unique_ptr<Course> make_text_course(const models::Model& model, const Dataset& training,
                                         Dataset& validation);

}  // namespace clary::train
