// A wheel passes by once, as it is downloaded. Of a binary and of a Python source, only the answers
// to the readers' questions are kept, which is well under a hundredth of what it would install.

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/encoding.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "cache/stand_ins.h"
#include "pyenv/package_files.h"
#include "pyenv/retention.h"
#include "wheels/wheel_entry.h"
#include "wheels/wheel_facts.h"

namespace willrun {
namespace {

// The shelves of the blocks.
constexpr size_t kRecordShelf = 0;
constexpr size_t kBinaryShelf = 1;
constexpr size_t kSourceShelf = 2;
constexpr size_t kTextShelf = 3;

/// Without the description and the licence, which are most of it.
std::string metadata_fields(std::string_view metadata) {
  constexpr std::array kFields = {"Metadata-Version:", "Name:", "Version:", "Requires-",
                                  "Provides-"};
  const std::string text = decode_text(metadata);
  const std::string line_end(1, line_end_of(text));
  std::string kept;
  for (const std::string_view line : split(text, line_end, EmptyParts::Keep)) {
    if (line.empty() || line == "\r") break;
    if (std::ranges::any_of(kFields, [&](const char* field) { return line.starts_with(field); }))
      kept.append(line) += '\n';
  }
  return kept;
}

std::vector<std::string> library_names(std::span<const ZipEntry> directory) {
  std::vector<std::string> names;
  for (const ZipEntry& member : directory) {
    if (is_named_as_library(member.name)) names.push_back(member.name);
  }
  return names;
}

class WheelReader {
 public:
  WheelReader(std::span<const ZipEntry> directory, WheelPart part, const Catalog& catalog)
      : outline_{.part = part, .info_folder = find_info_folder(directory)},
        digester_(library_names(directory)),
        // The facts must serve for any machine, whatever its CPU lacks.
        retention_(environment_retention(catalog, CpuFeatures::of_architecture("x86_64") |
                                                      CpuFeatures::of_architecture("aarch64"))) {}

  void add(Source& zip, const ZipEntry& entry) {
    using Scheme = InstallPlace::Scheme;
    const InstallPlace place = place_of_member(entry);
    KeptMember member{.size = entry.size,
                      .kind = kind_of_member(entry),
                      .is_executable = entry.is_executable() || place.scheme == Scheme::Scripts};
    if (member.kind == MemberKind::Binary) member.crc32 = entry.crc32;
    if (is_read_for(member.kind, outline_.part)) {
      with_error_context(printable(entry.name), [&] {
        zip.budget()->expect(entry.size);
        use_zip_entry(zip, entry, [&](Source& content) {
          member.item = keep(member, place.path, content);
          return true;
        });
      });
    }
    if (place.scheme == Scheme::Scripts) others_["scripts/" + place.path] = member;
    if (place.scheme == Scheme::Data) others_["data/" + place.path] = member;
    if (place.scheme != Scheme::Site) return;
    const std::string in_info = relative_path(place.path, outline_.info_folder);
    if (in_info == place.path) {
      site_[place.path] = member;
    } else if (member.kind == MemberKind::Record) {
      (in_info == "WHEEL" ? outline_.wheel : outline_.metadata) = member.item;
    }
  }

  std::shared_ptr<const WheelFacts> finish() && {
    if (outline_.metadata.size == 0)
      throw Error(formatted("{}/METADATA is missing or empty", printable(outline_.info_folder)));
    std::string record;
    std::set<std::string_view> tops;
    for (const auto& [name, member] : site_) {
      tops.insert(std::string_view(name).substr(0, name.find('/')));
      const std::string line = record_line(name, member);
      if (may_be_of_interest(line)) record += line;
    }
    outline_.tops.assign(tops.begin(), tops.end());
    outline_.record = blocks_.add(kRecordShelf, record);
    outline_.other_files = blocks_.add(kRecordShelf, coded(others_));
    outline_.site_files = blocks_.add_alone(coded(site_));
    return std::make_shared<const WheelFacts>(outline_, std::move(blocks_));
  }

 private:
  using Files = std::map<std::string, KeptMember>;

  static std::string coded(const Files& files) {
    std::vector<KeptMember> members;
    members.reserve(files.size());
    for (const auto& [name, member] : files) members.emplace_back(member).name = name;
    return MemberList::encode(members);
  }

  BlockItem keep(const KeptMember& member, const std::string& path, Source& content) {
    if (member.kind == MemberKind::Binary)
      return keep_binary({path, member.size, member.is_executable}, content);
    const std::string_view bytes =
        content.peek(0, std::min<uint64_t>(member.size, SourceDigester::kMostBytes)).text();
    if (member.kind == MemberKind::Text) return blocks_.add(kTextShelf, bytes);
    if (member.kind == MemberKind::Record) {
      return blocks_.add(kRecordShelf,
                         path.ends_with("/METADATA") ? metadata_fields(bytes) : std::string(bytes));
    }
    const BlockItem kept = is_read_as_text(path) ? blocks_.add(kTextShelf, bytes) : BlockItem{};
    std::string text = decode_text(bytes);
    return blocks_.add(kSourceShelf, encode_source(digester_.digest(text), kept));
  }

  BlockItem keep_binary(const ArchivedFile& file, Source& content) {
    constexpr uint64_t kMostInMemory = 8U << 20U;
    const auto alone = std::make_shared<Spool>(std::min(file.size, kMostInMemory));
    const auto whole =
        open_spooled(alone, file.size, {alone->add(content, {0, file.size})}, content.budget());
    const auto summary = retention_.summarise(file, *whole, *whole);
    const BlockItem item = blocks_.add(kBinaryShelf, encode_binary(*whole, *summary, blocks_));
    // Those readers take a limit for damage to one file, which must not be saved as a fact.
    content.budget()->spend(0);
    return item;
  }

  WheelOutline outline_;
  SourceDigester digester_;
  Retention retention_;
  BlockWriter blocks_;
  Files site_;
  Files others_;
};

}  // namespace

std::shared_ptr<const WheelFacts> read_wheel(Source& zip, std::span<const ZipEntry> directory,
                                             WheelPart part, const Catalog& catalog) {
  WheelReader reader(directory, part, catalog);
  for (const ZipEntry& entry : directory) {
    if (!entry.name.ends_with('/')) reader.add(zip, entry);
  }
  return std::move(reader).finish();
}

}  // namespace willrun
