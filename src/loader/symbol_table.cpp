#include "loader/symbol_table.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>
#include <utility>

#include <cxxabi.h>

namespace willrun {
namespace {

constexpr std::string_view kAnyVersion = "@";  // no version is called that

uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text) | 1U; }

uint64_t with_version(uint64_t name, std::string_view version) {
  constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;
  return (name ^ (hash_of(version) * kMixer)) | 1U;
}

/// The same text for a function under either ABI.
std::string without_abi(const std::string& symbol) {
  std::string text = demangled(symbol);
  std::erase(text, ' ');
  for (const auto& [from, to] : std::initializer_list<std::pair<std::string_view, const char*>>{
           {"[abi:cxx11]", ""},
           {"__cxx11::", ""},
           {"basic_string<char,std::char_traits<char>,std::allocator<char>>", "string"}}) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at))
      text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace

OtherAbiFinder::OtherAbiFinder(const std::string& symbol)
    : wanted_(without_abi(symbol)), is_new_(uses_new_abi(symbol)) {
  // Up to the first mention of a string, the two are spelt alike.
  size_t length = symbol.size();
  for (const char* mark : {"B5cxx11", "NSt7__cxx11", "NKSt7__cxx11", "Ss", "Sb", "St4list"})
    length = std::min(length, symbol.find(mark));
  prefix_ = symbol.substr(0, length == symbol.size() ? symbol.find('E') : length);
}

void OtherAbiFinder::define(std::string_view name, std::string_view /*version*/) {
  found_ = found_ || (name.starts_with(prefix_) && uses_new_abi(name) != is_new_ &&
                      without_abi(std::string(name)) == wanted_);
}

SymbolTable::Key::Key(const SymbolUse& use, bool heeds_version)
    : unversioned(use.name_hash),
      versioned(with_version(unversioned,
                             heeds_version && !use.version.empty() ? use.version : kAnyVersion)) {}

size_t SymbolTable::slot_of(uint64_t hash) const {
  size_t slot = (hash >> 1U) & (slots_.size() - 1);
  while (slots_[slot] != 0 && slots_[slot] != hash) slot = (slot + 1) & (slots_.size() - 1);
  return slot;
}

void SymbolTable::make_room(size_t count) {
  const size_t least = count + (count / 2);
  if (least < slots_.size()) return;
  const auto old = std::exchange(slots_, std::vector<uint64_t>(std::bit_ceil(least + 1)));
  for (const uint64_t each : old) {
    if (each != 0) slots_[slot_of(each)] = each;
  }
}

void SymbolTable::insert(uint64_t hash) {
  make_room(++filled_);
  slots_[slot_of(hash)] = hash;
}

std::string_view SymbolTable::keep(std::string_view text) {
  if (text.empty()) return {};
  char* copy = static_cast<char*>(texts_.allocate(text.size(), 1));
  return {copy, text.copy(copy, text.size())};
}

void SymbolTable::expect(size_t definition_count, size_t use_count) {
  constexpr size_t kMostBelieved = 1U << 18U;  // a corrupt file may claim any number
  make_room(std::min(definition_count, kMostBelieved) * (versions_.empty() ? 1 : 2));
  uses.reserve(std::min(use_count, kMostBelieved));
}

// A use without a version takes any definition; one with a version takes that or a plain one.
void SymbolTable::define(std::string_view name, std::string_view version) {
  const uint64_t hash = hash_of(name);
  if (version.empty()) {
    insert(hash);
  } else {
    insert(with_version(hash, version));
    insert(with_version(hash, kAnyVersion));
    has_versions_ = true;
  }
}

void SymbolTable::use(std::string_view name, std::string_view version, std::string_view library) {
  uses.push_back({keep(name), keep(version), keep(library), hash_of(name)});
}

void SymbolTable::define_version(std::string_view version) { versions_.emplace(version); }

void SymbolTable::need_version(std::string_view version, std::string_view library) {
  needed_versions.push_back({"", keep(version), keep(library)});
}

// Whether any has a version 1, and then each hash 8.
std::string SymbolTable::saved_definitions() const {
  std::string saved(1, has_versions_ ? '\1' : '\0');
  for (const uint64_t hash : slots_) {
    for (unsigned shift = 0; hash != 0 && shift < 64; shift += 8)
      saved += static_cast<char>((hash >> shift) & 0xFFU);
  }
  return saved;
}

void SymbolTable::load_definitions(Bytes saved) {
  has_versions_ = saved.u8(0) != 0;
  make_room(filled_ += saved.size() / 8);
  for (size_t at = 1; at < saved.size(); at += 8) {
    const uint64_t hash = saved.u64(at);
    slots_[slot_of(hash)] = hash;
  }
}

uint64_t SymbolTable::hash_sample() { return hash_of("each C++ library hashes in its own way"); }

std::string demangled(const std::string& symbol) {
  constexpr size_t kLongest = 1024;  // the demangler recurses, and its output can grow fast
  if (!symbol.starts_with("_Z") || symbol.size() > kLongest) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : symbol;
}

bool uses_new_abi(std::string_view symbol) { return symbol.find("cxx11") != std::string::npos; }

}  // namespace willrun
