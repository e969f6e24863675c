#include "io/sha256.h"

#include <windows.h>

#include <bcrypt.h>

#include <array>

#include "base/error.h"
#include "base/format.h"

namespace willrun {
namespace {

void require_hashed(NTSTATUS status) {
  if (!BCRYPT_SUCCESS(status))
    throw Error(formatted("Windows cannot compute SHA-256 ({:#x})", static_cast<uint32_t>(status)));
}

}  // namespace

struct Sha256::State {
  BCRYPT_ALG_HANDLE algorithm = nullptr;
  BCRYPT_HASH_HANDLE hash = nullptr;

  ~State() {
    if (hash != nullptr) BCryptDestroyHash(hash);
    if (algorithm != nullptr) BCryptCloseAlgorithmProvider(algorithm, 0);
  }
};

Sha256::Sha256() : state_(std::make_unique<State>()) {
  require_hashed(
      BCryptOpenAlgorithmProvider(&state_->algorithm, BCRYPT_SHA256_ALGORITHM, nullptr, 0));
  require_hashed(BCryptCreateHash(state_->algorithm, &state_->hash, nullptr, 0, nullptr, 0, 0));
}
Sha256::~Sha256() = default;

void Sha256::add(std::string_view bytes) {
  constexpr size_t kLargestStep = 1U << 30U;  // the length has 32 bits
  for (size_t at = 0; at < bytes.size(); at += kLargestStep) {
    const std::string_view step = bytes.substr(at, kLargestStep);
    auto* data = reinterpret_cast<UCHAR*>(const_cast<char*>(step.data()));  // it is only read
    require_hashed(BCryptHashData(state_->hash, data, static_cast<ULONG>(step.size()), 0));
  }
}

std::string Sha256::finish() {
  std::array<UCHAR, 32> digest{};
  require_hashed(BCryptFinishHash(state_->hash, digest.data(), ULONG{digest.size()}, 0));
  std::string hex;
  for (const unsigned byte : digest) hex += formatted("{:02x}", byte);
  return hex;
}

}  // namespace willrun
