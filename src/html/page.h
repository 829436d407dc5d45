#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Each function returns markup. A parameter named `markup` is trusted; all others are escaped.
namespace clary::html {

using Facts = std::vector<std::pair<std::string, std::string>>;

// The first column holds names, and the others figures.
struct Table {
  std::vector<std::string> headings;
  std::vector<std::vector<std::string>> rows;
};

// A whole document with its styles and chart code. Its policy lets it load nothing and run nothing else.
std::string page(std::string_view title, std::string_view markup);

std::string section(std::string_view title, std::string_view markup);
std::string card(std::string_view markup);
std::string note(std::string_view text);
// `tone` is good, bad, busy or quiet.
std::string badge(std::string_view text, std::string_view tone);
std::string fact_list(const Facts& facts);
std::string table(const Table& table);

}  // namespace clary::html
