#include <gtest/gtest.h>

#include "base/error.h"
#include "base/format.h"
#include "base/without_login.h"
#include "image/credentials.h"
#include "image/reference.h"

namespace willrun {
namespace {

TEST(ImageReference, FillsInWhatAShortNameLeavesOut) {
  const auto parts = [](const std::string& text) {
    const auto name = ImageReference::parse(text);
    return formatted("{} {} {} {}", name.registry, name.repository, name.tag, name.digest);
  };
  const std::string digest = "sha256:" + std::string(64, 'a');
  EXPECT_EQ(parts("ubuntu"), "docker.io library/ubuntu latest ");
  EXPECT_EQ(parts("localhost:5000"), "docker.io library/localhost 5000 ");
  EXPECT_EQ(parts("index.docker.io/a:V_1.0"), "docker.io library/a V_1.0 ");
  EXPECT_EQ(parts("a/b__c/d--e.f"), "docker.io a/b__c/d--e.f latest ");
  EXPECT_EQ(parts("localhost/a@" + digest), "localhost a  " + digest);
  EXPECT_EQ(parts("[::1]:5000/a:1@" + digest), "[::1]:5000 a 1 " + digest);
  EXPECT_EQ(parts("Host/a"), "host a latest ");
}

TEST(ImageReference, RefusesWhatCouldChangeTheRequest) {
  for (const auto* text : {"",
                           "/a",
                           "a/",
                           "a//b",
                           "h.example/",
                           "h.example/../a",
                           "h.example/a?b",
                           "h.example#/a",
                           "h.example:x/a",
                           "a:",
                           "a:-b",
                           "a:b/c:d",
                           "a:b:c",
                           "a b",
                           "a..b",
                           "a___b",
                           "a-",
                           "Ab",
                           "a@",
                           "a@sha256:12",
                           "u:p@h.example/a",
                           "https://h.example/a"}) {
    EXPECT_THROW(ImageReference::parse(text), Error) << text;
  }
}

TEST(ImageReference, IsShownWithoutALogin) {
  EXPECT_EQ(without_login("docker://u:p@/w@h.example/a@sha256:1"),
            "docker://***@h.example/a@sha256:1");
  for (const auto* path : {"docker://h.example/a@sha256:1", "docker://a@sha256:1", "u@h/a"})
    EXPECT_EQ(without_login(path), path);
}

TEST(Url, IsShownWithoutItsSecrets) {
  EXPECT_EQ(without_login("https://u:p@h.example/a.whl?s=1#sha256=0"),
            "https://***@h.example/a.whl?***");
  EXPECT_EQ(without_login("pypi:a @ https://t@h.example/a.whl#sha256=0"),
            "pypi:a @ https://***@h.example/a.whl");
  EXPECT_EQ(without_login("https://u:p/@w@h.example/a.whl"), "https://***@h.example/a.whl");
  EXPECT_EQ(without_login("https://u:p?w@h.example/a.whl"), "https://***");
  for (const auto* path : {"https://h.example/a.whl", "file:///home/a@b/a.whl", "a@b?c#d"})
    EXPECT_EQ(without_login(path), path);
}

TEST(LoginSettings, ChoosesTheKeyThatFitsBest) {
  constexpr std::string_view kFile = R"({"auths": {
    "https://index.docker.io/v1/": {"auth": "hub"},
    "h.example/team/app": {"auth": "app"}, "h.example/team": {"auth": "team"},
    "http://h.example/v2/": {"auth": "url"}, "h.example": {"auth": "host"},
    "h.example:5000": {}, "https://h.example:5000": {"Auth": "po\nrt"}}})";
  const auto login = [&](std::string_view name) {
    const auto settings = LoginSettings::parse(kFile, ImageReference::parse(name));
    return settings.login.value_or(RegistryLogin{}).basic;
  };
  EXPECT_EQ(login("ubuntu"), "Basic hub");
  EXPECT_EQ(login("h.example/team/app"), "Basic app");
  EXPECT_EQ(login("h.example/team/apple"), "Basic team");
  EXPECT_EQ(login("h.example/teams/app"), "Basic host");
  EXPECT_EQ(login("h.example:5000/team/app"), "Basic port");
  EXPECT_EQ(login("h.example.org/team/app"), "");
}

TEST(LoginSettings, PrefersARegistrysOwnHelper) {
  constexpr std::string_view kFile =
      R"({"credsStore": "all", "credHelpers": {"a.example": "own", "b.example": "",
                                               "c.example": "../x"}})";
  const auto helper = [&](std::string_view name) {
    return LoginSettings::parse(kFile, ImageReference::parse(name)).helper;
  };
  EXPECT_EQ(helper("a.example/x"), "own");
  EXPECT_EQ(helper("b.example/x"), "");
  EXPECT_EQ(helper("d.example/x"), "all");
  EXPECT_THROW(helper("c.example/x"), Error);
}

}  // namespace
}  // namespace willrun
