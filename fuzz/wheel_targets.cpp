#include "wheel_targets.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "app/lock_check.h"
#include "base/paths.h"
#include "io/inflate.h"
#include "io/sha256.h"
#include "judge/locks/lock_judge.h"
#include "pyenv/environment_reader.h"
#include "steps.h"
#include "tree.h"
#include "wheels/site_tree.h"
#include "wheels/wheel_entry.h"

namespace willrun::fuzz {
namespace {

using Facts = std::shared_ptr<const WheelFacts>;

/// The members are stored, with the checksums that no mutation would get past.
Facts facts_of_members(std::string_view input, WheelPart part) {
  constexpr size_t kHeaderSize = 30;
  std::string zip;
  std::vector<ZipEntry> directory;
  while (consume_prefix(input, kTreeMark)) {
    std::string_view content = input.substr(0, input.find(kTreeMark));
    input.remove_prefix(content.size());
    const std::string name(content.substr(0, std::min(content.find('\n'), size_t{200})));
    content.remove_prefix(std::min(name.size() + 1, content.size()));
    directory.push_back(
        {name, zip.size(), content.size(), content.size(), update_crc32(0, content)});
    zip.append("PK\3\4").append(kHeaderSize - 4, '\0').append(content);
  }
  MemorySource source = source_of(std::move(zip));
  return read_wheel(source, directory, part, catalog());
}

void open_every_file(const FileTree& files) {
  constexpr int kDeepest = 12;
  std::vector<std::pair<std::string, int>> pending = {{"/", 0}};
  while (!pending.empty()) {
    const auto [path, depth] = std::move(pending.back());
    pending.pop_back();
    static_cast<void>(files.read_text(path));
    static_cast<void>(files.summary(path));
    static_cast<void>(files.is_program(path));
    if (depth == kDeepest) continue;
    for (const std::string& name : files.names_in(path))
      pending.emplace_back(join_path(path, name), depth + 1);
  }
}

void install_and_judge(SiteWheel wheel, const std::string& os) {
  LockContents lock{.planned = {.path = "input"}};
  HostInfo& host = lock.planned.plan.host;
  host.platform = {os, "x86_64"};
  const PythonInstall install = planned_install("input", host);
  const Target target{.files = site_tree(install, {std::move(wheel)}, {{"a-b", "1", {"torch"}}}),
                      .platform = host.platform,
                      .folder = "/",
                      .lacks_system = true,
                      .cpu_lacks = CpuFeatures::of_level(4)};
  open_every_file(*target.files);
  lock.environment = read_environment(install, {}, target, catalog());
  CheckReport report{.machines = {as_planned_for(machines().machines.front(), lock.planned.plan)}};
  report.results = judge_lock(lock, report.machines.front(), catalog(), false);
  render(report);
}

/// The index up to its table of blocks, and then what each block unpacks to.
std::vector<std::string> parts_of(const WheelFacts& facts) {
  constexpr size_t kRowSize = 20;
  const std::string& index = facts.entry().index;
  const WheelOutline& outline = facts.outline();
  size_t table = 1 + 4 + outline.info_folder.size() + 4 + (5 * BlockItem::kCodedSize) + 4;
  for (const std::string& top : outline.tops) table += 4 + top.size();
  const uint32_t count = Bytes(index).u32(table - 4);
  if (table + (count * kRowSize) != index.size()) throw std::logic_error("the index has changed");
  std::vector<std::string> parts = {index.substr(0, table - 4)};
  for (uint32_t block = 0; block < count; ++block) {
    const uint32_t size = Bytes(index).u32(table + ((block + 1) * kRowSize) - 4);
    parts.push_back(facts.blocks().copy({block, 0, size}));
  }
  return parts;
}

/// Each change is which part 1, where in it 2, and the new byte. Part 255 is the finished index.
void apply_changes(Bytes changes, size_t part, size_t parts, std::string& bytes) {
  constexpr uint8_t kWholeIndex = 255;
  for (size_t at = 0; at + 4 <= changes.size() && !bytes.empty(); at += 4) {
    if ((changes.u8(at) == kWholeIndex ? parts : changes.u8(at) % parts) == part)
      bytes[changes.u16(at + 1) % bytes.size()] = static_cast<char>(changes.u8(at + 3));
  }
}

}  // namespace

void wheels(std::string_view input) {
  if (input.starts_with(kTreeMark)) {
    install_and_judge({facts_of_members(input, WheelPart::Whole)}, "linux");
    install_and_judge({facts_of_members(input, WheelPart::Records),
                       [&] { return facts_of_members(input, WheelPart::Sources); }},
                      "windows");
    return;
  }
  MemorySource zip = source_of(std::string(input));
  install_and_judge({read_wheel(zip, read_zip_directory(zip), WheelPart::Whole, catalog())},
                    "linux");
}

// A forger can mend checksums, and a mutation cannot. So the entry is changed before it is packed.
void saved_wheels(std::string_view input) try {
  const Bytes changes(input.substr(0, input.find(kTreeMark)));
  std::vector<std::string> parts =
      parts_of(*facts_of_members(input.substr(changes.size()), WheelPart::Whole));
  BlockWriter blocks;
  for (size_t i = 0; i < parts.size(); ++i) {
    apply_changes(changes, i, parts.size(), parts[i]);
    if (i > 0) blocks.add_alone(parts[i]);
  }
  std::string& index = parts.front();
  const auto body = std::move(blocks).finish(index);
  apply_changes(changes, parts.size(), parts.size(), index);

  const Tree home("");
  const FactsCache cache({{"WILLRUN_CACHE_DIR", home.folder()}}, catalog());
  const std::string key = sha256_of("");
  cache.add(key, "wheel", index, *body);
  if (changes.size() == 0 && !find_wheel_facts(cache, key, true))
    throw std::logic_error("an entry without changes does not open");
  if (Facts facts = find_wheel_facts(cache, key, false))
    install_and_judge({std::move(facts)}, "linux");
} catch (const DamagedFacts&) {
  return;  // the program would read the wheel again
}

}  // namespace willrun::fuzz
