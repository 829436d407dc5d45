#pragma once

#include "base/json.h"
#include "platform/listing.h"
#include "platform/service_error.h"
#include "platform/tags.h"

namespace clary::platform {

struct Resource : Listed {
  json::object document;
};

// In the words that clients look for.
ServiceError missing_resource(const Kind& kind, std::string_view name);

// Models, endpoint configurations and endpoints, each a JSON document. Refusals are ServiceErrors.
class ResourceStore {
 public:
  explicit ResourceStore(Database& database) : database_(database) {}

  Resource create(const Kind& kind, const std::string& name, std::string_view status,
                  const json::object& document, const Tags& tags);
  Resource get(const Kind& kind, const std::string& name);
  std::vector<Listed> list(const ListQuery& query);
  void update(const Listed& resource, const json::object& document);
  void remove(const Kind& kind, const std::string& name);

 private:
  Database& database_;
};

}  // namespace clary::platform
