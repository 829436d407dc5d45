#include "platform/common_fields.h"

#include <fmt/core.h>
#include <re2/re2.h>

namespace clary::platform {

std::string matching_text(Fields& fields, std::string_view name, size_t max_length, const RE2& pattern) {
  std::string text = fields.required_text(name, max_length);
  if (!RE2::FullMatch(text, pattern))
    fields.fail(name, fmt::format("is \"{}\", but must match {}", text, pattern.pattern()));
  return text;
}

Location location_of(Fields& fields, std::string_view name) {
  const std::string uri = fields.required_text(name);
  if (!uri.starts_with("s3://")) fields.fail(name, fmt::format("is \"{}\", but must start with s3://", uri));
  return Location::parse(uri);
}

Location folder_of(Fields& fields, std::string_view name) {
  Location folder = location_of(fields, name);
  if (!folder.key.empty() && !folder.key.ends_with('/')) folder.key += '/';
  return folder;
}

std::string resource_name(Fields& fields, std::string_view name) {
  static const RE2 pattern("[a-zA-Z0-9](-*[a-zA-Z0-9])*");
  return matching_text(fields, name, 63, pattern);
}

fs::path local_path_of(Fields& fields, const fs::path& usual) {
  const fs::path given = fs::path(fields.text("LocalPath", 4096)).lexically_normal();
  if (!given.empty() && (!given.is_absolute() || !given.has_relative_path()))
    fields.fail("LocalPath", "must be an absolute path below /");
  return given.empty() ? usual : given.has_filename() ? given : given.parent_path();
}

Tags read_tags(Fields& request) {
  Tags tags;
  for (Fields& tag : request.objects("Tags", 50))
    tags[tag.required_text("Key", 128)] = tag.text("Value", 256);
  return tags;
}

Tags take_tags(json::object& request) {
  Fields fields(request);
  Tags tags = read_tags(fields);
  request.erase("Tags");
  return tags;
}

Variables read_variables(Fields& request, size_t max_length) {
  static const RE2 pattern("[a-zA-Z_][a-zA-Z0-9_]*");
  Variables variables = request.text_map("Environment", 100, max_length);
  for (const auto& [name, value] : variables) {
    if (!RE2::FullMatch(name, pattern))
      request.fail("Environment",
                   fmt::format("has the name \"{}\", which must match {}", name, pattern.pattern()));
  }
  return variables;
}

}  // namespace clary::platform
