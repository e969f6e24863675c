#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <string_view>
#include "model/artifact.h"

namespace willrun {

enum class EnvironmentKind : uint8_t {
  System,
  Venv,
  Uv,  // a virtual environment that uv made
  Conda,
};

/// "system", "venv", "uv" or "conda".
std::string_view environment_kind_id(EnvironmentKind kind);

/// A project whose lock file decides what `uv sync` and `uv run` keep in its environment.
struct UvProject {
  std::string folder;
  std::vector<std::string> dependencies;  // that it names itself
};

/// Where a Python environment keeps things. Paths are absolute, except `path`.
struct PythonInstall {
  std::string path;  // as the user wrote it
  EnvironmentKind kind = EnvironmentKind::System;
  std::string prefix;
  std::string base;  // the install that a virtual environment was made from
  std::string interpreter;
  std::optional<Version> version;
  bool windows = false;
  bool is_managed = false;                // by the system, so that pip will not change it unasked
  std::string conda = "conda";            // or the mamba that made it
  std::vector<std::string> site_folders;  // in the order that Python searches them
  bool is_free_threaded = false;
  bool is_packed = false;      // in an archive, so no command can be given its paths
  bool is_planned = false;     // it is what a lock file would install, and exists nowhere
  std::string around;          // the prefix or project that was named, whose other files count
  bool is_in_project = false;  // `around` is the folder of a project that it serves
  bool is_portable = false;    // Windows's embeddable Python, as ComfyUI ships it
  std::optional<UvProject> uv_project;

  [[nodiscard]] bool is_virtual() const {
    return kind == EnvironmentKind::Venv || kind == EnvironmentKind::Uv;
  }
  /// "3.12", or "3.13t"; empty where the version is not known.
  [[nodiscard]] std::string python_name() const;
};

/// Whether a requirement applies to an environment, from the surest down.
enum class Need : uint8_t {
  Sure,
  Likely,  // it belongs to an extra, most of whose packages are installed
  None,
  Never,  // it is for another platform or Python
};

/// A line of Requires-Dist.
struct PackageRequirement {
  std::string name;
  std::string versions;  // ">=9.1,<10"
  bool is_extra = false;
  std::vector<std::string> extras;  // that it asks for
  std::string marker;
  Need need = Need::Never;

  [[nodiscard]] std::optional<Version> least_version() const;
};

/// Two packages that install the same file.
struct Overlap {
  std::string wanted;  // the package itself, or one that supplies its libraries
  std::string other;
  std::string file;
  std::optional<bool> overwritten;  // the file on disk is not that of `wanted`
};

/// What a package's own loader asks for among the libraries that it ships.
struct LoaderChoice {
  std::string wanted;
  bool exists = false;
  std::string variable;  // that the user can set to name one
  bool is_set = false;
  std::string nearest;      // a value for the variable that suits torch
  bool is_refused = false;  // the package raises an error because the variable is set
};

/// A library that is older than the package was built against.
struct OldLibrary {
  std::string path;
  Version version;
  PackageRequirement wanted;
};

enum class PinRisk : uint8_t { Slight, Unknown, Fails };

/// A requirement that the installed version does not meet.
struct BrokenPin {
  PackageRequirement wanted;
  std::string installed;  // empty where there is none
  PinRisk risk = PinRisk::Unknown;
};

/// A binary that was compiled against NumPy 1, where NumPy 2 is installed.
struct Numpy1Part {
  std::string path;
  bool decides = false;
};

struct RecordedFile {
  std::string path;  // absolute
  std::string hash;
  std::optional<uint64_t> size;
  bool lost = false;    // it is not on the disk
  bool denied = false;  // this user may not read it
};

/// How much the environment depends on a package, from the most down.
enum class Standing : uint8_t {
  Requested,
  Needed,  // a requested package loads it
  Side,    // it is required, but only for some feature
  Out,     // it is not judged
};

enum class InstalledBy : uint8_t {
  Unrecorded,
  Pip,
  Uv,
  Conda,
  Other,  // such as the system's package manager
};

/// Other packages run inside it and share its GPU libraries, so the model knows it by name.
inline constexpr std::string_view kTorchPackage = "torch";

/// The name of the package that stands for a prefix's or a project's files outside any package.
inline constexpr std::string_view kOtherFiles = "other-files";

struct Package {
  std::string name;  // in lower case, with hyphens
  std::string version;
  std::string site;  // the folder that it is installed in
  InstalledBy installer = InstalledBy::Unrecorded;
  std::string conda_name;       // "pytorch" for torch
  bool is_from_index = true;    // and not from a folder, file or URL
  bool is_native = false;       // it has no Python metadata
  bool is_cpu_variant = false;  // by its version's label or its conda build
  std::vector<std::string> wheel_tags;
  std::vector<PackageRequirement> requirements;

  std::vector<RecordedFile> libraries;
  std::vector<std::string> unlisted_binaries;  // which no other package is led to: programs
  std::vector<std::string> compilers;          // its copies of ptxas and nvcc
  std::vector<std::string> nameless_modules;   // files called "pyd"
  std::string source_root;
  std::vector<std::string> sources;  // of Python, from that root
  uint64_t cuda_sources = 0;
  std::string unreadable;  // the first of its files that is
  bool is_denied = true;   // that file is, for want of a permission and not for damage
  bool has_lost_record = false;

  Standing standing = Standing::Out;
  bool is_named = false;  // by the user, for this check
  /// Empty for a package that has nothing to do with GPUs, or only supplies libraries to others.
  std::optional<Artifact> build;
  bool is_for_gpus = false;   // else its build is of an extension of torch, or of damaged files
  bool is_cpu_build = false;  // of a package that people expect to use the GPU
  std::vector<Overlap> overlaps;
  std::optional<LoaderChoice> choice;
  std::vector<OldLibrary> old_libraries;
  std::vector<std::string> system_libraries;  // the GPU libraries that it gets from outside
  std::set<std::string> loaded_packages;      // whose libraries its deciding parts link
  std::optional<Platform> other_platform;  // what its binaries are for, where none is for this one
  std::string other_python;                // the same of its modules: "3.12"
  std::vector<std::string> lost_parts;     // that it cannot work without
  std::vector<Numpy1Part> numpy_1_parts;
  std::vector<BrokenPin> broken_pins;
  bool links_torch = false;
  bool is_loading_unknown = false;  // no module reaches or names its GPU code

  [[nodiscard]] bool is_from_pip_or_uv() const {
    return installer == InstalledBy::Pip || installer == InstalledBy::Uv;
  }
  [[nodiscard]] bool is_torch() const { return name == kTorchPackage; }
  /// Whether torch is loaded before it.
  [[nodiscard]] bool runs_in_torch() const;
  /// Whether one of its own requirements that surely apply is for that package.
  [[nodiscard]] bool needs(std::string_view other) const;
  [[nodiscard]] const PackageRequirement* cudnn_requirement() const;
};

/// What torch/version.py says.
struct TorchBuild {
  std::optional<Vendor> vendor;  // empty for the CPU build
  std::string toolkit;           // "12.8", "6.4.43482-0f2d60242", "20250101"
  std::string folder;
};

/// A oneAPI that Triton would build against, whose SYCL runtime is not the one that torch loads.
struct OtherSycl {
  std::string torchs;       // "libsycl.so.9"
  std::string path;         // of the other
  bool is_by_path = false;  // its compiler is on PATH; otherwise ONEAPI_ROOT names it
};

struct PythonEnvironment {
  PythonInstall install;
  Platform platform;
  std::vector<Package> packages;  // by name
  std::optional<TorchBuild> torch;
  std::optional<OtherSycl> other_sycl;

  [[nodiscard]] const Package* find(std::string_view name) const;
  [[nodiscard]] Package* find(std::string_view name);
  /// The first package that surely requires it, if any does.
  [[nodiscard]] const Package* user_of(const Package& package) const;
  /// Whether a chain of requirements that apply leads from `package` to `name`.
  [[nodiscard]] bool is_required_by(const Package& package, std::string_view name) const;
  /// What `package` requires, directly or through installed packages, the nearest first.
  [[nodiscard]] std::vector<PackageRequirement> all_requirements(const Package& package) const;
  /// What its name says, or torch's for a package that runs inside torch; 0 if neither tells.
  [[nodiscard]] int cuda_major_of(const Package& package) const;
};

}  // namespace willrun
