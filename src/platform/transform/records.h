#pragma once

#include <functional>
#include <span>

#include "platform/transform/transform_spec.h"

namespace clary::platform {

// Follows CSV's quoting, a byte at a time.
class CsvCursor {
 public:
  // Whether the byte is outside quotes.
  bool step(char byte);
  bool is_quoted() const { return place_ == Place::quoted; }

 private:
  enum class Place { cell_start, plain, quoted, after_quote };
  Place place_ = Place::cell_start;
};

// Cuts bytes, as they come, into lines. Blank ones and a byte order mark are dropped. In CSV a
// carriage return alone is a line break too, and one between quotes does not end a record.
class RecordSplitter {
 public:
  // `line` counts from 1. The record has no line ending.
  using Sink = std::function<void(std::string_view record, int64_t line)>;

  // A longer record is an InputError.
  RecordSplitter(bool is_csv, size_t max_bytes, Sink sink)
      : is_csv_(is_csv), max_bytes_(max_bytes), sink_(std::move(sink)) {}

  void write(std::string_view bytes);
  void finish();

 private:
  void end_record();

  bool is_csv_;
  size_t max_bytes_;
  Sink sink_;
  std::string record_;
  CsvCursor cursor_;
  int64_t line_ = 1;
  int64_t first_line_ = 1;
  bool is_at_start_ = true;
  bool follows_return_ = false;
};

// What the model is sent for a record: the InputFilter's part of it.
std::string filter_input(const TransformSpec& spec, std::string_view record);

// The model's answer to the records, joined to them and cut by the OutputFilter.
std::string edit_output(const TransformSpec& spec, std::span<const std::string> records,
                        std::string_view answer, bool answer_is_csv);

}  // namespace clary::platform
