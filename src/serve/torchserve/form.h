#pragma once

#include <string>
#include <vector>

#include "net/http.h"

namespace clary::serve::torchserve {

struct Field {
  std::string name;
  // Without parameters, such as the charset.
  std::string content_type;
  std::string value;
};

inline constexpr size_t max_fields = 1000;

// The parts of a multipart or URL-encoded form. Any other body is one field, named "body". A malformed
// form is an InputError.
std::vector<Field> fields_of(const net::Request& request);

// Makes the body the fields' values, end to end, and returns JSON: [[name, content type, size], ...].
std::string flatten_form(net::Request& request);

// Makes a form's field "data" or "body" the request's body, with its type. With `guess_type`, a body
// of no useful type, as curl sends it, is called JSON if it starts like JSON, and else plain text.
void unwrap_form(net::Request& request, bool guess_type);

}  // namespace clary::serve::torchserve
