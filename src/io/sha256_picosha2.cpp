// For a build that can get neither OpenSSL nor Windows's BCrypt. It is several times slower.

#include "io/sha256.h"

#include <picosha2.h>

namespace willrun {

struct Sha256::State {
  picosha2::hash256_one_by_one hash;
};

Sha256::Sha256() : state_(std::make_unique<State>()) {}
Sha256::~Sha256() = default;

void Sha256::add(std::string_view bytes) {
  constexpr size_t kLargestStep = 32U << 10U;  // it copies what it is given
  for (size_t at = 0; at < bytes.size(); at += kLargestStep) {
    const std::string_view step = bytes.substr(at, kLargestStep);
    state_->hash.process(step.begin(), step.end());
  }
}

std::string Sha256::finish() {
  state_->hash.finish();
  return picosha2::get_hash_hex_string(state_->hash);
}

}  // namespace willrun
