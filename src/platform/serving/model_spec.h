#pragma once

#include "platform/common_fields.h"
#include "platform/platform.h"

namespace clary::platform {

// Where a transform job or a variant keeps its copy of the model's request.
inline constexpr std::string_view stored_model_member = "ClaryModel";

// What a CreateModel request asks for.
struct ModelSpec {
  std::string name;
  std::string image;
  Variables variables;
  // None for a model that its container fetches.
  std::optional<Location> data;
  bool data_is_archive = true;
  bool isolates_network = false;

  // The archive with the handlers, if they are not in the model's own.
  std::optional<Location> code_archive() const;
};

// Refuses by name whatever would change the result and is not honoured.
ModelSpec parse_model_spec(Fields request);

void create_model(Platform& platform, json::object request);

}  // namespace clary::platform
