// One environment gets the same report, whichever tree holds it.

#include "pyenv/packed.h"
#include "pyenv/retention.h"

#include <map>

#include "app/check.h"
#include "built_in_catalog.h"
#include "made_elf.h"
#include "report/json.h"

namespace willrun {
namespace {

std::string made_library(uint64_t architecture, const std::string& needed = "libown.so.1") {
  return made_elf({.needs = {needed}, .runpath = "$ORIGIN", .architecture = architecture});
}

std::vector<MadeEntry> made_environment() {
  const std::string site = "lib/python3.12/site-packages/";
  std::vector<MadeEntry> entries = {{"pyvenv.cfg", "version = 3.12.1\n"},
                                    {"lib64", "lib", MadeEntry::Link}};
  const auto install = [&](const std::string& name, const std::string& module) {
    const std::string info = formatted("{}{}-1.dist-info/", site, name);
    entries.push_back({info + "METADATA", formatted("Name: {}\nVersion: 1\n", name)});
    entries.push_back({info + "RECORD", formatted("{0}/__init__.py,,\n{0}/_k.so,,\n", name)});
    entries.push_back({site + name + "/__init__.py", "from . import _k\n"});
    entries.push_back({site + name + "/_k.so", module});
    entries.push_back({site + name + "/libown.so.1", "../../../libown.so.1", MadeEntry::Link});
  };
  entries.push_back({"lib/libown.so.1", made_library(70)});
  install("fine", made_library(70));
  install("new", made_library(90));
  install("lacking", made_library(70, "libgone.so.1"));
  install("cut", made_library(70).substr(0, 3000));
  return entries;
}

TEST(PackedEnvironment, EveryTreeGivesTheFoldersReport) {
  const std::vector<MadeEntry> entries = made_environment();
  ScratchFolder scratch;
  const std::string path = scratch.write("env", entries);
  const auto check_in = [&](std::shared_ptr<const FileTree> files) {
    CheckRequest request{.paths = {path}, .machines = {.names = {"sm_80"}}};
    request.target.files = std::move(files);
    request.target.variables.clear();
    return check(request, catalog());
  };

  const CheckReport of_folder = check_in(disk());
  ASSERT_EQ(of_folder.results.size(), 1U);
  std::map<std::string, Verdict> verdicts;
  for (const PackageVerdict& each : of_folder.results.front().packages)
    verdicts[each.name] = each.verdict;
  const std::string expected = to_json(of_folder);
  EXPECT_EQ(verdicts.at("fine"), Verdict::Jit);
  EXPECT_EQ(verdicts.at("new"), Verdict::Fails);
  EXPECT_EQ(verdicts.at("lacking"), Verdict::Fails);
  EXPECT_EQ(verdicts.at("cut"), Verdict::Unknown);

  std::filesystem::remove_all(path);
  EXPECT_EQ(to_json(check_in(mount(disk(), path, made_memory_tree(entries)))), expected);
  ForwardOnlySource stream(made_tar(entries));
  const auto streamed = tar_tree(stream, environment_retention(catalog()));
  EXPECT_EQ(to_json(check_in(mount(disk(), path, streamed))), expected);
  // No command can name a Python inside an archive.
  std::string of_archive = expected;
  const std::string folder = path + "/bin/";
  of_archive.erase(of_archive.find(folder), folder.size());
  for (const std::string& archive : {made_tar(entries), made_zip(entries)}) {
    scratch.write(".", {{"env", archive}});
    EXPECT_EQ(to_json(check_in(disk())), of_archive);
  }
}

}  // namespace
}  // namespace willrun
