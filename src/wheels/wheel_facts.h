#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "catalog/catalog.h"
#include "fs/archive/zip.h"

namespace willrun {

/// How much of a wheel is read.
enum class WheelPart : uint8_t {
  Records,  // its list of files, and the small texts of its dist-info
  Sources,  // the texts that the environment reader may want, too
  Whole,    // its binaries, too
};

/// All that is kept of a wheel.
class WheelFacts;

/// Whether the directory alone shows that the wheel has no binary.
bool is_pure_wheel(std::span<const ZipEntry> directory);

/// The members that `read_wheel` opens for this part, in their order.
std::vector<const ZipEntry*> members_for(std::span<const ZipEntry> directory, WheelPart part);

/// Reads `zip` only forward. Throws Error for a damaged wheel.
std::shared_ptr<const WheelFacts> read_wheel(Source& zip, std::span<const ZipEntry> directory,
                                             WheelPart part, const Catalog& catalog);

WheelPart part_of(const WheelFacts& facts);

class FactsCache;
/// `key` is a SHA-256 in hex. It finds the fullest part that was saved, and null if there is none
/// or it is damaged. Unless it `verifies_all`, damage may show later, as DamagedFacts.
std::shared_ptr<const WheelFacts> find_wheel_facts(const FactsCache& cache, const std::string& key,
                                                   bool verifies_all);
/// Returns the facts to go on with, which may lie in the cache and so take no memory.
std::shared_ptr<const WheelFacts> save_wheel_facts(const FactsCache& cache, const std::string& key,
                                                   std::shared_ptr<const WheelFacts> facts);

}  // namespace willrun
