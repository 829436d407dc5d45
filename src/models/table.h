#pragma once

#include "data/events/windows.h"
#include "models/encoding.h"

// What is particular to TabBERT models.
namespace clary::models {

// Stands for a model with random weights, where a model is named.
inline constexpr std::string_view new_table_model = "tabbert";

struct Table {
  data::Schema schema;
  // The width of a cell's vector.
  int field_size = 0;
  int field_heads = 0;
};

// Sizes left at 0 take the defaults, which train in minutes on a CPU.
struct TableSizes {
  int field_size = 0;
  int field_heads = 0;
  int hidden = 0;
  int layers = 0;
  int heads = 0;
  int intermediate = 0;

  bool operator==(const TableSizes&) const = default;
};

// Of a model with no head yet.
Config new_table_config(data::Schema schema, const TableSizes& sizes);

// What config.json holds for a table model, beside the encoder's settings.
void read_table_settings(const json::object& settings, Config& config);
void write_table_settings(const Table& table, json::object& settings);

// The fields that `hidden` lists are missing.
Encoded encode_window(const Config& config, const data::EventLog& log, const data::Window& window,
                      std::span<const size_t> hidden = {});

}  // namespace clary::models
