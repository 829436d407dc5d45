#include "cli/table_arguments.h"

#include "base/unicode.h"

namespace clary::cli {
namespace {

void add_names(CLI::App& command, const std::string& name, std::vector<std::string>& names,
               const std::string& help) {
  const auto parse = [&names](const std::string& list) {
    for (const std::string_view part : data::split(list, ',')) {
      if (!trim(part).empty()) names.emplace_back(trim(part));
    }
  };
  command.add_option_function<std::string>(name, parse, help);
}

void add_columns_and_windows(CLI::App& group, train::TableOptions& options) {
  group.add_option("--entity-column", options.entity, "Whose row it is: a visitor, a card, a station");
  add_names(group, "--time-column", options.time_parts,
            "When it happened; or its parts, as in year,month,day");
  add_names(group, "--ignore-columns", options.fields.ignored, "Columns that are no inputs: A,B,...");
  add_conventions(group, options.conventions);
  add_number(group, "--window", options.window, 1, data::max_window,
             "The most rows that one answer sees. Default: 10");
  add_number(group, "--stride", options.stride, 1, 1e9,
             "Rows between windows. Default: 1, or half a window in pre-training");
  add_number(group, "--first-rows", options.first_rows, 1, 1e9,
             "Predict from only this many of each entity's first rows");
  add_choice(group, "--label-from", options.label_is_final, {{"last", false}, {"final", true}},
             "The window's last row (the default), or the entity's final one");
  add_choice(
      group, "--split-by", options.split_by,
      {{"entity", data::SplitBy::entity}, {"time", data::SplitBy::time}, {"periods", data::SplitBy::periods}},
      "What validation holds out. Default: entities, if there are 50");
  add_choice(group, "--class-weights", options.balances_classes, {{"none", false}, {"balanced", true}},
             "balanced makes rare labels count as much as common ones");
  add_number(group, "--mask-rate", options.mask_rate, 0.001, 0.9,
             "The share of cells that pre-training hides")
      ->capture_default_str();
}

void add_fields_and_sizes(CLI::App& group, data::FieldOptions& fields, models::TableSizes& sizes) {
  add_names(group, "--numeric-columns", fields.numeric, "In place of the inferred kind");
  add_names(group, "--categorical-columns", fields.categorical, "In place of the inferred kind");
  add_names(group, "--date-columns", fields.dates, "In place of the inferred kind");
  add_number(group, "--bins", fields.bins, 1, 1000, "The most bins of a number")->capture_default_str();
  add_number(group, "--max-categories", fields.max_categories, 1, 1e6,
             "The most values of a column; rarer ones are unknown")
      ->capture_default_str();
  add_number(group, "--field-size,--field-hs", sizes.field_size, 1, 1024,
             "The width of a cell's vector. Default: 16");
  add_number(group, "--field-heads", sizes.field_heads, 1, 1024, "Default: 1");
  add_number(group, "--hidden-size", sizes.hidden, 1, 4096, "The width of a row's vector. Default: 128");
  add_number(group, "--layers", sizes.layers, 1, 48, "Default: 2");
  add_number(group, "--heads", sizes.heads, 1, 4096, "Default: one for each 64 of the width");
  add_number(group, "--intermediate-size", sizes.intermediate, 1, 16384, "Default: twice the width");
}

}  // namespace

void add_conventions(CLI::App& command, data::Conventions& conventions) {
  add_choice(command, "--date-order", conventions.month_first, {{"dmy", false}, {"mdy", true}},
             "For a table whose dates do not show it");
  add_choice(command, "--decimal-mark", conventions.decimal_comma, {{"point", false}, {"comma", true}},
             "For a table whose numbers do not show it");
}

void add_table_training(CLI::App& command, train::TableOptions& options) {
  const auto add_group = [&](const std::string& title, bool shapes_model, const auto& add_options) {
    const auto before = std::ssize(command.get_options());
    add_options();
    const std::vector<CLI::Option*> all = command.get_options();
    for (CLI::Option* option : std::span(all).subspan(before)) {
      option->group(title)->each([&options, shapes_model](const std::string&) {
        options.is_given = true;
        options.shapes_model |= shapes_model;
      });
    }
  };
  add_group("Tables", false, [&] { add_columns_and_windows(command, options); });
  add_group("New table models", true, [&] { add_fields_and_sizes(command, options.fields, options.sizes); });
}

}  // namespace clary::cli
