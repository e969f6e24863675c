#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lock/document.h"
#include "lock/parsed_lock.h"

// The fields that the formats share. Each function throws Error for a malformed one.

namespace willrun {

/// Of a package, an extra or a group; in lower case, with hyphens.
std::string read_lock_name(const LockValue& value);
std::vector<std::string> read_lock_names(std::span<const LockValue> list);
/// The same, of its key.
std::string read_lock_key(const LockValue& value);

/// With the "name" and any "version" of `table`.
LockEntry read_lock_entry(const LockValue& table);

/// Each takes null for a field that is absent.
std::string read_lock_marker(const LockValue* value);
PythonRange read_python_range(const LockValue* value);
void read_lock_environments(const LockValue* list, ParsedLock& lock);

/// Throws unless it is "1" or "1.N".
void check_lock_version(const LockValue& version, std::string_view what);

/// Where a file is, as a lock spells it. Any part may be empty.
struct LockedFile {
  std::string_view name;
  std::string_view url;
  std::string_view path;  // from the folder that is given with it
  std::string_view sha256;

  [[nodiscard]] std::string file_name() const;
  [[nodiscard]] bool is_wheel() const;
};

/// The path that a file: URL stands for; empty for any other.
std::string path_in_file_url(std::string_view url);

/// `table` has the wheel's "size", if the lock gives one.
void add_locked_wheel(const LockValue& table, const LockedFile& file, std::string_view folder,
                      LockEntry& entry);

}  // namespace willrun
