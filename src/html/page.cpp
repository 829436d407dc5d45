#include "html/page.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/hash.h"
#include "embedded_assets.h"
#include "html/assets.h"
#include "html/escape.h"

namespace clary::html {
namespace {

std::string allowance(std::string_view source) {
  return fmt::format("'sha256-{}'", encode_base64(hash_of(HashKind::sha256, source)));
}

std::string row(std::string_view tag, const std::vector<std::string>& cells) {
  std::string markup = "<tr>";
  for (const std::string& cell : cells) markup += fmt::format("<{0}>{1}</{0}>", tag, escape(cell));
  return markup + "</tr>";
}

}  // namespace

std::string_view style_sheet() { return embedded::styles; }
std::string_view chart_library() { return embedded::chart; }
std::string_view chart_drawing() { return embedded::draw_charts; }

std::string page(std::string_view title, std::string_view markup) {
  static const std::string policy =
      fmt::format("default-src 'none'; base-uri 'none'; form-action 'none'; style-src {}; script-src {} {}",
                  allowance(embedded::styles), allowance(embedded::chart), allowance(embedded::draw_charts));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
<main>{}</main>
<script>{}</script>
<script>{}</script>
</body>
</html>
)",
                     policy, escape(title), embedded::styles, markup, embedded::chart, embedded::draw_charts);
}

std::string section(std::string_view title, std::string_view markup) {
  return fmt::format("\n<section><h2>{}</h2>{}</section>", escape(title), markup);
}

std::string card(std::string_view markup) { return fmt::format(R"(<div class="card">{}</div>)", markup); }

std::string note(std::string_view text) { return fmt::format(R"(<p class="note">{}</p>)", escape(text)); }

std::string badge(std::string_view text, std::string_view tone) {
  return fmt::format(R"(<span class="badge {}">{}</span>)", escape(tone), escape(text));
}

std::string fact_list(const Facts& facts) {
  std::string markup = "<dl>";
  for (const auto& [name, value] : facts)
    markup += fmt::format("<dt>{}</dt><dd>{}</dd>", escape(name), escape(value));
  return markup + "</dl>";
}

std::string table(const Table& table) {
  std::string markup = "<table>" + row("th", table.headings);
  for (const std::vector<std::string>& cells : table.rows) markup += row("td", cells);
  return card(markup + "</table>");
}

}  // namespace clary::html
