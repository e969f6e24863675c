#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <memory>
#include "base/version.h"
#include "model/finding.h"
#include "model/host.h"
#include "model/linkage.h"
#include "model/platform.h"
#include "model/run_time_use.h"
#include "model/target.h"

namespace willrun {

enum class ImageKind : uint8_t { Cubin, Ptx, Lto, Amdgpu, Spirv, Zebin, Air, Unknown };

std::string_view image_kind_id(ImageKind kind);

/// One piece of GPU code for one target.
struct Image {
  Vendor vendor = Vendor::Nvidia;
  ImageKind kind = ImageKind::Unknown;
  std::string target;  // "sm_90a", "gfx90a:xnack-", "dg2-g10", "spir64"; empty if it has none
  Version version;     // PTX: its ISA version. zebin: the device's IP version. AIR: its stamp
  bool new_compression = false;  // a zstd fatbin entry or a compressed bundle

  auto operator<=>(const Image&) const = default;
};

enum class Placement : uint8_t {
  Registered,  // in a section that the GPU runtime loads from
  LinkInput,   // left in a linked file by separate compilation
  Data,        // found among ordinary data, so only host code knows when it is loaded
};

/// The images of one source file, of which the driver loads one. Groups that are alike
/// are kept once, with a count.
struct ImageGroup {
  std::string section;
  Placement placement = Placement::Registered;
  bool stub = false;  // it holds no kernel
  std::vector<Image> images;
  uint64_t count = 1;
};

enum class FileKind : uint8_t {
  Linked,     // a shared library or an executable
  Object,     // an object file or a static archive
  DeviceCode  // GPU code with no host code around it
};

/// GPU use that is seen but cannot be judged, such as Vulkan shaders.
struct UnjudgedCode {
  std::string what;
  std::optional<Vendor> vendor;  // empty where it may serve any vendor

  bool operator==(const UnjudgedCode&) const = default;
};

/// Kernels that a ROCm library keeps in files of their own.
struct SideKernels {
  bool is_kpack = false;             // all its code, and not a folder of tuned kernels
  std::string folder;                // where it looks for them
  std::vector<std::string> targets;  // `x` is any digit: "gfx110x"
  std::string set_by;                // the variable that names the folder, if one does
};

struct BinaryFile;

/// A library with GPU code or GPU links that loading a file brings in.
struct Dependency {
  std::shared_ptr<const BinaryFile> file;
  bool own = false;       // it is a part of the same build or package
  bool carried = false;   // it lies in the same folder or environment
  bool optional = false;  // the file works without it
  bool by_rpath = false;  // so it goes with the file to any machine
};

struct BinaryFile {
  std::string path;  // inside its archive or folder; `!` steps into a nested archive
  FileKind kind = FileKind::Linked;
  Platform platform;
  std::string soname;
  std::vector<std::string> needed;
  std::string run_path;  // the RUNPATH, or else the RPATH
  std::vector<ImageGroup> image_groups;
  std::optional<Version> cuda_toolkit;  // the newest that its images name
  bool has_cuda_runtime =
      false;  // linked in statically; looked for only where there are no kernels
  std::vector<UnjudgedCode> unjudged;
  std::vector<std::string> kpack_paths;  // where its code was moved to, relative to its folder
  std::vector<SideKernels> side_kernels;
  std::vector<HostNeed> host_needs;  // with those of the build's libraries that it brings in
  bool is_cpu_unchecked = false;     // it is too large for its code to be followed in an archive
  bool is_program = false;
  bool is_imported = false;  // importing the wheel that holds it surely loads it

  // Only where it was resolved on this disk.
  std::vector<Dependency> dependencies;
  std::vector<LinkProblem> link_problems;
  bool optional = false;  // its Python package works without it
  std::string feature;    // the Python module that it is, or that loads it

  [[nodiscard]] bool has_cpu_needs() const;
};

/// A part of an archive or folder that could not be read.
struct ReadProblem {
  /// What kept a file of a known format from being read, which decides the fix.
  enum class Obstacle : uint8_t { Damage, Limit, Permission };

  std::string path;
  std::string cause;
  bool damaged = true;  // false: it may be intact, but its format is not one that we read
  Obstacle obstacle = Obstacle::Damage;
};

Finding to_finding(const ReadProblem& problem);

/// Everything read from one path.
struct Artifact {
  std::string path;
  std::vector<BinaryFile> files;
  std::vector<ReadProblem> problems;
  std::vector<std::string> kernel_indexes;  // the paths of rocBLAS's and its kin's side files
  bool resolved = false;                    // its libraries were looked for on this disk
  std::optional<RunTimeUse> run_time;
  bool is_cut_short = false;  // its reader was told to stop at one of its members
};

/// Whether the file holds GPU code, or is the one that was named.
bool is_worth_listing(const BinaryFile& file, const Artifact& artifact);

/// How many images of one kind and target a section holds.
struct ImageCount {
  std::string section;
  ImageKind kind = ImageKind::Unknown;
  std::string target;
  uint64_t count = 0;
};

/// Sorted by section, kind and target.
std::vector<ImageCount> count_images(const BinaryFile& file);

}  // namespace willrun
