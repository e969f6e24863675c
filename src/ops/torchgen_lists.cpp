#include "ops/torchgen_lists.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun::ops {

std::set<std::string, std::less<>> names_assigned_to(std::string_view variable,
                                                     std::string_view source) {
  std::set<std::string, std::less<>> names;
  bool is_inside = false;
  ptrdiff_t depth = 0;
  for (std::string_view line : split(source, "\r\n")) {
    if (!is_inside && (!consume_prefix(line, variable) || line.find_first_of(" :=") != 0)) continue;
    is_inside = true;
    line = line.substr(0, line.find('#'));
    const auto parts = split(line, "\"'", EmptyParts::Keep);
    for (size_t i = 1; i < parts.size(); i += 2) names.emplace(parts[i]);
    depth += std::ranges::count_if(line, [](char c) { return c == '(' || c == '[' || c == '{'; }) -
             std::ranges::count_if(line, [](char c) { return c == ')' || c == ']' || c == '}'; });
    if (depth <= 0) return names;
  }
  throw Error(formatted("it has no whole list named {}", variable));
}

}  // namespace willrun::ops
