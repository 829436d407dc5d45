#include "console/operations.h"
#include "platform/fields.h"
#include "platform/objects/usage.h"
#include "platform/platform.h"

namespace clary::console {

using namespace platform;

json::object browse(const api::Call& call) {
  constexpr int page_size = 200;
  Fields request(call.input);
  const Location prefix{request.text("bucket"), request.text("prefix")};
  json::array entries;
  const auto add_folder = [&](const Location& folder) {
    const Usage usage = usage_under(call.platform.database, folder);
    entries.emplace_back(json::object{
        {"bucket", folder.bucket}, {"key", folder.key}, {"bytes", usage.bytes}, {"objects", usage.objects}});
  };
  Listing listing;
  if (prefix.bucket.empty()) {
    for (const Bucket& bucket : call.platform.objects.buckets()) add_folder({bucket.name, ""});
  } else {
    listing = call.platform.objects.list(prefix, "/", request.text("after"), page_size);
  }
  for (const std::string& folder : listing.common_prefixes) add_folder({prefix.bucket, folder});
  for (const ObjectInfo& object : listing.objects)
    entries.emplace_back(json::object{{"bucket", prefix.bucket},
                                      {"key", object.key},
                                      {"bytes", object.size},
                                      {"modified", call.timestamp(object.modified)}});
  const fs::space_info disk = fs::space(call.platform.folder.path());
  return {{"entries", std::move(entries)},
          {"next", listing.next},
          {"disk_bytes", disk.capacity},
          {"free_bytes", disk.available}};
}

}  // namespace clary::console
