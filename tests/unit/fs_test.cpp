#include <map>

#include <deque>

#include "fs/archive_tree.h"
#include "fs/disk.h"
#include "fs/file_tree.h"
#include "fs/layer.h"
#include "fs/spool.h"
#include "made_archives.h"
#include "property.h"

namespace willrun {
namespace {

using Entries = std::vector<MadeEntry>;
using EntryNames = std::vector<std::string>;

MadeEntry link_entry(std::string name, std::string target) {
  return {std::move(name), std::move(target), MadeEntry::Link};
}
MadeEntry hard_link_entry(std::string name, std::string target) {
  return {std::move(name), std::move(target), MadeEntry::HardLink};
}
MadeEntry folder_entry(std::string name) { return {std::move(name), "", MadeEntry::Folder}; }

std::string error_of(const std::function<void()>& act) {
  try {
    act();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string why_missing(const FileTree& tree, const std::string& path) {
  return error_of([&] { std::ignore = tree.status(path); });
}

std::shared_ptr<const NodeTree> streamed_tree(const Entries& entries, const Retention& retention) {
  ForwardOnlySource tar(made_tar(entries));
  return tar_tree(tar, retention);
}

Retention keeping_all() {
  return {.choose = [](const ArchivedFile&, Bytes) { return Retention::Keep::Whole; }};
}

std::shared_ptr<const NodeTree> overlay_of(const std::vector<Entries>& layers) {
  auto merged = std::make_shared<MemoryTree>();
  for (const Entries& entries : layers) {
    MemorySource tar(made_tar(entries));
    std::deque<TarEntry> read;
    std::vector<LayerEntry> layer;
    for_each_tar_entry(tar, [&](const TarEntry& next) {
      const TarEntry& entry = read.emplace_back(next);
      MemoryTree file;
      file.add_file("f", std::string(tar.peek(entry.content.offset, entry.content.size).text()));
      layer.push_back({entry.type, entry.name, entry.target, entry.content.size,
                       entry.is_executable, file.resolve("/f").found().content});
      return true;
    });
    apply_layer(layer, *merged);
  }
  return merged;
}

enum class TreeKind : uint8_t { Memory, Rooted, Zip, Tar, StreamedTar, Overlay };

class EveryTree : public testing::TestWithParam<TreeKind> {
 protected:
  std::shared_ptr<const NodeTree> make(const Entries& entries) {
    MemorySource archive(GetParam() == TreeKind::Zip ? made_zip(entries) : made_tar(entries));
    switch (GetParam()) {
      case TreeKind::Memory: return made_memory_tree(entries);
      case TreeKind::Rooted: return rooted_folder(scratch.write("root", entries));
      case TreeKind::Zip: return zip_tree(archive);
      case TreeKind::Tar: return tar_tree(archive, {});
      case TreeKind::StreamedTar: return streamed_tree(entries, keeping_all());
      case TreeKind::Overlay: return overlay_of({{}, entries});
    }
    return nullptr;
  }

  ScratchFolder scratch;
};

INSTANTIATE_TEST_SUITE_P(Kinds, EveryTree,
                         testing::Values(TreeKind::Memory, TreeKind::Rooted, TreeKind::Zip,
                                         TreeKind::Tar, TreeKind::StreamedTar, TreeKind::Overlay));

TEST_P(EveryTree, HoldsFilesAndFolders) {
  // "a-b" and "a0" sort on either side of what lies inside "a".
  const auto tree = make({{"a0", ""},
                          {"a/b/deep", "text"},
                          {"a-b", "x"},
                          folder_entry("empty"),
                          {"a/tool", "#!", MadeEntry::File, true}});
  EXPECT_EQ(tree->names_in("/"), (EntryNames{"a", "a-b", "a0", "empty"}));
  EXPECT_EQ(tree->names_in("a/"), (EntryNames{"b", "tool"}));
  EXPECT_TRUE(tree->is_folder("/empty"));
  EXPECT_EQ(tree->status("/a/b/deep").size, 4U);
  EXPECT_EQ(tree->read_text("/a/./b//deep"), "text");
  EXPECT_EQ(tree->read_front("/a/b/deep", 2), "te");
  EXPECT_EQ(tree->read_front("/a0", 2), "");
  EXPECT_EQ(tree->read_front("/a", 2), std::nullopt);
  EXPECT_TRUE(tree->is_program("/a/tool"));
  EXPECT_FALSE(tree->is_program("/a-b"));
  EXPECT_FALSE(tree->is_program("/a"));
  EXPECT_FALSE(tree->exists(""));
  EXPECT_EQ(why_missing(*tree, "/gone/../a0"), "no such file or directory");
  EXPECT_EQ(why_missing(*tree, "/a0/../a0"), "not a directory");
  EXPECT_EQ(error_of([&] { std::ignore = tree->open("/a"); }), "not a regular file");
  EXPECT_EQ(error_of([&] { std::ignore = tree->list_folder("/a0"); }), "not a directory");
}

TEST_P(EveryTree, FollowsLinksAsTheKernelDoes) {
  const auto tree = make({link_entry("usr/local/cuda", "/etc/alternatives/cuda"),
                          link_entry("etc/alternatives/cuda", "../../opt/cuda-12"),
                          link_entry("opt/cuda-12/libx.so", "libx.so.1"),
                          link_entry("broken", "opt/gone"),
                          {"opt/cuda-12/libx.so.1", "x"},
                          {"opt/beside", "beside"}});
  EXPECT_EQ(tree->real_path("/usr/local/cuda/libx.so"), "/opt/cuda-12/libx.so.1");
  EXPECT_EQ(tree->path_in_real_folder("/usr/local/cuda/libx.so"), "/opt/cuda-12/libx.so");
  EXPECT_EQ(tree->status("/usr/local/cuda/libx.so").identity,
            tree->status("/opt/cuda-12/libx.so.1").identity);
  EXPECT_NE(tree->status("/opt/beside").identity, tree->status("/opt/cuda-12/libx.so").identity);
  EXPECT_EQ(tree->read_text("/usr/local/cuda/../beside"), "beside");
  EXPECT_TRUE(tree->list_folder("/usr/local").at(0).is_link);
  EXPECT_FALSE(tree->exists("/broken"));
  EXPECT_EQ(tree->real_path("/usr/local/cuda/new/file"), "/opt/cuda-12/new/file");
}

TEST_P(EveryTree, NoLinkLeavesTheRoot) {
  const std::string outside = scratch.write("outside", {{"note", "outer"}});
  const auto tree = make({link_entry("absolute", outside),
                          link_entry("a/climbs", "../../outside"),
                          link_entry("a/top", "../../../.."),
                          {"outside/note", "inner"}});
  EXPECT_FALSE(tree->exists("/absolute/note"));
  EXPECT_EQ(tree->read_text("/a/climbs/note"), "inner");
  EXPECT_EQ(tree->read_text("../outside/note"), "inner");
  EXPECT_EQ(tree->real_path("/a/top/.."), "/");
}

TEST_P(EveryTree, ALoopOfLinksIsAnError) {
  const auto tree = make({link_entry("self", "self"),
                          link_entry("ping", "/pong"),
                          link_entry("pong", "ping"),
                          link_entry("grows", "grows/grows"),
                          link_entry("d/up", ".."),
                          {"d/file", "x"}});
  for (const char* path : {"/self", "/ping/below", "/grows"})
    EXPECT_EQ(why_missing(*tree, path), "too many levels of symbolic links") << path;
  const FolderListing listing = list_files(*tree, "/");
  ASSERT_EQ(listing.files.size(), 1U);
  EXPECT_EQ(listing.files.front().path, "d/file");
  EXPECT_EQ(listing.problems.size(), 4U);
}

TEST_P(EveryTree, AChainHasAtMostFortyLinks) {
  Entries entries = {{"0", "end"}};
  for (int i = 1; i <= 41; ++i)
    entries.push_back(link_entry(std::to_string(i), std::to_string(i - 1)));
  const auto tree = make(entries);
  EXPECT_EQ(tree->read_text("/40"), "end");
  EXPECT_FALSE(tree->exists("/41"));
}

TEST(MemoryTree, AgreesWithTheDiskOnAnyPath) {
  // No link climbs further than the folders above it, so the disk's answer lies inside too.
  const Entries entries = {{"top/a/b/f", "1"},
                           {"top/f", "2"},
                           link_entry("top/l", "a/b"),
                           link_entry("top/a/l", "../f"),
                           link_entry("top/a/b/l", "../../l/.."),
                           link_entry("top/a/a", "a"),
                           link_entry("top/b", "gone")};
  ScratchFolder scratch;
  const std::string root = scratch.write("root", entries);
  const auto tree = made_memory_tree(entries);
  const EntryNames names = {"a", "b", "f", "l", ".", "a/..", "l/.."};
  size_t found = 0;
  const std::function<void(const std::string&, int)> compare = [&](const std::string& path,
                                                                   int depth) {
    ASSERT_EQ(tree->exists(path), disk()->find_status(root + path).has_value()) << path;
    if (!tree->exists(path)) return;
    ++found;
    EXPECT_EQ(root + tree->real_path(path), disk()->real_path(root + path));
    EXPECT_EQ(tree->names_in(path), disk()->names_in(root + path)) << path;
    if (depth == 0 || tree->real_path(path).size() < std::string_view("/top").size()) return;
    for (const std::string& name : names) compare(formatted("{}/{}", path, name), depth - 1);
  };
  compare("/top", 4);
  EXPECT_GT(found, 200U);
}

TEST(MemoryTree, RefusesAPathThatIsTooDeep) {
  std::string path;
  for (size_t i = 0; i < MemoryTree::kDeepest; ++i) path += "/d";
  MemoryTree tree;
  tree.add_folder(path);
  EXPECT_THROW(tree.add_folder(path + "/d"), LimitError);
}

TEST(TarTree, AHardLinkSharesTheFileThatWasThereAtTheTime) {
  const Entries entries = {{"first", "old"},
                           hard_link_entry("d/second", "./first"),
                           hard_link_entry("third", "d/second"),
                           hard_link_entry("lost", "gone"),
                           hard_link_entry("of-folder", "d"),
                           {"first", "new"}};
  MemorySource seekable(made_tar(entries));
  for (const auto& tree : {tar_tree(seekable, {}), streamed_tree(entries, keeping_all())}) {
    EXPECT_EQ(tree->names_in("/"), (EntryNames{"d", "first", "third"}));
    EXPECT_EQ(tree->read_text("/first"), "new");
    EXPECT_EQ(tree->read_text("/d/second"), "old");
    EXPECT_EQ(tree->status("/third").identity, tree->status("/d/second").identity);
  }
}

TEST(TarTree, EveryEntryLandsInsideTheRoot) {
  const auto tree = streamed_tree({{"../../up", "1"},
                                   {"/absolute", "2"},
                                   link_entry("out", "../../real"),
                                   {"out/through", "3"},
                                   hard_link_entry("hard", "../../up"),
                                   {"..", "4"},
                                   folder_entry("./")},
                                  keeping_all());
  EXPECT_EQ(tree->names_in("/"), (EntryNames{"absolute", "hard", "out", "real", "up"}));
  EXPECT_EQ(tree->read_text("/real/through"), "3");
  EXPECT_EQ(tree->read_text("/hard"), "1");
}

struct LastByte : FileSummary {
  std::string text;
};

TEST(TarTree, AStreamKeepsOnlyWhatItIsToldTo) {
  const std::map<std::string, Retention::Keep> choices = {{"whole", Retention::Keep::Whole},
                                                          {"dropped", Retention::Keep::Nothing},
                                                          {"summed", Retention::Keep::Summary}};
  const Retention retention{
      .choose = [&](const ArchivedFile& file, Bytes) { return choices.at(file.name); },
      .summarise =
          [](const ArchivedFile& file, Source& whole, Source& kept) {
            auto summary = std::make_shared<LastByte>();
            summary->text = whole.peek(file.size - 1, 1).text();
            for (const uint64_t offset : {6U, 1U, 3U}) kept.peek(offset, 2);
            return summary;
          },
      .memory = 3,
      .memory_for_a_file = 5};
  const std::string digits = "0123456789";
  const auto tree =
      streamed_tree({{"dropped", digits}, {"summed", digits}, {"whole", digits}}, retention);

  EXPECT_EQ(tree->read_text("/whole"), digits);
  EXPECT_EQ(tree->summary("/whole"), nullptr);
  EXPECT_EQ(tree->status("/dropped").size, 10U);
  EXPECT_THROW(tree->open("/dropped")->peek(0, 1), Error);
  EXPECT_EQ(dynamic_cast<const LastByte&>(*tree->summary("/summed")).text, "9");
  const auto summed = tree->open("/summed");
  EXPECT_EQ(summed->peek(1, 4).text(), "1234");
  EXPECT_EQ(summed->peek(6, 2).text(), "67");
  for (const uint64_t offset : {0U, 4U, 5U, 8U}) EXPECT_THROW(summed->peek(offset, 2), Error);
}

TEST(TarTree, ACutArchiveIsAnError) {
  const std::string tar = made_tar({{"file", std::string(2000, 'x')}}).substr(0, 1500);
  MemorySource seekable(tar);
  ForwardOnlySource stream(tar);
  EXPECT_THROW(tar_tree(seekable, {}), FormatError);
  EXPECT_THROW(tar_tree(stream, keeping_all()), FormatError);
}

TEST(ZipTree, CannotComeFromAStream) {
  ForwardOnlySource zip(made_zip({{"file", "x"}}));
  EXPECT_THROW(zip_tree(zip), Error);
}

TEST(Spool, GivesBackWhatItWasGivenWhereverThatLies) {
  expect_property([] {
    Spool spool(*rc::gen::inRange<size_t>(0, 200));
    const auto texts = *rc::gen::arbitrary<EntryNames>();
    std::vector<uint64_t> places;
    for (const std::string& text : texts) {
      MemorySource source("lead" + text);
      places.push_back(spool.add(source, {4, text.size()}).at);
    }
    for (size_t i = 0; i < texts.size(); ++i) {
      std::string back(texts[i].size(), '\0');
      spool.read(places[i], back);
      RC_ASSERT(back == texts[i]);
    }
  });
}

TEST(Overlay, FoldersMergeAndAnythingElseIsReplaced) {
  const auto tree =
      overlay_of({{{"both/low", ""}, {"file", "old"}, {"was-folder/x", ""}, {"was-file", ""}},
                  {folder_entry("both"),
                   {"both/high", ""},
                   {"file", "new"},
                   {"was-folder", "now a file"},
                   {"was-file/x", ""}}});
  EXPECT_EQ(tree->names_in("/both"), (EntryNames{"high", "low"}));
  EXPECT_EQ(tree->read_text("/file"), "new");
  EXPECT_EQ(tree->read_text("/was-folder"), "now a file");
  EXPECT_EQ(tree->node_at("/was-folder/x"), std::nullopt);
  EXPECT_TRUE(tree->exists("/was-file/x"));
}

TEST(Overlay, AWhiteoutDeletesFromLowerLayersOnly) {
  const auto tree = overlay_of({{{"gone", "shared"},
                                 hard_link_entry("twin", "gone"),
                                 {"folder/old", ""},
                                 {"real/x", ""},
                                 link_entry("link", "real")},
                                {{"folder/new", ""},
                                 {".wh.folder", ""},
                                 {".wh.gone", ""},
                                 {".wh.link", ""},
                                 {".wh.never", ""},
                                 {"real/.wh.", ""},
                                 {"real/.wh..", ""},
                                 {"real/.wh...", ""}}});
  EXPECT_EQ(tree->names_in("/"), (EntryNames{"folder", "real", "twin"}));
  EXPECT_EQ(tree->names_in("/folder"), EntryNames{"new"});
  EXPECT_EQ(tree->names_in("/real"), EntryNames{"x"});
  EXPECT_EQ(tree->read_text("/twin"), "shared");
}

TEST(Overlay, AnOpaqueFolderHidesAllThatIsLower) {
  const auto tree = overlay_of({{{"d/old", ""}, {"d/sub/old", ""}, {"d0", ""}},
                                {{"d/sub/new", ""}, {"d/.wh..wh..opq", ""}},
                                {{"d/later", ""}}});
  EXPECT_EQ(tree->names_in("/"), (EntryNames{"d", "d0"}));
  EXPECT_EQ(tree->names_in("/d"), (EntryNames{"later", "sub"}));
  EXPECT_EQ(tree->names_in("/d/sub"), EntryNames{"new"});
}

TEST(Overlay, LinksLeadAcrossLayers) {
  const auto tree = overlay_of(
      {{link_entry("lib", "usr/lib"), link_entry("bin", "usr/lib"), {"usr/lib/old", "old"}},
       {{"lib/new", "new"}, folder_entry("bin"), link_entry("high", "/lib/old")}});
  EXPECT_EQ(tree->read_text("/usr/lib/new"), "new");
  EXPECT_EQ(tree->read_text("/high"), "old");
  EXPECT_EQ(tree->names_in("/bin"), EntryNames{});
}

TEST(Mount, ActsAsAFolderOfTheOuterTree) {
  const auto outer = made_memory_tree({{"home/env.tar", "tar"}, {"home/beside", "beside"}});
  const auto tree = mount(outer, "/home/env.tar",
                          made_memory_tree({{"d/own", "own"},
                                            link_entry("d/up", "../../beside"),
                                            link_entry("absolute", "/home/beside"),
                                            link_entry("root", "/"),
                                            link_entry("back", "../env.tar/d/own"),
                                            link_entry("loop", "/home/env.tar/loop")}));
  EXPECT_TRUE(tree->is_folder("/home/env.tar"));
  EXPECT_EQ(tree->real_path("/home/env.tar/d/.."), "/home/env.tar");
  EXPECT_EQ(tree->read_text("/home/beside"), "beside");
  EXPECT_EQ(tree->read_text("/home/env.tar/d/up"), "beside");
  EXPECT_EQ(tree->real_path("/home/env.tar/absolute"), "/home/beside");
  EXPECT_EQ(tree->real_path("/home/env.tar/root"), "/");
  EXPECT_EQ(tree->real_path("/home/env.tar/back"), "/home/env.tar/d/own");
  EXPECT_EQ(why_missing(*tree, "/home/env.tar/loop"), "too many levels of symbolic links");
}

}  // namespace
}  // namespace willrun
