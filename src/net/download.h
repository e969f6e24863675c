#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/source.h"
#include "net/curl.h"

namespace willrun {

/// Asks for a file with these further headers. It returns a 200 or a 206, or throws Error.
using RequestFile = std::function<HttpResponse(const std::vector<std::string>& headers)>;

/// A file of `size` bytes on a server, which is first asked when the file is read. Reading from
/// front to back takes one request. A step back, a long step ahead or a broken connection takes
/// another, for a range. `on_read` is told of the bytes as they arrive, and may be empty.
std::unique_ptr<Source> open_download(RequestFile request, uint64_t size,
                                      std::function<void(uint64_t)> on_read);

}  // namespace willrun
