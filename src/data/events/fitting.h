#pragma once

#include <span>

#include "data/events/event_log.h"

// Finds a schema's fields in a table, and fits them to its training rows.
namespace clary::data {

struct FieldOptions {
  std::vector<std::string> ignored;
  // In place of the kinds that would be inferred.
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  std::vector<std::string> dates;
  int bins = 32;
  int max_categories = 2000;
};

// Gives a schema that has its entity, time and labels a field for every other column.
void infer_fields(RawTable& table, const FieldOptions& options, Schema& schema);

// Whether a label's values are measurements, and not classes.
bool holds_measurements(const RawTable& table, const RawColumn& column);

// Before the fields are read.
void fit_categories(const EventReader& reader, std::span<const History> training, const FieldOptions& options,
                    Schema& schema);

// After they are read. Fields that never vary in training leave the schema and the log.
void fit_numbers(EventLog& log, std::span<const History> training, const FieldOptions& options,
                 Schema& schema);

// Bins of about equal size. A value that fills a bin alone takes no more than that one.
std::vector<float> bin_edges(std::span<const float> sorted, int bins);

// A line for each field.
std::string describe_fields(const Schema& schema);

}  // namespace clary::data
