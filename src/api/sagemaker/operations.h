#pragma once

#include "api/service.h"
#include "platform/listing.h"

namespace clary::api {

// Each adds one family of SageMaker's operations.
void add_job_operations(Service& service, const std::function<void()>& on_change);
void add_endpoint_operations(Service& service, platform::Endpoints& endpoints);
void add_tag_operations(Service& service);

// From the member such as ModelName.
std::string name_in(const Call& call, const platform::Kind& kind);

// Its name, ARN, status if it has one, and times.
json::object summarize(const Call& call, const platform::Kind& kind, const platform::Listed& resource);

// A List request. Its limit is one more than the page's, to see whether another follows.
platform::ListQuery read_list_query(const Call& call, const platform::Kind& kind,
                                    std::initializer_list<std::string_view> statuses);
std::string token_of(const platform::Listed& last);

template <class Item, class Summarize>
json::object page_of(std::vector<Item> items, const platform::ListQuery& query, const std::string& member,
                     const Summarize& summarize_one) {
  json::object page;
  if (std::ssize(items) == query.limit) {
    items.pop_back();
    page["NextToken"] = token_of(items.back());
  }
  json::array& summaries = page[member].emplace_array();
  for (const Item& item : items) summaries.emplace_back(summarize_one(item));
  return page;
}

}  // namespace clary::api
