#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/version.h"
#include "model/machine.h"

// One struct for each table. The tables under data/ explain their columns.

namespace willrun {

struct NvidiaTarget {
  CudaArch arch;
  std::string generation;
  bool tegra = false;
  std::optional<Version> first_cuda;
  std::optional<Version> last_cuda;
  std::optional<Version> last_driver;
};

struct AmdTarget {
  std::string arch;
  std::string generation;
  uint64_t elf_id = 0;
  std::string generic;
  bool xnack = false;
  bool sramecc = false;
  std::optional<bool> integrated;
  std::optional<Version> first_rocm;
  std::optional<Version> supported_rocm;
};

struct RocmRelease {
  Version hip;
  Version rocm;
};

struct IntelTarget {
  std::string arch;
  std::string platform;
  std::string generation;
  Version ip;
  std::vector<Version> runs;
  uint64_t product_family = 0;
  uint64_t core_family = 0;
  std::optional<bool> integrated;
};

struct AppleChip {
  std::string name;
  std::string generation;
  Version first_macos;
};

struct MetalRelease {
  Version macos;
  Version air;
  Version language;
};

/// A CUDA level and the first drivers that have it.
struct CudaRelease {
  Version cuda;
  Version ptx;
  std::string linux_driver;
  std::string windows_driver;
};

struct CompatPackage {
  Version cuda;
  std::vector<uint64_t> drivers;
};

struct LoaderFeature {
  std::string name;
  Version first;
  Version sure;
};

struct Product {
  std::string name;
  Vendor vendor = Vendor::Nvidia;
  std::string arch;
  bool integrated = false;
  bool data_center = false;
  std::vector<std::string> aliases;
  std::vector<uint64_t> pci_ids;
  uint64_t memory = 0;  // in bytes; 0 where the name does not settle it
  uint64_t laptop_memory = 0;
  std::string cpu;  // the only kind that it comes with
};

/// The most GPUs that a name may give one machine.
inline constexpr uint64_t kMostNamedGpus = 256;

struct InstanceType {
  std::vector<std::string> names;
  std::string gpu;
  uint64_t count = 1;
  uint64_t memory = 0;  // of each GPU, in bytes; 0 for the product's own
  std::string cpu;
};

struct Chip {
  Vendor vendor = Vendor::Nvidia;
  std::string arch;
  std::string name;
  std::vector<std::string> aliases;
  std::vector<uint64_t> pci_ids;
};

struct TegraChip {
  std::string key;
  std::string arch;
  std::string name;
};

struct FeatureSet {
  std::vector<std::string> patterns;
  Features features;
  bool experimental_attention = false;
  std::vector<std::string> no_on_windows;
  std::vector<std::string> unknown_on_windows;
};

enum class LibraryRole : uint8_t { Runtime, Vendor, Framework, Optional, Api };

struct GpuLibrary {
  std::string pattern;
  std::optional<Vendor> vendor;
  LibraryRole role = LibraryRole::Vendor;
  bool by_device = false;
  std::optional<int> major_in_name;  // what to add to the number in its name
};

struct AmdOverride {
  std::string arch;
  std::string passes_for;
  bool safe = false;  // or only likely to be
};

struct NvidiaWheel {
  std::string library;
  int cuda = 0;
  std::string soname;
  std::string dll;
  std::string wheel;

  [[nodiscard]] bool holds(std::string_view name) const {
    const auto is_it = [&](const std::string& own) {
      return own.size() == name.size() && lower(own) == lower(name);
    };
    return is_it(soname) || is_it(dll);
  }
};

struct OpenedByName {
  std::string library;
  std::vector<std::string> required;
  std::vector<std::string> optional;
  std::vector<std::string> later;  // optional, and only in later releases
};

/// The values that a tool accepts in a variable.
struct ToolValues {
  std::string variable;
  std::string tool;
  std::vector<std::string> values;
};

enum class WheelLoading : uint8_t { Unknown, First, Asked };

struct KnownPackage {
  std::string pattern;
  bool supplier = false;
  std::string module;
  std::vector<std::string> required;
  std::vector<std::string> optional;
  WheelLoading wheels = WheelLoading::Unknown;
  std::vector<std::string> opens;
  std::vector<std::pair<int, std::string>> variants;  // by CUDA major, ascending
  std::string wheels_extra;
  std::string preload_call;
};

/// A package that people expect to use the GPU, and what to do about a build of it that cannot.
struct CpuBuild {
  std::string pattern;
  std::string os;                    // empty for any
  std::vector<std::string> plugins;  // the packages that give it a GPU
  std::string advice;
  std::string for_nvidia;                // a requirement
  std::vector<std::string> cmake_flags;  // that build it for each vendor, in their order
};

struct TorchRelease {
  std::string version;
  std::string variant;  // "cu126", "rocm6.4", "xpu"
  std::vector<std::string> platforms;
  std::vector<std::string> targets;
  Version first_python;
  Version last_python;
  std::string torchvision;
  std::string torchaudio;
};

struct JetsonBuild {
  std::string arch;
  std::string jetpack;
  Version cuda;
  std::string index;
  TorchRelease release;
};

struct SystemLibrary {
  std::string soname;
  std::string apt;
};

struct BuildSetting {
  std::string pattern;
  std::string variable;  // empty for a project that takes CMake's own setting
  std::string value;
  std::optional<Feature> needs;
};

struct KnownFault {
  struct Versions {
    std::vector<std::string> names;  // patterns, of which one has to be installed
    std::string specifiers;
  };
  struct Firmware {
    std::string part;
    uint64_t version = 0;
  };

  std::string id;
  std::vector<Versions> packages;
  std::vector<std::string> gpus;
  uint64_t least_gpus = 0;
  std::string os;
  std::string driver;
  std::optional<Firmware> firmware;
  std::string lacks;
  Severity severity = Severity::Note;
  Effect effect = Effect::None;
  std::vector<std::string> errors;  // the ids of those that it causes
  std::string fault;
  std::string install;
  Fix fix;
};

struct Distribution {
  std::string name;
  std::vector<std::string> words;
  std::optional<Version> release;  // empty for any
  CLibrary libc;
  std::optional<Version> glibcxx;
};

struct CpuModel {
  std::string name;
  std::vector<std::string> aliases;
  std::string architecture;
  CpuFeatures lacks;
};

struct KnownError {
  std::string id;
  std::vector<std::string> patterns;
  bool is_fallback = false;           // the program goes on after it
  bool is_consequence = false;        // it only reports that something else has failed
  std::optional<Vendor> vendor;       // empty where any vendor's software may give it
  std::vector<std::string> packages;  // patterns of the names of those that alone give it
  std::vector<Code> confirmed_by;
  bool can_be_confirmed = false;
  std::string meaning;
  Fix advice;
};

/// A narrower reading of an error, for where its subject or the rest of the log settles the cause.
struct ErrorCase {
  /// What the catalog is asked about the subject, to word the advice.
  enum class Lookup : uint8_t { None, Library, CudaTarget, AmdTarget };

  std::string id;
  std::vector<std::string> errors;
  std::vector<std::string> subjects;              // patterns; empty for any
  std::vector<std::vector<std::string>> context;  // the log must hold one pattern of each list
  std::string meaning;                            // empty to keep the error's
  Fix advice;
  Lookup lookup = Lookup::None;
};

}  // namespace willrun
