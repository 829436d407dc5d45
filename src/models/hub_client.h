#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "net/http_client.h"

namespace clary::models {

// What the HF_* variables and the token file say, read as huggingface_hub reads them.
struct HubSettings {
  std::string endpoint;
  std::string token;
  fs::path cache_root;
  bool offline = false;

  static HubSettings from_environment();
};

// The hub answered, but will not provide the model: unknown, private or gated.
class HubRefusal : public InputError {
 public:
  using InputError::InputError;
};

struct HubFile {
  std::string name;
  std::string commit;
  std::string etag;  // Safe as a file name. For large files, the SHA-256 of the contents.
  std::optional<int64_t> size;
};

// One repository, through the /resolve/ routes alone, which every mirror has. An unreachable or
// failing hub is a net::NetworkError.
class HubClient {
 public:
  // With a cached copy to fall back on, a look-up gets one short try.
  HubClient(const HubSettings& settings, std::string repository, bool has_fallback);

  // std::nullopt if the revision has no such file.
  std::optional<HubFile> look_up(const std::string& revision, const std::string& name);

  // Throws unless the size and the checksum are right.
  void download(const HubFile& file, AtomicFile& destination);

 private:
  std::string url_of(const std::string& revision, const std::string& name) const;
  [[noreturn]] void throw_failure(const net::Response& response, const std::string& revision) const;

  std::string endpoint_;
  std::string repository_;
  net::HttpClient look_ups_;
  net::HttpClient downloads_;
};

}  // namespace clary::models
