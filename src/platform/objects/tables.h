#pragma once

namespace clary::platform {

// A `blob` names a file or folder of Blobs. A multipart upload's id names the folder of its parts,
// which becomes the finished object's blob. Copies of an object share one blob.
inline constexpr const char* object_tables = R"(
CREATE TABLE buckets (name TEXT PRIMARY KEY, created INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE objects (
  bucket TEXT NOT NULL REFERENCES buckets,
  key TEXT NOT NULL,
  size INTEGER NOT NULL,
  etag TEXT NOT NULL,
  modified INTEGER NOT NULL,
  blob TEXT NOT NULL,
  attributes TEXT NOT NULL,
  PRIMARY KEY (bucket, key)
) WITHOUT ROWID;
CREATE INDEX objects_by_blob ON objects (blob);
CREATE TABLE uploads (
  id TEXT PRIMARY KEY,
  bucket TEXT NOT NULL REFERENCES buckets,
  key TEXT NOT NULL,
  created INTEGER NOT NULL,
  attributes TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX uploads_by_key ON uploads (bucket, key, id);
CREATE TABLE parts (
  upload TEXT NOT NULL,
  number INTEGER NOT NULL,
  size INTEGER NOT NULL,
  etag TEXT NOT NULL,
  checksum TEXT NOT NULL,
  modified INTEGER NOT NULL,
  blob TEXT NOT NULL UNIQUE,
  PRIMARY KEY (upload, number)
) WITHOUT ROWID;
)";

}  // namespace clary::platform
