#pragma once

#include <cstdint>
#include <memory_resource>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/object/symbols.h"

namespace willrun {

/// Its texts belong to its table.
struct SymbolUse {
  std::string_view name;
  std::string_view version;
  std::string_view library;  // empty where any may define it
  uint64_t name_hash = 0;
};

/// What one library defines and uses. Definitions are kept as 64-bit hashes, since one library may
/// have ten megabytes of names.
class SymbolTable final : public SymbolSink {
 public:
  void expect(size_t definition_count, size_t use_count) override;
  void define(std::string_view name, std::string_view version) override;
  void use(std::string_view name, std::string_view version, std::string_view library) override;
  void define_version(std::string_view version) override;
  void need_version(std::string_view version, std::string_view library) override;

  /// What `define` was told, as bytes that are the same wherever `hash_sample` is.
  [[nodiscard]] std::string saved_definitions() const;
  void load_definitions(Bytes saved);
  static uint64_t hash_sample();

  /// A use, hashed once for all the libraries that it is looked for in.
  struct Key {
    Key(const SymbolUse& use, bool heeds_version);
    uint64_t unversioned;
    uint64_t versioned;
  };

  [[nodiscard]] bool defines(const Key& key) const {
    return !is_known || holds(key.unversioned) || (has_versions_ && holds(key.versioned));
  }
  /// The loader only warns of a library that has no versions at all.
  [[nodiscard]] bool has_version(std::string_view version) const {
    return versions_.empty() || versions_.contains(version);
  }

  bool is_known = false;  // if not, it may define anything
  std::vector<SymbolUse> uses;
  std::vector<SymbolUse> needed_versions;

 private:
  std::string_view keep(std::string_view text);
  void make_room(size_t count);
  void insert(uint64_t hash);
  [[nodiscard]] size_t slot_of(uint64_t hash) const;
  [[nodiscard]] bool holds(uint64_t hash) const { return slots_[slot_of(hash)] != 0; }

  std::vector<uint64_t> slots_ = std::vector<uint64_t>(64);  // open addressing; 0 is empty
  size_t filled_ = 0;
  bool has_versions_ = false;
  std::set<std::string, std::less<>> versions_;
  std::pmr::monotonic_buffer_resource texts_;
};

/// Looks among a library's symbols for one C++ symbol, as libstdc++'s other string ABI spells it.
class OtherAbiFinder final : public SymbolSink {
 public:
  explicit OtherAbiFinder(const std::string& symbol);
  void define(std::string_view name, std::string_view version) override;
  [[nodiscard]] bool found() const { return found_; }

 private:
  std::string wanted_;
  std::string prefix_;
  bool is_new_;
  bool found_ = false;
};

/// A C++ symbol as its source spells it; any other as it is.
std::string demangled(const std::string& symbol);

bool uses_new_abi(std::string_view symbol);

}  // namespace willrun
