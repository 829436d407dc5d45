#include "base/log.h"
#include "data/columns.h"
#include "data/formats.h"
#include "data/table.h"

namespace clary::data {

void read_table(LineReader& lines, const Layout& layout, CorpusBuilder& builder) {
  if (builder.options().annotation == Annotation::entities) {
    throw InputError("{} is a table, but entities are read from CoNLL or JSON Lines", lines.source());
  }
  TableReader table(lines, layout);
  std::vector<ColumnSample> columns;
  columns.reserve(layout.columns.size());
  for (const std::string& name : layout.columns) columns.push_back({name, {}});
  std::vector<Row> first_rows;
  Row row;
  while (first_rows.size() < column_sample_rows && table.next(row)) {
    for (size_t i = 0; i < columns.size(); ++i) columns[i].values.push_back(row.cells[i]);
    first_rows.push_back(row);
  }
  if (first_rows.empty()) return;
  if (!layout.has_known_header) {
    log::info("{}, line {}: read as {}", lines.source(), layout.lines_above + 1,
              layout.has_header ? "the header" : "data, so the file has no header");
  }

  const ColumnChoice choice = choose_columns(columns, builder.options(), lines.source());
  builder.begin_file(lines.source(), Annotation::labels, choice.names(columns));
  const auto add = [&](Row& added) {
    Example example{.text = std::move(added.cells[choice.text])};
    if (choice.pair >= 0) example.pair = std::move(added.cells[choice.pair]);
    builder.add(std::move(example), added.line, choice.label < 0 ? "" : added.cells[choice.label]);
  };
  for (Row& first : first_rows) add(first);
  while (table.next(row)) add(row);
}

}  // namespace clary::data
