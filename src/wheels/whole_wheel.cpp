#include "wheels/whole_wheel.h"

#include "base/format.h"
#include "io/hashing_source.h"

namespace willrun {

void check_wheel_size(uint64_t size, const WheelFile& wheel) {
  if (const uint64_t expected = wheel.size.value_or(size); size != expected)
    throw WrongWheel(formatted("it has {} bytes, where {} are expected", size, expected));
}

std::shared_ptr<const WheelFacts> read_whole_wheel(Source& file, const WheelFile& wheel,
                                                   const Catalog& catalog) {
  if (wheel.sha256.empty())
    return read_wheel(file, read_zip_directory(file), WheelPart::Whole, catalog);

  Sha256 hash;
  HashingSource hashing(file, hash);
  const auto verify = [&] {
    hashing.hash_rest();
    if (const std::string found = hash.finish(); found != wheel.sha256)
      throw WrongWheel(formatted("its sha256 is {}, where {} is expected", found, wheel.sha256));
  };
  std::shared_ptr<const WheelFacts> facts;
  try {
    facts = read_wheel(hashing, read_zip_directory(file), WheelPart::Whole, catalog);
  } catch (const Error&) {
    verify();  // it tells a bad copy from a wheel that was published damaged
    throw;
  }
  verify();
  return facts;
}

std::string sha256_of_source(Source& file) {
  Sha256 hash;
  HashingSource(file, hash).hash_rest();
  return hash.finish();
}

}  // namespace willrun
