#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/variables.h"

// Only so much of a requirements file is understood as it takes to hand it to a resolver, and to
// leave out of it what would have to be built.

namespace willrun {

struct RequirementLine {
  enum class Kind : uint8_t {
    Other,       // a requirement with a name, a wheel, or an option
    Index,       // --index-url or --no-index
    Source,      // a folder or an archive without a name, which only its own metadata can give
    Repository,  // git+https://...
  };

  Kind kind = Kind::Other;
  std::string text;   // it may hold a login
  std::string name;   // of a source or a repository; a guess where the line has none
  size_t number = 0;  // in the file that was named; for an included line, that of the -r
};

/// Without comments and empty lines, with continued lines joined and each ${NAME} filled in. Each
/// comes after the number of its first line.
std::vector<std::pair<size_t, std::string>> logical_lines(std::string_view text,
                                                          const Variables& variables);

RequirementLine classify_requirement(std::string line);

/// The lines of the file and of those that it includes. They mean the same when they are read from
/// any other place. Throws Error for a file that cannot be read.
std::vector<RequirementLine> read_requirements(const std::string& path, const Variables& variables);

/// Throws Error for one that a resolver could take for an option, or for several lines.
RequirementLine single_requirement(std::string_view requirement);

/// As an option's value, for a path that may hold spaces.
std::string file_url_of(const std::string& path);

/// The http and https URLs in it.
std::vector<std::string> urls_in(std::string_view text);

/// With no login or query in any of its URLs.
std::string without_url_secrets(std::string_view text);

}  // namespace willrun
