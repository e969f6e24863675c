#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/credentials.h"
#include "image/reference.h"
#include "net/http.h"

namespace willrun {

/// Requests to one repository, with whatever authentication it demands. Threads may share it.
class RegistrySession {
 public:
  enum class Kind : uint8_t { Manifest, Blob };

  RegistrySession(ImageReference reference, const Variables& variables);

  /// A 200 or a 206 for a tag or a digest. Throws Error for anything else.
  HttpResponse get(Kind kind, const std::string& name, const std::vector<std::string>& headers);

 private:
  enum class Scheme : uint8_t { Undecided, Https, Http };

  HttpResponse send(const std::string& target, HttpRequest& request);

  // These need the mutex. Each of the first three says whether there is a new authorization.
  bool answer_refusal(const HttpResponse& refusal, bool has_renewed);
  bool log_in();
  bool renew_token();
  [[nodiscard]] HttpRequest token_request() const;
  [[nodiscard]] std::string explain_denial() const;

  ImageReference reference_;
  Variables variables_;
  HttpClient client_;
  std::atomic<Scheme> scheme_ = Scheme::Undecided;

  std::mutex mutex_;
  Challenge challenge_;                // without a scheme until the registry has sent one
  std::optional<LoginSearch> search_;  // none while we are anonymous
  std::string authorization_;
  std::chrono::steady_clock::time_point renewed_at_;
};

// What the body of an answer holds; empty where it has no such thing.

std::string token_in_answer(std::string_view body);
std::string code_in_refusal(std::string_view body);

}  // namespace willrun
