#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace clary {

class Sha256 {
 public:
  Sha256();

  void update(std::string_view bytes);
  // Lower-case hex. Ends the hash.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace clary
