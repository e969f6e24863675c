#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fs/file_tree.h"
#include "model/lock.h"
#include "net/logins.h"
#include "net/remote_file.h"
#include "wheels/wheel_facts.h"

namespace willrun {

/// A wheel on a server. Each call may throw Error, which holds no secret.
class RemoteWheel {
 public:
  /// Makes the first request. It borrows the client.
  RemoteWheel(const HttpClient& client, const IndexLogins& logins, WheelFile wheel, OnRead on_read);

  [[nodiscard]] std::optional<uint64_t> size() const { return file_.size(); }
  /// Whether the first request brings all of it.
  [[nodiscard]] bool comes_at_once() const;

  /// Text that changes when the wheel does, for as few bytes as the server allows.
  std::string fingerprint();
  /// The facts hold at least `part`. They hold more where the wheel has binaries, or that is free.
  std::shared_ptr<const WheelFacts> read(WheelPart part, const Catalog& catalog);

 private:
  const std::vector<ZipEntry>& directory();
  Source& copy();

  WheelFile wheel_;
  RemoteFile file_;
  std::optional<std::vector<ZipEntry>> directory_;
  std::unique_ptr<Source> copy_;
};

/// The few ranges below `end` that hold `members`, which point into `directory`.
std::vector<Extent> ranges_for(std::span<const ZipEntry> directory,
                               std::span<const ZipEntry* const> members, uint64_t end);

}  // namespace willrun
