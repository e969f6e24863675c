#pragma once

#include <string_view>

// The targets for lock files. Each reads one, and chooses its wheels for several machines.

namespace willrun::fuzz {

void pylocks(std::string_view input);

/// A uv.lock, and then its pyproject.toml after the mark of a tree.
void uv_locks(std::string_view input);

void pip_reports(std::string_view input);

/// Only its lines are read. No resolver runs, and no file that it includes is opened.
void requirements(std::string_view input);

}  // namespace willrun::fuzz
