#include "base/base64.h"

#include <openssl/evp.h>

#include "base/error.h"

namespace clary {
namespace {

// OpenSSL's block coders; the result is empty on failure.
std::string code(int (*coder)(unsigned char*, const unsigned char*, int), std::string_view input) {
  std::string output(2 * input.size() + 4, '\0');
  const int size = coder(reinterpret_cast<unsigned char*>(output.data()),
                         reinterpret_cast<const unsigned char*>(input.data()), input.size());
  output.resize(size < 0 ? 0 : size);
  return output;
}

}  // namespace

std::string encode_base64(std::string_view bytes) { return code(EVP_EncodeBlock, bytes); }

std::string decode_base64(std::string_view text, std::string_view source) {
  std::string bytes = code(EVP_DecodeBlock, text);
  if (bytes.empty() && !text.empty()) throw InputError("{} is not valid base64", source);
  // OpenSSL decodes padding as zero bytes.
  bytes.resize(bytes.size() - text.ends_with("=") - text.ends_with("=="));
  return bytes;
}

}  // namespace clary
