#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/variables.h"

// Files that willrun keeps for itself, and that other processes may change at any time.

namespace willrun::host {

/// Where this user's programs keep caches; empty if the variables do not say.
std::string cache_home(const Variables& variables);

struct KeptFile {
  std::string name;
  uint64_t size = 0;
  std::chrono::milliseconds age{};  // since it was written or marked as used
};

std::vector<KeptFile> list_kept_files(const std::string& folder);
/// Does nothing if it cannot.
void mark_used(const std::string& path);

/// Who may enter a folder that has to be made.
enum class KeptFor : uint8_t { User, Team };  // the latter as far as the umask allows

/// Writes what `next` gives, until that is empty, and then puts the file in place in one step. Does
/// nothing if it cannot.
void keep_file(const std::string& path, const std::function<std::string_view()>& next,
               KeptFor kept_for = KeptFor::User);

}  // namespace willrun::host
