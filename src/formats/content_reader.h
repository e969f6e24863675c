#pragma once

#include <functional>
#include <string>

#include "formats/binary_reader.h"
#include "formats/self_extracting.h"
#include "fs/file_tree.h"
#include "io/decoder.h"

namespace willrun {

/// Told the name of each member of the outermost archive. Reading stops where it returns true.
using MemberWatch = std::function<bool(std::string_view name)>;

/// Where some bytes lie in the artifact being read.
struct MemberPlace {
  std::string path;
  std::string member_prefix;  // what the paths of its members start with, if it is an archive
  int depth = 0;              // 0 for the named path itself
  MemberWatch stops_at;       // its members do not inherit it

  [[nodiscard]] MemberPlace member(const std::string& name) const;
};

/// Reads bytes of any type into an Artifact, and steps into archives.
class ContentReader {
 public:
  static constexpr int kDeepestNesting = 8;
  /// Each thread may hold 24 MiB of a stream.
  static constexpr size_t kMostThreads = 4;

  /// The largest compressed binary that is unpacked into memory, for its CPU code to be followed.
  static constexpr uint64_t kLargestUnpacked = 32U << 20U;

  ContentReader(const Catalog& catalog, DataSearch search, CpuFeatures sought = {})
      : catalog_(&catalog), search_(search), sought_(sought) {}

  /// Throws Error where the bytes are damaged. Returns whether they were of any interest.
  bool read(Source& source, const MemberPlace& place, Artifact& into) const;

  enum class Part : uint8_t { Member, File };
  /// Runs `read_part`, and records its failure as a problem of `path`. A limit is its file's.
  static void guarded(const std::string& path, Artifact& into,
                      const std::function<void()>& read_part, Part part = Part::Member);

  /// Reads parts of these sizes on several threads, the largest first, and adds them in their own
  /// order.
  static void read_parts(const std::vector<uint64_t>& sizes, size_t most_threads, Artifact& into,
                         const std::function<void(size_t index, Artifact& part)>& read_part);

 private:
  [[nodiscard]] BinaryFile read_one_binary(Source& source, FileType type,
                                           const MemberPlace& place) const;
  void read_host_file(Source& source, FileType type, const MemberPlace& place,
                      Artifact& into) const;
  void read_carried(Source& file, const CarriedArchive& archive, const MemberPlace& place,
                    Artifact& into) const;
  void read_pyinstaller(Source& archive, const MemberPlace& place, Artifact& into) const;
  void read_squashfs(Source& file, uint64_t offset, const MemberPlace& place, Artifact& into) const;
  void read_zip(Source& zip, const MemberPlace& place, Artifact& into) const;
  void read_tar(Source& tar, const MemberPlace& place, Artifact& into) const;
  void read_ar(Source& archive, const MemberPlace& place, Artifact& into) const;
  bool read_compressed(Codec codec, Source& source, const MemberPlace& place, Artifact& into) const;

  const Catalog* catalog_;
  DataSearch search_;
  CpuFeatures sought_;
};

/// Told the bytes dealt with so far, from any thread.
using Progress = std::function<void(const std::string& path, uint64_t done, uint64_t total)>;

struct ReadOptions {
  DataSearch data_search = DataSearch::WhenNeeded;
  Progress progress;
  MemberWatch stops_at;
  CpuFeatures sought;  // the features whose use is looked for
};

/// Opens a file, and tells `progress` how much of it has been read.
std::unique_ptr<Source> open_with_progress(const FileTree& files, const std::string& path,
                                           const Progress& progress);

/// Reads a file, archive or folder. Throws Error where the path itself cannot be read; trouble
/// with a part of it becomes one of the artifact's problems.
Artifact read_artifact(const FileTree& files, const std::string& path, const Catalog& catalog,
                       const ReadOptions& options = {});

}  // namespace willrun
