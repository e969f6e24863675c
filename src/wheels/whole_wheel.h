#pragma once

#include <memory>
#include <string>

#include "catalog/catalog.h"
#include "io/source.h"
#include "model/lock.h"
#include "wheels/wheel_facts.h"

namespace willrun {

/// The file is not the one that the lock names.
class WrongWheel : public Error {
 public:
  using Error::Error;
};

/// Throws WrongWheel if the lock gives another size.
void check_wheel_size(uint64_t size, const WheelFile& wheel);

/// Reads the directory, and then all of `file` once from front to back. Throws WrongWheel if the
/// lock gives another hash, and else Error for a damaged wheel.
std::shared_ptr<const WheelFacts> read_whole_wheel(Source& file, const WheelFile& wheel,
                                                   const Catalog& catalog);

std::string sha256_of_source(Source& file);

}  // namespace willrun
