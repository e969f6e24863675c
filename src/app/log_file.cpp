#include "app/log_file.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "explain/log_facts.h"
#include "formats/file_type.h"
#include "fs/archive/zip.h"
#include "host/files.h"
#include "io/decoder.h"

namespace willrun {
namespace {

constexpr size_t kLargestLog = 64U << 20U;

void require_room(uint64_t size) {
  if (size > kLargestLog)
    throw Error(formatted("it unpacks to more than the limit of {} MiB", kLargestLog >> 20U));
}

/// As CI services offer a job's logs.
std::string members_of_zip(Source& zip) {
  std::string text;
  for (const ZipEntry& entry : read_zip_directory(zip)) {
    if (const std::string obstacle = zip_obstacle(entry); !obstacle.empty())
      throw Error(formatted("{}: {}", entry.name, obstacle));
    require_room(entry.size);
    require_room(text.size() + entry.size);
    text.append(open_zip_entry(zip, entry)->read(0, entry.size, entry.name).text()).append("\n");
  }
  return text;
}

std::string unpacked_log(std::string bytes) {
  const auto shared = std::make_shared<const std::string>(std::move(bytes));
  MemorySource source(shared);
  const Identity identity = identify(source);
  if (identity.type == FileType::Zip) return members_of_zip(source);
  if (identity.type == FileType::Unreadable)
    throw Error(
        formatted("it is {}; unpack it and pipe it to willrun why -", identity.description));
  const auto codec = codec_of(identity.type);
  if (!codec) return *shared;
  std::string text = decode_front(*codec, source, {0, source.size()}, kLargestLog + 1);
  require_room(text.size());
  return text;
}

/// A file's name that was mistyped must still be an error.
bool is_message(const std::string& argument, const Catalog& catalog) {
  constexpr std::array kEndings = {".log", ".txt", ".out", ".err", ".json", ".gz", ".zst", ".zip"};
  constexpr size_t kLeastWords = 4;
  if (argument == "-" || host::exists(argument) ||
      std::ranges::any_of(kEndings, [&](const char* each) { return argument.ends_with(each); }))
    return false;
  return split(argument, " \n").size() >= kLeastWords ||
         !read_log_facts(argument, catalog).recognised.empty();
}

}  // namespace

std::string read_named_log(const std::string& argument, const Catalog& catalog) {
  if (is_message(argument, catalog)) return argument;
  return with_error_context(argument == "-" ? "stdin" : argument,
                            [&] { return unpacked_log(host::read_stream(argument, kLargestLog)); });
}

}  // namespace willrun
