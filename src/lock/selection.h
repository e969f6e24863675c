#pragma once

#include <map>
#include <set>
#include <string>

#include "lock/parsed_lock.h"
#include "model/pep508.h"

namespace willrun {

/// The extras and groups to install, by their normal names.
struct ChosenParts {
  std::set<std::string> extras;
  std::set<std::string> groups;

  /// Throws Error for one that the lock lacks.
  static ChosenParts of(const ParsedLock& lock, const LockChoice& choice);
};

/// Which of a lock's entries are installed on one machine.
struct LockSelection {
  std::map<size_t, std::set<std::string>> entries;  // with the names of what each depends on there
  std::string conflict;  // why uv refuses this choice of extras and groups, if it does
};

LockSelection select_entries(const ParsedLock& lock, const ChosenParts& parts, MarkerValues values);

}  // namespace willrun
