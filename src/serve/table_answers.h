#pragma once

#include "models/model.h"
#include "models/table.h"

namespace clary::serve {

// One entity's records: a list of them, or an object with that list as "records".
models::Encoded encode_records(const models::Model& model, const json::value& request,
                               std::string_view source, const data::Conventions& named = {});

// The window that ends at each row, in the order of the file.
std::vector<data::Window> windows_by_file_row(const data::Schema& schema, const data::EventLog& log);

// As JSON text: {"predicted_label", "probability", "probabilities"}, {"prediction"} or {"embedding"}.
std::string table_answer(const models::Config& config, std::span<const float> values);

}  // namespace clary::serve
