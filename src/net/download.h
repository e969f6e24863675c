#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/source.h"
#include "net/curl.h"

namespace willrun {

/// Asks for a file with these further headers. It returns a 200 or a 206, or throws Error.
using RequestFile = std::function<HttpResponse(const std::vector<std::string>& headers)>;

/// What is known of a file's reader, so that less need be asked for.
struct DownloadPlan {
  std::vector<Extent> runs;  // what it will read, in order; without any, it may read everything
  std::string_view tail;     // the file's last bytes, which are at hand; borrowed
};

/// A file of `size` bytes on a server, which is first asked when the file is read. Reading from
/// front to back takes one request. A step back, a long step ahead or a broken connection takes
/// another, for a range. `on_read` is told of the bytes as they arrive, and may be empty.
std::unique_ptr<Source> open_download(RequestFile request, uint64_t size,
                                      std::function<void(uint64_t)> on_read,
                                      DownloadPlan plan = {});

}  // namespace willrun
