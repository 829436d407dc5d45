#include "api/s3/object_headers.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "api/numbers.h"
#include "base/unicode.h"

namespace clary::api::s3 {
namespace {

constexpr size_t max_metadata_bytes = 2048;

bool lists_etag(std::string_view list, const std::string& etag) {
  return std::ranges::any_of(std::views::split(list, ','), [&](const auto item) {
    const std::string bare = unquote_etag({item.begin(), item.end()});
    return bare == "*" || bare == etag;
  });
}

// Nothing if the date cannot be read, as HTTP then has the condition ignored.
std::optional<bool> is_modified_since(const platform::ObjectInfo& object, const std::string& date) {
  const std::optional<Milliseconds> time = date.empty() ? std::nullopt : parse_time(date, http_time_format);
  return time ? std::optional(object.modified / 1000 > *time / 1000) : std::nullopt;
}

[[noreturn]] void throw_unmet(const platform::ObjectInfo& object) {
  throw ServiceError(412, "PreconditionFailed", "{} does not meet the request's conditions", object.key);
}

// aws-chunked describes the upload, not the object.
std::string stored_encoding(std::string_view encodings) {
  std::string kept;
  for (const auto item : std::views::split(encodings, ',')) {
    const std::string_view encoding = trim({item.begin(), item.end()});
    if (encoding != "aws-chunked") kept.append(kept.empty() ? "" : ",").append(encoding);
  }
  return kept;
}

}  // namespace

platform::Attributes attributes_of(const Request& request) {
  static const std::set<std::string_view> content_headers{"cache-control",    "content-disposition",
                                                          "content-encoding", "content-language",
                                                          "content-type",     "expires"};
  constexpr std::string_view metadata_prefix = "x-amz-meta-";
  platform::Attributes attributes;
  size_t metadata_bytes = 0;
  for (const auto& [name, given] : request.headers) {
    const bool is_metadata = name.starts_with(metadata_prefix);
    if (!is_metadata && !content_headers.contains(name)) continue;
    // A name from a presigned URL's query has not been through the HTTP parser.
    if (std::ranges::any_of(name,
                            [](unsigned char byte) { return byte <= ' ' || byte == ':' || byte > '~'; })) {
      throw InputError("{} cannot be the name of a header", name);
    }
    require_utf8(given, name);
    if (is_metadata) metadata_bytes += name.size() - metadata_prefix.size() + given.size();
    const std::string value = name == "content-encoding" ? stored_encoding(given) : given;
    if (is_metadata || !value.empty()) attributes[name] = value;
  }
  if (metadata_bytes > max_metadata_bytes) {
    throw ServiceError(400, "MetadataTooLarge", "an object's metadata may have {} bytes, not {}",
                       max_metadata_bytes, metadata_bytes);
  }
  return attributes;
}

platform::Precondition write_precondition(const Request& request) {
  const std::string unwanted = request.header("if-none-match");
  if (!unwanted.empty() && unwanted != "*") throw_not_implemented("If-None-Match on a write, other than *");
  return {.absent = !unwanted.empty(), .etag = unquote_etag(request.header("if-match"))};
}

bool is_wanted(const Request& request, const platform::ObjectInfo& object, const std::string& prefix) {
  const std::string wanted = request.header(prefix + "if-match");
  if (wanted.empty()
          ? is_modified_since(object, request.header(prefix + "if-unmodified-since")).value_or(false)
          : !lists_etag(wanted, object.etag)) {
    throw_unmet(object);
  }
  const std::string unwanted = request.header(prefix + "if-none-match");
  return unwanted.empty()
             ? is_modified_since(object, request.header(prefix + "if-modified-since")).value_or(true)
             : !lists_etag(unwanted, object.etag);
}

platform::Location copy_source(const Request& request) {
  const std::string source = request.header("x-amz-copy-source");
  const size_t version = source.find("?versionId=");
  if (version != std::string::npos && !source.ends_with("=null"))
    throw_not_implemented("copying from a versionId");
  const std::string path = net::percent_decode(source.substr(0, version));
  return platform::Location::parse((path.starts_with('/') ? "s3:/" : "s3://") + path);
}

platform::ObjectReader open_copy_source(const Request& request) {
  platform::ObjectReader source = request.store.open(copy_source(request));
  if (!is_wanted(request, source.object().info, "x-amz-copy-source-")) throw_unmet(source.object().info);
  return source;
}

std::optional<ByteRange> parse_range(std::string_view text, int64_t object_size) {
  constexpr std::string_view unit = "bytes=";
  const size_t dash = text.find('-');
  if (!text.starts_with(unit) || dash == std::string::npos) return std::nullopt;
  const std::optional<int64_t> first = parse_count(text.substr(unit.size(), dash - unit.size()));
  const std::optional<int64_t> last = parse_count(text.substr(dash + 1));
  int64_t start = 0;
  int64_t end = object_size;
  if (dash == unit.size() && last) {
    start = std::max<int64_t>(0, object_size - *last);
  } else if (first && (last ? *last >= *first : dash + 1 == text.size())) {
    start = *first;
    if (last) end = std::min(*last, object_size - 1) + 1;
  } else {
    return std::nullopt;
  }
  if (start >= end)
    throw ServiceError(416, "InvalidRange", "{} lies outside an object of {} bytes", text, object_size);
  return ByteRange{start, end - start};
}

}  // namespace clary::api::s3
