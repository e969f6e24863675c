#include "fs/squashfs.h"

#include <cstdlib>
#include <random>

#include "base/parallel.h"
#include "base/text.h"
#include "fs/disk.h"
#include "image/sif_scripts.h"
#include "io/sha256.h"
#include "made_archives.h"

namespace willrun {
namespace {

bool succeeds(const std::string& command) { return std::system(command.c_str()) == 0; }

std::vector<MadeEntry> entries_of_all_sizes() {
  std::mt19937 chance(1);
  std::vector<MadeEntry> entries = {{"empty", "", MadeEntry::Folder},
                                    {"link", "/d0/../d1", MadeEntry::Link}};
  for (const size_t size : {0U, 1U, 4095U, 4096U, 4097U, 8192U, 50'000U, 300'000U}) {
    std::string text(size, '\0');
    for (size_t i = 0; i < size; ++i) {
      if (i / 10'000 % 2 == 0) text[i] = static_cast<char>(chance() % (size % 3 == 0 ? 4 : 256));
    }
    entries.push_back({formatted("d{}/{}", size % 2, size), text, MadeEntry::File, size > 4096});
  }
  entries.push_back({"d0/hard", "d0/8192", MadeEntry::HardLink});
  return entries;
}

void expect_same_bytes(Source& found, Source& expected, size_t seed) {
  std::mt19937_64 chance(seed);
  ASSERT_EQ(found.size(), expected.size());
  for (int i = 0; i < 100; ++i) {
    const uint64_t offset = chance() % (expected.size() + 2);
    const size_t length = chance() % 10'000;
    ASSERT_EQ(found.peek(offset, length).text(), expected.peek(offset, length).text());
  }
}

TEST(Squashfs, ThreadsReadAnyPartAsFromTheFolder) {
  if (!succeeds("command -v mksquashfs >/dev/null")) GTEST_SKIP() << "mksquashfs is not installed";
  ScratchFolder scratch;
  const std::vector<MadeEntry> entries = entries_of_all_sizes();
  const auto folder = rooted_folder(scratch.write("root", entries));
  for (const char* flags : {"-comp gzip", "-comp zstd -always-use-fragments", "-comp lz4"}) {
    ASSERT_TRUE(
        succeeds(formatted("mksquashfs '{}' '{}' -noappend -offset 100 -b 4096 {} >/dev/null",
                           scratch.path("root"), scratch.path("image"), flags)));
    const auto tree = squashfs_tree(*disk()->open(scratch.path("image")), 100);
    EXPECT_EQ(tree->real_path("link/1"), "/d1/1");
    EXPECT_EQ(tree->status("d0/hard").identity, tree->status("d0/8192").identity);
    EXPECT_FALSE(tree->exists("d0/1"));
    run_in_parallel(entries.size() * 4, 4, [&](size_t turn) {
      const std::string& name = entries[turn / 4].name;
      EXPECT_EQ(tree->names_in(name), folder->names_in(name));
      EXPECT_EQ(tree->is_program(name), folder->is_program(name));
      if (!folder->is_folder(name)) expect_same_bytes(*tree->open(name), *folder->open(name), turn);
    });
  }
}

Variables exported_by(std::string_view script) {
  ShellScope scope(Variables{{"P", "/bin"}});
  scope.run(script);
  return scope.exported();
}

TEST(ShellScope, PlainAssignmentsGiveWhatTheShellGives) {
  ScratchFolder scratch;
  for (const char* script : {
           R"(export A="${A:-"/a b:/c"}" B='$x "y"' C=a\ b#c # D=1)",
           R"(export Q="${Q:-"it's \\\"x\\\" \\$y \\\\ z"}" R="a\b$" S="${P:-'x'}${N:-'y'}")",
           "A=1; B=2\nexport A\nP=/opt:$P:${A}0\nexport E=; export "
           "F=${E-no}${E:-yes}${P:+:$P}${N+x}",
           "export A=1 \\\n  B=2\nunset A \\\n P\nA=3",
           "if false; then\n export A=1\n if true; then export B=1; fi\nfi\nexport C=1",
           "f() {\n export A=1\n}\ncase x in\n y) export B=1;;\n (z) export D=1;;\nesac\nexport "
           "C=1",
           "false && export A=1\ntrue ||\n export B=1\n(export D=1)\nexport E=1 | cat\nexport C=1",
           "cat >/dev/null <<'END'\nexport A=it's\nEND\nA=1 true\n: if $(echo ')') >&2\nexport C=1",
       }) {
    scratch.write("", {{"script", script}});
    ASSERT_TRUE(succeeds(
        formatted("cd '{}' && env -i P=/bin /bin/sh -c '. ./script; env' >out", scratch.path(""))));
    const std::string printed = disk()->read_text(scratch.path("out"));
    Variables expected;
    for (const std::string_view line : split(printed, "\n")) {
      if (line.find('=') == 1 && line.front() != '_') expected[{line.front()}] = line.substr(2);
    }
    EXPECT_EQ(exported_by(script), expected) << script;
  }
}

TEST(ShellScope, WhatNeedsACommandIsLeftOut) {
  EXPECT_EQ(exported_by("export A=$(pwd) B=`pwd` C=${P%n} D=$1\nexport E=$A/lib P=$(pwd):$P"),
            (Variables{{"P", "/bin"}}));
}

TEST(ShellScope, AScriptCannotGrowWithoutEnd) {
  std::string doubling;
  std::string nested = "A=";
  for (int i = 0; i < 100; ++i) {
    doubling += "P=$P$P\n";
    nested += "${A:-";
  }
  EXPECT_THROW(exported_by(doubling), LimitError);
  EXPECT_THROW(exported_by(nested), LimitError);
}

TEST(Sha256, GivesTheExamplesOfItsStandard) {
  EXPECT_EQ(sha256_of("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  Sha256 hash;
  hash.add(std::string(1, 'a'));
  hash.add(std::string(999'999, 'a'));
  EXPECT_EQ(hash.finish(), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

}  // namespace
}  // namespace willrun
