#pragma once

#include "data/builder.h"
#include "data/layout.h"
#include "data/lines.h"

// One reader per format. Each begins a file in the builder and adds its examples.
namespace clary::data {

// The file itself, or a folder's data files in the order of their names.
std::vector<fs::path> data_files(const fs::path& path);

void read_table(LineReader& lines, const Layout& layout, CorpusBuilder& builder);

bool looks_like_json(LineReader& lines);
void read_json(LineReader& lines, CorpusBuilder& builder);

bool looks_like_conll(LineReader& lines);
void read_conll(LineReader& lines, CorpusBuilder& builder);

}  // namespace clary::data
