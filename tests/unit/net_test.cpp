#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/cancellation.h"
#include "base/parallel.h"
#include "base/text.h"
#include "host/files.h"
#include "host/piped_child.h"
#include "host/process.h"
#include "net/download.h"
#include "net/headers.h"
#include "net/http.h"
#include "net/url.h"
#include "property.h"

namespace willrun {
namespace {

TEST(Url, IsWrittenAnewFromItsParts) {
  EXPECT_EQ(Url::parse("HTTPS://Host.Example:443").text(), "https://host.example/");
  EXPECT_EQ(Url::parse("http://[::1]:5000?a=b#c").text(), "http://[::1]:5000/?a=b");
  EXPECT_EQ(Url::parse("http://h/a b\n\xc3\xa9%2F").target, "/a%20b%0A%C3%A9%2F");
  for (const auto* text : {"", "h/x", "file:///x", "ftp://h/", "http://", "http://u:p@h/",
                           "http://h\\x/", "http://h:0", "http://h:65536", "http://h:",
                           "http://[x]", "http://[::1", "http://%68/", "http://a b/"}) {
    EXPECT_THROW(Url::parse(text), Error) << text;
  }
}

TEST(Url, ResolvesALocation) {
  const Url base = Url::parse("https://a:1/b/c?q=/x");
  EXPECT_EQ(base.resolve("g").text(), "https://a:1/b/g");
  EXPECT_EQ(base.resolve("/g?u=http://z").text(), "https://a:1/g?u=http://z");
  EXPECT_EQ(base.resolve("?y").text(), "https://a:1/b/c?y");
  EXPECT_EQ(base.resolve("//g/h").text(), "https://g/h");
  EXPECT_TRUE(base.resolve("https://A:1/").has_origin_of(base));
  for (const auto* other : {"http://a:1/", "https://a/", "https://b.a:1/"})
    EXPECT_FALSE(base.resolve(other).has_origin_of(base)) << other;
}

TEST(Url, KnowsLoopbackByItsSpelling) {
  for (const std::string host : {"localhost", "127.0.0.1", "127.9.0.255", "[::1]"})
    EXPECT_TRUE(Url::parse("http://" + host).is_loopback()) << host;
  for (const std::string host :
       {"localhost.example", "127.0.0.1.example", "127.0.0.example", "127.0.0.09", "127.0.0.256"})
    EXPECT_FALSE(Url::parse("http://" + host).is_loopback()) << host;
}

TEST(ResponseHead, ReadsSeveralChallenges) {
  const auto challenges =
      ResponseHead::parse(
          "HTTP/2 401 \r\nWWW-Authenticate: Negotiate, Basic realm=\"a, \\\"b\\\"\"\r\n"
          "www-authenticate: BEARER Realm = \"https://h/t\",\r\n service=s,scope=\"r:x:a,b\"\r\n")
          .challenges();
  ASSERT_EQ(challenges.size(), 3U);
  EXPECT_EQ(challenges[1].parameter("realm"), "a, \"b\"");
  EXPECT_EQ(challenges[2].scheme, "bearer");
  const std::map<std::string, std::string> expected = {
      {"realm", "https://h/t"}, {"service", "s"}, {"scope", "r:x:a,b"}};
  EXPECT_EQ(challenges[2].parameters, expected);
  EXPECT_THROW(ResponseHead::parse("SSH-2.0 200\r\n"), Error);
}

TEST(ResponseHead, ReadsRetryAfterAsSecondsOrADate) {
  const auto wait = [](const std::string& headers) {
    const std::chrono::sys_seconds now{std::chrono::seconds(784111777)};  // 08:49:37 of that day
    const auto asked = ResponseHead::parse("HTTP/1.1 429 X\n" + headers).retry_after(now);
    return asked.value_or(std::chrono::seconds(-1)).count();
  };
  EXPECT_EQ(wait("Retry-After: 7"), 7);
  EXPECT_EQ(wait("Retry-After: Sun, 06 Nov 1994 08:50:00 GMT"), 23);
  EXPECT_EQ(wait("Retry-After: Sun, 06 Nov 1994 08:00:00 GMT"), 0);
  EXPECT_EQ(wait("Retry-After: Sat, 01 Jan 2000 00:00:04 GMT\nDate: Fri, 31 Dec 1999 23:59:59 GMT"),
            5);
  EXPECT_EQ(wait("Retry-After: Sun, 31 Nov 1994 08:50:00 GMT"), -1);
  EXPECT_EQ(wait("Retry-After: -3"), -1);
}

TEST(Authorization, IsBase64WithEachKindOfPadding) {
  EXPECT_EQ(basic_authorization("Aladdin", "open sesame"), "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
  EXPECT_EQ(basic_authorization("a", "b"), "Basic YTpi");
  EXPECT_EQ(basic_authorization("a", "\xff\xfe\xfb"), "Basic YTr//vs=");
}

#ifndef _WIN32

std::chrono::steady_clock::time_point far_deadline() {
  return std::chrono::steady_clock::now() + std::chrono::minutes(5);
}

std::string output_of(host::PipedChild& child) {
  std::string output;
  std::array<char, 4096> block{};
  while (const size_t length = child.read(block, far_deadline()).value_or(0))
    output.append(block.data(), length);
  return output;
}

TEST(PipedChild, PassesMoreThanAPipeHoldsOnSeveralThreads) {
  run_in_parallel(4, 4, [](size_t index) {
    const std::string input(3U << 20U, static_cast<char>('a' + index));
    host::PipedChild child("/bin/sh", {"-c", "head -c 200000 /dev/zero >&2; cat; exit 7"},
                           host::environment(), input);
    EXPECT_TRUE(output_of(child) == input);
    EXPECT_EQ(child.status(), 7);
    EXPECT_EQ(child.errors().size(), host::PipedChild::kMostErrorBytes);
  });
}

TEST(PipedChild, NeedNotReadItsInput) {
  host::PipedChild child("/bin/sh", {"-c", "exec <&-; echo no; kill -9 $$"}, {},
                         std::string(1U << 20U, 'x'));
  EXPECT_EQ(output_of(child), "no\n");
  EXPECT_EQ(child.status(), 128 + SIGKILL);
  EXPECT_THROW(host::PipedChild("/no/such/program", {}, {}, ""), Error);
}

TEST(PipedChild, IsGoneAfterACancelledWait) {
  std::array<char, 64> block{};
  std::string process;
  {
    host::PipedChild child("/bin/sh", {"-c", "echo $$; exec sleep 600"}, host::environment(), "");
    const size_t length = child.read(block, far_deadline()).value_or(0);
    process = "/proc/" + std::string(trim({block.data(), length}));
    EXPECT_EQ(child.read(block, std::chrono::steady_clock::now()), std::nullopt);
    EXPECT_TRUE(host::exists(process));

    CancellationFlag flag = false;
    const CancellationScope scope(&flag);
    const std::jthread canceller([&] { flag = true; });
    EXPECT_THROW(child.read(block, far_deadline()), Cancelled);
  }
  EXPECT_FALSE(host::exists(process));
}

/// Stands in for curl, and serves ranges of the file beside it.
constexpr std::string_view kCurlOfOneFile = R"sh(#!/bin/sh
file=${0%/*}/file
from=$(sed -n 's/.*Range: bytes=\([0-9]*\)-.*/\1/p')
size=$(wc -c <"$file")
printf 'HTTP/1.1 103 Early Hints\r\n\r\n'
printf 'HTTP/2 206 \r\ncontent-range: bytes %d-%d/%d\r\n\r\n' "${from:-0}" $((size - 1)) "$size"
exec tail -c +$((${from:-0} + 1)) "$file"
)sh";

TEST(Download, ReadsInAnyOrderAndInOneRequestFromFrontToBack) {
  namespace files = std::filesystem;
  const std::string folder = host::draft_path(host::real_path(testing::TempDir()) + "/");
  std::string content;
  for (int number = 0; content.size() < 7U << 20U; ++number) content += std::to_string(number);
  host::make_folder(folder);
  host::write_file(folder + "/file", content);
  host::write_file(folder + "/curl", kCurlOfOneFile);
  files::permissions(folder + "/curl", files::perms::owner_all);

  const HttpClient client(Variables{{"PATH", folder + ":" + host::variable_text("PATH")}});
  ASSERT_EQ(host::find_program("curl", {{"PATH", folder}}), folder + "/curl");
  size_t requests = 0;
  uint64_t reported = 0;
  const auto source = open_download(
      [&](const std::vector<std::string>& headers) {
        ++requests;
        return client.send({.url = Url::parse("https://127.0.0.1:1/file"), .headers = headers});
      },
      content.size(), [&](uint64_t bytes) { reported += bytes; });

  for (size_t at = 0; at < content.size(); at += 300'000)
    ASSERT_TRUE(source->peek(at, 1'300'000).text() == content.substr(at, 1'300'000)) << at;
  EXPECT_EQ(requests, 1U);
  EXPECT_EQ(reported, content.size());

  expect_property(
      [&] {
        const auto at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, content.size()));
        const auto size = *rc::gen::inRange<size_t>(0, 2U << 20U);
        RC_ASSERT(source->peek(at, size).text().compare(content.substr(at, size)) == 0);
      },
      30);
  files::remove_all(folder);
}

#endif

}  // namespace
}  // namespace willrun
