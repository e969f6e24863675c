#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/version.h"
#include "model/cpu.h"
#include "model/platform.h"

// The part of a machine that is not a GPU, and what a file asks of it. An empty optional or an
// empty text is an unknown value.

namespace willrun {

enum class Libc : uint8_t { Glibc, Musl };

struct CLibrary {
  Libc kind = Libc::Glibc;
  std::optional<Version> version;

  /// From "glibc 2.36", "glibc2.36" or "musl".
  static std::optional<CLibrary> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  bool operator==(const CLibrary&) const = default;
};

/// A build of CPython.
struct PythonAbi {
  Version version;
  bool is_free_threaded = false;

  /// From "3.12", "3.12.4" or "3.13t".
  static std::optional<PythonAbi> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

struct HostInfo {
  Platform platform;
  std::string os_name;
  std::string kernel;
  std::string cpu_name;
  std::string vector_level;  // "avx2", "neon"
  std::optional<uint64_t> cpu_threads;
  std::optional<uint64_t> memory;
  std::optional<uint64_t> memory_available;
  std::optional<bool> container;
  std::optional<bool> wsl;

  std::optional<Version> os_version;  // of macOS
  bool is_os_update_open = false;     // it was given as 26, which may be 26.0 or 26.2
  Version least_os_version;           // the first macOS for its chip
  std::optional<CLibrary> libc;
  std::optional<Version> glibcxx;  // the newest symbol version of the system's libstdc++: 3.4.30
  bool has_executable_stacks = false;  // GLIBC_TUNABLES gives every program one
  std::optional<PythonAbi> python;
  bool is_os_assumed = false;        // so its files, if they are at hand, do not speak for it
  bool is_image = false;             // its system is the image that is being judged
  bool is_python_active = false;     // nobody named it; it is merely the one in use
  CpuFeatures cpu_lacks;             // only what it is known to lack
  bool are_cpu_flags_known = false;  // they were observed, so it has all the others
  std::string cpu_model;             // the one that --cpu names
  /// What was not observed, in words: "Ubuntu 24.04 (glibc 2.39)".
  std::vector<std::string> assumed;
};

/// "Linux x86_64".
std::string describe_platform(const Platform& platform);

/// One thing that loading a file asks of the host.
struct HostNeed {
  enum class Kind : uint8_t {
    Glibc,
    Musl,
    Glibcxx,  // from the system's libstdc++
    ExecutableStack,
    IsaLevel,      // of x86-64, which the file declares
    Instructions,  // which loading it reaches unguarded; one for each feature
    MacOs,
  };

  Kind kind = Kind::Glibc;
  Version version;    // the least, for a kind that has versions
  std::string label;  // as the file spells it: "CXXABI_1.3.15"
  std::string file;   // a library that the file brings in; empty for the file itself
  CpuFeature feature{};
  bool is_blind = false;  // the file has no means to learn whether the CPU has that feature

  [[nodiscard]] bool is_of_cpu() const {
    return kind == Kind::IsaLevel || kind == Kind::Instructions;
  }
  bool operator==(const HostNeed&) const = default;
};

/// Keeps the strictest need of each kind.
void add_need(std::vector<HostNeed>& needs, HostNeed need);
/// The same for all the needs of a library that is brought in.
void add_needs(std::vector<HostNeed>& needs, const std::vector<HostNeed>& more,
               const std::string& file);
void drop_need(std::vector<HostNeed>& needs, HostNeed::Kind kind);

/// What a symbol version of glibc or libstdc++ asks for. Empty for any other.
std::optional<HostNeed> need_of_symbol_version(std::string_view name);

}  // namespace willrun
