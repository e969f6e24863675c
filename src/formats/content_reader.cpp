// Content decides what a file is, so one function takes any bytes: it reads a binary, or steps into
// an archive or a compressed stream and calls itself. Damage in one member becomes a problem of
// that member and the rest is still read. A limit belongs to the whole file, and ends its reading.
//
// A folder's files and the members of a zip or a squashfs can be read in any order, so threads
// share them. A tar is read from front to back.

#include "formats/content_reader.h"

#include <algorithm>
#include <numeric>
#include <set>

#include <atomic>
#include "base/collections.h"
#include "base/format.h"
#include "base/parallel.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/code/cpu_needs.h"
#include "formats/side_kernels.h"
#include "fs/archive/ar.h"
#include "fs/archive/tar.h"
#include "fs/archive/zip.h"
#include "fs/file_tree.h"
#include "fs/squashfs.h"
#include "io/stream_source.h"

namespace willrun {
namespace {

/// A member that is named as a library but is none must not pass as "no GPU code".
void report_false_library(Source& source, const MemberPlace& place, Artifact& into) {
  constexpr size_t kFrontSize = 1024;
  const std::string_view front = source.peek(0, kFrontSize).text();
  const auto mentions = [&](std::string_view word) {
    return front.find(word) != std::string_view::npos;
  };
  const bool is_text = std::ranges::none_of(front, [](char c) { return c >= '\0' && c < '\t'; });
  const bool is_linker_script = mentions("INPUT") || mentions("GROUP");
  const bool is_stored_link = !mentions("\n") && is_named_as_library(front);
  if (is_text && (is_linker_script || is_stored_link)) return;
  into.problems.push_back(
      {place.path, front.empty() ? "it is empty" : "it is named as a library but is not one",
       !is_text || front.empty() || mentions("git-lfs")});
}

std::string read_whole(Source& source) {
  const uint64_t size = source.size();
  std::string whole;
  whole.reserve(size);
  while (whole.size() < size) {
    const std::string_view bytes = source.chunk({whole.size(), size - whole.size()});
    if (bytes.empty()) throw FormatError("truncated: the file ends early", whole.size());
    whole += bytes;
  }
  return whole;
}

void report_unread_format(std::string_view description, const MemberPlace& place, Artifact& into) {
  into.problems.push_back(
      {place.path, formatted("it is {}, which willrun does not read", description), false});
}

struct TreeMember {
  std::string name;
  Node node;
};

/// As a tar of the tree would list them: a link is not followed, and a folder ends in a slash.
/// Returns false as soon as `stops_at` is true.
bool list_members(const NodeTree& tree, const std::string& folder, const MemberWatch& stops_at,
                  std::vector<TreeMember>& files) {
  for (const FolderEntry& entry : tree.entries_at("/" + folder)) {
    const std::string name = folder.empty() ? entry.name : folder + "/" + entry.name;
    Node node = tree.node_at("/" + name).value_or(Node{});
    if (stops_at && stops_at(node.is_folder() ? name + "/" : name)) return false;
    if (node.is_folder() && !list_members(tree, name, stops_at, files)) return false;
    if (node.content) files.push_back({name, std::move(node)});
  }
  return true;
}

class ProgressCounter {
 public:
  ProgressCounter(Progress report, std::string path, uint64_t total)
      : report_(std::move(report)), path_(std::move(path)), total_(total) {}

  void add(uint64_t bytes) {
    if (report_) report_(path_, std::min(done_ += bytes, total_), total_);
  }

 private:
  Progress report_;
  std::string path_;
  uint64_t total_;
  std::atomic<uint64_t> done_ = 0;
};

void read_folder(const FileTree& files, const ContentReader& reader, const Progress& report,
                 Artifact& artifact) {
  FolderListing listing = list_files(files, artifact.path);
  artifact.problems = std::move(listing.problems);
  std::vector<uint64_t> sizes;
  uint64_t total = 0;
  for (const FolderFile& file : listing.files) total += sizes.emplace_back(file.size);
  ProgressCounter progress(report, artifact.path, total);

  ContentReader::read_parts(
      sizes, ContentReader::kMostThreads, artifact, [&](size_t index, Artifact& part) {
        const FolderFile& file = listing.files[index];
        uint64_t uncounted = file.size;  // most files are not read to their end
        const auto count = [&](uint64_t bytes) {
          bytes = std::min(bytes, uncounted);
          uncounted -= bytes;
          progress.add(bytes);
        };
        ContentReader::guarded(
            file.path, part,
            [&] {
              reader.read(*files.open(artifact.path + "/" + file.path, count),
                          MemberPlace{}.member(file.path), part);
            },
            ContentReader::Part::File);
        count(uncounted);
      });
  for (ReadProblem& problem : artifact.problems) {
    if (files.is_denied(artifact.path + "/" + problem.path))
      problem.obstacle = ReadProblem::Obstacle::Permission;
  }
}

void read_file(const FileTree& files, const ContentReader& reader, const ReadOptions& options,
               Artifact& artifact) {
  const auto source = open_with_progress(files, artifact.path, options.progress);
  if (source->size() == 0) throw Error("the file is empty");
  if (reader.read(*source, {.path = artifact.path, .stops_at = options.stops_at}, artifact)) return;
  throw Error(artifact.problems.empty()
                  ? "not a library, executable, object, archive or GPU code file"
                  : artifact.problems.front().cause);
}

}  // namespace

MemberPlace MemberPlace::member(const std::string& name) const {
  // A .conda file is a zip around two tars, which are not part of the paths that it installs.
  const bool conda_layer =
      matches_pattern(name, "pkg-*.tar.zst") || matches_pattern(name, "info-*.tar.zst");
  const std::string inner = member_prefix + name;
  return {inner, conda_layer ? member_prefix : inner + "!", depth + 1};
}

BinaryFile ContentReader::read_one_binary(Source& source, FileType type,
                                          const MemberPlace& place) const {
  BinaryReader reader(*catalog_, search_);
  const bool seeks = !sought_.is_empty() && (type == FileType::Elf || type == FileType::Coff) &&
                     (place.depth == 0 || !is_named_for_a_cpu(place.path, *catalog_));
  if (seeks) reader.seek_cpu_needs(sought_, place.path);
  if (seeks && source.size() > source.lookback() && source.size() <= kLargestUnpacked) {
    MemorySource unpacked(read_whole(source), source.budget());
    reader.add(unpacked, type);
  } else {
    reader.add(source, type);
  }
  return std::move(reader).finish(place.path);
}

bool ContentReader::read(Source& source, const MemberPlace& place, Artifact& into) const {
  if (place.depth > kDeepestNesting) {
    throw UnsupportedError(
        formatted("archives are nested more than {} deep, which is the limit", kDeepestNesting));
  }
  source.budget()->count_path(place.path);
  if (is_kernel_index(place.path)) into.kernel_indexes.push_back(place.path);
  const Identity identity = identify(source);
  if (BinaryReader::reads(identity.type)) {
    read_host_file(source, identity.type, place, into);
    return true;
  }
  if (const auto codec = codec_of(identity.type))
    return read_compressed(*codec, source, place, into);
  switch (identity.type) {
    case FileType::Zip: read_zip(source, place, into); return true;
    case FileType::Tar: read_tar(source, place, into); return true;
    case FileType::Ar: read_ar(source, place, into); return true;
    case FileType::Squashfs: read_squashfs(source, 0, place, into); return true;
    case FileType::Unreadable:
      report_unread_format(identity.description, place, into);
      return false;
    default:
      if (const auto archive = find_archive_behind_script(source)) {
        read_carried(source, *archive, place, into);
        return true;
      }
      if (is_named_as_library(place.path)) report_false_library(source, place, into);
      return false;
  }
}

void ContentReader::guarded(const std::string& path, Artifact& into,
                            const std::function<void()>& read_part, Part part) {
  const size_t files_before = into.files.size();
  try {
    read_part();
  } catch (const Error& error) {
    const bool is_limit = dynamic_cast<const LimitError*>(&error) != nullptr;
    if (part == Part::Member && is_limit) throw;
    const bool may_be_intact = is_limit || dynamic_cast<const UnsupportedError*>(&error) != nullptr;
    // What was read before a checksum failed cannot be trusted.
    into.files.resize(files_before);
    into.problems.push_back(
        {path, error.what(), true,
         may_be_intact ? ReadProblem::Obstacle::Limit : ReadProblem::Obstacle::Damage});
  }
}

void ContentReader::read_parts(const std::vector<uint64_t>& sizes, size_t most_threads,
                               Artifact& into,
                               const std::function<void(size_t, Artifact&)>& read_part) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), size_t{0});
  if (most_threads > 1) {
    std::ranges::stable_sort(order, std::greater{}, [&](size_t index) { return sizes[index]; });
  }
  std::vector<Artifact> parts(sizes.size());
  run_in_parallel(order.size(), most_threads,
                  [&](size_t turn) { read_part(order[turn], parts[order[turn]]); });
  for (Artifact& part : parts) {
    append(into.files, std::move(part.files));
    append(into.problems, std::move(part.problems));
    append(into.kernel_indexes, std::move(part.kernel_indexes));
  }
}

void ContentReader::read_host_file(Source& source, FileType type, const MemberPlace& place,
                                   Artifact& into) const {
  std::optional<CarriedArchiveSearch> search;
  if ((type == FileType::Elf || type == FileType::Coff || type == FileType::MachO) &&
      !is_named_as_library(place.path)) {
    search.emplace(source, type);
  }
  BinaryFile file = read_one_binary(source, type, place);
  const bool may_run = search && file.kind == FileKind::Linked && file.soname.empty();
  const std::optional<CarriedArchive> archive = may_run ? search->finish(source) : std::nullopt;
  into.files.push_back(std::move(file));
  if (archive) read_carried(source, *archive, place, into);
}

void ContentReader::read_carried(Source& file, const CarriedArchive& archive,
                                 const MemberPlace& place, Artifact& into) const {
  MemberPlace inner = place;
  inner.stops_at = nullptr;  // whoever watches could not open it as an archive
  SliceSource content(file, archive.extent);
  switch (archive.kind) {
    case CarriedArchive::Kind::Squashfs:
      read_squashfs(file, archive.extent.offset, inner, into);
      break;
    case CarriedArchive::Kind::Zip: read_zip(content, inner, into); break;
    case CarriedArchive::Kind::PyInstaller: read_pyinstaller(content, inner, into); break;
    case CarriedArchive::Kind::Unread:
      report_unread_format(archive.description, place, into);
      break;
  }
}

void ContentReader::read_pyinstaller(Source& archive, const MemberPlace& place,
                                     Artifact& into) const {
  const std::vector<PyInstallerBinary> binaries = read_pyinstaller_table(archive);
  for (const PyInstallerBinary& binary : binaries) {
    const MemberPlace member = place.member(binary.name);
    guarded(member.path, into, [&] {
      if (binary.is_compressed) {
        StreamSource content(Codec::Zlib, archive, binary.stored, {.size = binary.size});
        if (read(content, member, into)) content.verify();
      } else {
        SliceSource content(archive, binary.stored);
        read(content, member, into);
      }
    });
  }
  // Its modules may use a GPU with no library of their own, as Numba's do.
  into.problems.push_back(
      {place.path,
       binaries.empty() && place.depth == 0
           ? "it is a PyInstaller program whose libraries lie beside it, so check its folder"
           : "it is a PyInstaller program, of which willrun reads the libraries but not the Python "
             "code",
       false});
}

void ContentReader::read_squashfs(Source& file, uint64_t offset, const MemberPlace& place,
                                  Artifact& into) const {
  constexpr uint64_t kLargestBlock = 1U << 20U;
  std::unique_ptr<Source> seekable = file.clone();
  if (!seekable && file.size() <= kLargestUnpacked)
    seekable = std::make_unique<MemorySource>(read_whole(file), file.budget());
  if (!seekable) {
    throw UnsupportedError(
        formatted("inside another archive, a squashfs is read only up to the limit of {} MiB; "
                  "unpack that first",
                  kLargestUnpacked >> 20U));
  }
  std::vector<TreeMember> members;
  if (!list_members(*squashfs_tree(*seekable, offset), "", place.stops_at, members)) {
    into.is_cut_short = true;
    return;
  }
  std::set<std::pair<uint64_t, uint64_t>> seen;  // hard links count once
  std::erase_if(members, [&](const TreeMember& each) {
    return !seen.insert(each.node.status.identity).second;
  });
  // Small files keep their order, since neighbours share a block.
  std::vector<uint64_t> sizes(members.size());
  std::ranges::transform(members, sizes.begin(), [](const TreeMember& each) {
    return each.node.status.size / kLargestBlock;
  });
  read_parts(sizes, place.depth == 0 ? kMostThreads : 1, into, [&](size_t index, Artifact& part) {
    const MemberPlace member = place.member(members[index].name);
    guarded(member.path, part, [&] { read(*members[index].node.content->open({}), member, part); });
  });
}

void ContentReader::read_zip(Source& zip, const MemberPlace& place, Artifact& into) const {
  const std::vector<ZipEntry> entries = read_zip_directory(zip);
  if (place.stops_at && std::ranges::any_of(entries, place.stops_at, &ZipEntry::name)) {
    into.is_cut_short = true;
    return;
  }
  std::vector<uint64_t> sizes(entries.size());
  std::ranges::transform(entries, sizes.begin(), &ZipEntry::size);
  const bool parallel = place.depth == 0 && zip.clone() != nullptr;

  read_parts(sizes, parallel ? kMostThreads : 1, into, [&](size_t index, Artifact& part) {
    const ZipEntry& entry = entries[index];
    const MemberPlace member = place.member(entry.name);
    if (std::string obstacle = zip_obstacle(entry); !obstacle.empty()) {
      part.problems.push_back({member.path, std::move(obstacle), is_named_as_library(entry.name),
                               ReadProblem::Obstacle::Limit});
      return;
    }
    const std::unique_ptr<Source> own = parallel ? zip.clone() : nullptr;
    guarded(member.path, part, [&] {
      use_zip_entry(own ? *own : zip, entry,
                    [&](Source& content) { return read(content, member, part); });
    });
  });
}

void ContentReader::read_tar(Source& tar, const MemberPlace& place, Artifact& into) const {
  for_each_tar_entry(tar, [&](const TarEntry& entry) {
    if (place.stops_at && place.stops_at(entry.name)) {
      into.is_cut_short = true;
      return false;
    }
    if (entry.type != TarEntry::Type::File) return true;
    const MemberPlace member = place.member(entry.name);
    SliceSource content(tar, entry.content);
    guarded(member.path, into, [&] { read(content, member, into); });
    return true;
  });
}

// The objects of a static library are linked into one program, so they count as one file.
void ContentReader::read_ar(Source& archive, const MemberPlace& place, Artifact& into) const {
  BinaryReader objects(*catalog_, search_);
  bool has_objects = false;
  bool is_deb = false;
  const uint64_t end = for_each_ar_member(archive, 0, [&](const std::string& name, Extent extent) {
    MemberPlace member = place.member(name);
    // A .deb is such an archive around two tars, which are not part of the paths that it installs.
    is_deb = is_deb || name == "debian-binary";
    if (is_deb && name.starts_with("data.tar")) member.member_prefix = place.member_prefix;
    SliceSource content(archive, extent);
    guarded(member.path, into, [&] {
      const FileType type = identify(content).type;
      if (BinaryReader::reads(type)) {
        objects.add(content, type);
        has_objects = true;
      } else if (type != FileType::Other || !is_named_as_library(name)) {
        // An import library's members are named after the DLL that they stand for.
        read(content, member, into);
      }
    });
  });
  if (end < archive.size()) throw FormatError("truncated or corrupt archive member header", end);
  if (has_objects) into.files.push_back(std::move(objects).finish(place.path));
}

bool ContentReader::read_compressed(Codec codec, Source& source, const MemberPlace& place,
                                    Artifact& into) const {
  // To the end of the source, whose size may itself take a whole pass to learn.
  StreamSource content(codec, source, {0, Source::kUnlimited}, {});
  MemberPlace inner = place;
  ++inner.depth;
  const bool of_interest = read(content, inner, into);
  if (of_interest && !into.is_cut_short) content.verify();
  return of_interest;
}

std::unique_ptr<Source> open_with_progress(const FileTree& files, const std::string& path,
                                           const Progress& progress) {
  const auto counter = std::make_shared<ProgressCounter>(progress, path, files.status(path).size);
  return files.open(path, [counter](uint64_t bytes) { counter->add(bytes); });
}

Artifact read_artifact(const FileTree& files, const std::string& path, const Catalog& catalog,
                       const ReadOptions& options) {
  Artifact artifact{.path = path};
  const ContentReader reader(catalog, options.data_search, options.sought);
  if (files.status(path).type == EntryType::Folder) {
    read_folder(files, reader, options.progress, artifact);
  } else {
    read_file(files, reader, options, artifact);
  }
  return artifact;
}

}  // namespace willrun
