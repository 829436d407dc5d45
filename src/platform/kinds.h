#pragma once

#include <array>
#include <string>
#include <string_view>

namespace clary::platform {

// A kind of SageMaker resource.
struct Kind {
  // As in an ARN, and in the database.
  std::string_view id;
  // As in the names of operations and of their members.
  std::string_view api_name;
  // As in a sentence.
  std::string_view title;

  bool operator==(const Kind&) const = default;

  std::string arn(std::string_view name) const;
  std::string member(std::string_view suffix) const { return std::string(api_name).append(suffix); }
  // Of a kind of job, as in TransformEndTime.
  std::string time_member(std::string_view event) const;
  std::string log_group() const { return "/aws/sagemaker/" + member("s"); }
};

namespace kinds {
inline constexpr Kind training_job{"training-job", "TrainingJob", "training job"};
inline constexpr Kind transform_job{"transform-job", "TransformJob", "transform job"};
inline constexpr Kind compilation_job{"compilation-job", "CompilationJob", "compilation job"};
inline constexpr Kind model{"model", "Model", "model"};
inline constexpr Kind endpoint_config{"endpoint-config", "EndpointConfig", "endpoint configuration"};
inline constexpr Kind endpoint{"endpoint", "Endpoint", "endpoint"};

inline constexpr std::array jobs{training_job, transform_job, compilation_job};
inline constexpr std::array resources{model, endpoint_config, endpoint};
}  // namespace kinds

// An InputError if there is none.
Kind job_kind(std::string_view id);

}  // namespace clary::platform
