#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/time.h"

namespace clary::platform {

// Reads a request's members, and remembers which, so that the rest can be refused by name. Every
// fault is an InputError with the member's path. Numbers, flags and times may be spelled as strings,
// as the query protocol has them.
class Fields {
 public:
  explicit Fields(const json::object& object, std::string path = "")
      : object_(object), path_(std::move(path)) {}

  bool has(std::string_view name) const;
  const json::object& whole() const { return object_; }

  std::string text(std::string_view name, size_t max_length = 1024);
  std::string required_text(std::string_view name, size_t max_length = 1024);
  // The first of `allowed` if it is absent.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> allowed);
  std::optional<double> number(std::string_view name);
  std::optional<int64_t> integer(std::string_view name, int64_t least, int64_t most);
  bool flag(std::string_view name);
  std::optional<Milliseconds> timestamp(std::string_view name);

  // All of these are empty if it is absent.
  Fields object(std::string_view name);
  std::vector<Fields> objects(std::string_view name, size_t max_count);
  std::vector<std::string> texts(std::string_view name, size_t max_count, size_t max_length = 1024);
  std::vector<double> numbers(std::string_view name, size_t max_count);
  std::map<std::string, std::string> text_map(std::string_view name, size_t max_count, size_t max_length);

  // For members that cannot change a result here.
  void ignore(std::initializer_list<std::string_view> names);
  // Any member that was not read or ignored, unless it is empty.
  void refuse_others() const;

  [[noreturn]] void fail(std::string_view name, std::string_view problem) const;

 private:
  const json::value* take(std::string_view name);
  const json::array& list(std::string_view name, size_t max_count);
  std::string text_of(std::string_view name, const json::value& value, size_t max_length) const;
  double number_of(std::string_view name, const json::value& value) const;

  const json::object& object_;
  std::string path_;
  std::set<std::string, std::less<>> seen_;
};

}  // namespace clary::platform
