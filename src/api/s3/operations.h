#pragma once

#include "api/s3/request.h"

namespace clary::api::s3 {

net::Response list_buckets(Request& request);
net::Response create_bucket(Request& request);
net::Response head_bucket(Request& request);
net::Response delete_bucket(Request& request);
net::Response get_bucket_location(Request& request);
net::Response list_objects(Request& request);
net::Response list_objects_v2(Request& request);

// A begin_ function runs before the body is invited, and opens `request.data`.
void begin_put_object(Request& request);
net::Response put_object(Request& request);
net::Response get_object(Request& request);
net::Response get_object_tagging(Request& request);
net::Response copy_object(Request& request);
net::Response delete_object(Request& request);
net::Response delete_objects(Request& request);

net::Response create_multipart_upload(Request& request);
void begin_upload_part(Request& request);
net::Response upload_part(Request& request);
net::Response upload_part_copy(Request& request);
net::Response complete_multipart_upload(Request& request);
net::Response abort_multipart_upload(Request& request);
net::Response list_parts(Request& request);
net::Response list_multipart_uploads(Request& request);

}  // namespace clary::api::s3
