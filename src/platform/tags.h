#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/database.h"

// Tags, by their resource's ARN. The changes belong inside the caller's transaction.
namespace clary::platform {

using Tags = std::map<std::string, std::string>;

Tags tags_of(Database& database, const std::string& arn);
void change_tags(Database& database, const std::string& arn, const Tags& added,
                 const std::vector<std::string>& removed = {});
void remove_tags(Database& database, const std::string& arn);

}  // namespace clary::platform
