#include "data/corpus.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/unicode.h"
#include "data/columns.h"
#include "data/formats.h"

namespace clary::data {
namespace {

// What a file's name says of its format. The content decides the rest.
enum class Extension { csv, tsv, json, conll, text, unknown };

Extension extension_of(const fs::path& path) {
  static constexpr std::array<std::pair<std::string_view, Extension>, 11> extensions{{
      {".csv", Extension::csv},
      {".tsv", Extension::tsv},
      {".tab", Extension::tsv},
      {".json", Extension::json},
      {".jsonl", Extension::json},
      {".ndjson", Extension::json},
      {".conll", Extension::conll},
      {".iob", Extension::conll},
      {".iob2", Extension::conll},
      {".bio", Extension::conll},
      {".txt", Extension::text},
  }};
  fs::path name = fold_case(path.filename().string());
  if (name.extension() == ".gz") name = name.stem();
  for (const auto& [spelling, extension] : extensions) {
    if (name.extension() == spelling) return extension;
  }
  return Extension::unknown;
}

bool is_documentation(const fs::path& path) {
  const std::string name = fold_case(path.filename().string());
  constexpr std::array<std::string_view, 4> starts{"readme", "license.", "licence.", "notice."};
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

std::vector<fs::path> data_files_in(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries(fs::directory_iterator(folder, error), {});
  if (error) throw InputError("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  std::vector<fs::path> files;
  for (const fs::path& entry : entries) {
    if (entry.filename().string().starts_with('.')) continue;
    if (fs::is_directory(entry, error)) {
      log::warning("skipped {}: folders inside the folder are not read", entry.string());
    } else if (extension_of(entry) == Extension::unknown || is_documentation(entry)) {
      log::info("skipped {}: not named as a data file", entry.string());
    } else {
      files.push_back(entry);
    }
  }
  if (files.empty())
    throw InputError("{} has no .csv, .tsv, .jsonl, .json, .conll or .txt file", folder.string());
  return files;
}

void read_plain_text(LineReader& lines, CorpusBuilder& builder) {
  builder.begin_file(lines.source(), Annotation::none, {});
  for (std::string line; lines.next(line);) builder.add({.text = line}, lines.place().line);
}

void read_any_format(LineReader& lines, Extension extension, CorpusBuilder& builder) {
  const ReadOptions& options = builder.options();
  if (extension == Extension::json || looks_like_json(lines)) return read_json(lines, builder);
  if (extension == Extension::conll) return read_conll(lines, builder);

  const bool is_named_as_table = extension == Extension::csv || extension == Extension::tsv;
  if (extension != Extension::csv) {
    const bool may_be_conll = options.annotation != Annotation::labels;
    if (options.annotation == Annotation::entities || (may_be_conll && looks_like_conll(lines))) {
      return read_conll(lines, builder);
    }
  }
  const Layout layout =
      find_layout(lines, [&](std::string_view name) { return is_known_column(name, options); });
  // A later line such as "Happy, content" is prose, not a header under a title.
  const bool is_plainly_table = layout.has_known_header && layout.is_regular && layout.columns.size() > 1 &&
                                (layout.lines_above == 0 || !layout.dialect.is_padded);
  if (options.annotation == Annotation::none && options.columns.text.empty() && !is_named_as_table &&
      !is_plainly_table) {
    return read_plain_text(lines, builder);
  }
  if (!layout.columns.empty()) read_table(lines, layout, builder);
}

}  // namespace

std::vector<fs::path> data_files(const fs::path& path) {
  std::error_code ignored;
  return path != "-" && fs::is_directory(path, ignored) ? data_files_in(path) : std::vector{path};
}

Corpus read_corpus(const fs::path& path, const ReadOptions& options) {
  const std::vector<fs::path> files = data_files(path);
  const bool is_folder = files[0] != path;
  CorpusBuilder builder(options);
  std::string source;
  for (const fs::path& file : files) {
    LineReader lines(file, options.encoding);
    source = is_folder ? path.string() : lines.source();
    const size_t size_before = builder.size();
    read_any_format(lines, extension_of(file), builder);
    builder.end_file();
    if (is_folder && builder.size() == size_before) log::warning("{} has no examples", lines.source());
  }
  return builder.finish(source);
}

}  // namespace clary::data
