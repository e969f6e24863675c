// The same image and machine can fail in one mode of NVIDIA's toolkit and run in another, and
// nothing says which mode will be used. So each mode is followed to its first fault. The image
// fails only if every mode has a sure one; otherwise the verdict is unknown, and the fix makes it
// run in all of them.

#include "judge/container/nvidia_start.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "judge/container/libcuda.h"

namespace willrun {
namespace {

constexpr const char* kCapabilities = "NVIDIA_DRIVER_CAPABILITIES";

/// The toolkit itself quotes no more; NVIDIA's images have some fifty alternatives.
std::string first_alternative(std::string_view expression) {
  constexpr size_t kLongest = 80;
  expression = trim(expression);
  return std::string(expression.substr(0, std::min(expression.find(' '), kLongest)));
}

struct Refusal {
  const StartRequirement* requirement = nullptr;
  std::optional<Truth> is_met;  // empty where it cannot be read

  [[nodiscard]] bool is_sure() const { return is_met != Truth::Maybe; }
};

/// A driver that is not known is taken to be new enough.
std::optional<Refusal> find_refusal(const StartFacts& start, StartMode mode,
                                    const NvidiaHost& host) {
  std::optional<Refusal> doubt;
  if (mode != StartMode::Hook && mode != StartMode::Csv) return doubt;
  for (const StartRequirement& requirement : start.requirements) {
    const Refusal refusal{&requirement, meets(host, requirement.expression)};
    if (refusal.is_met == Truth::Yes) continue;
    if (refusal.is_sure()) return refusal;
    if (!doubt && host.is_driver_known()) doubt = refusal;
  }
  return doubt;
}

bool starts_in(const StartFacts& start, StartMode mode, const NvidiaHost& host) {
  const auto refusal = find_refusal(start, mode, host);
  return !refusal || !refusal->is_sure();
}

Fix image_fix(std::string text, std::vector<Action> actions) {
  return {.text = std::move(text),
          .actions = std::move(actions),
          .keeps_build = true,
          .is_for_dockerfile = true};
}

class NvidiaStart {
 public:
  NvidiaStart(Result& result, bool uses_cuda, const StartFacts& start, const NvidiaHost& host,
              const Catalog& catalog)
      : result_(&result),
        uses_cuda_(uses_cuda),
        start_(&start),
        host_(&host),
        catalog_(&catalog),
        modes_(start_modes(start, host)) {}

  void run() && {
    bool all_fail = true;
    for (const StartMode mode : modes_) all_fail = follow(mode) && all_fail;
    std::vector<Finding> findings;
    for (auto& [finding, modes, is_reached] : found_) {
      if (!is_reached) continue;
      if (finding.effect == Effect::Fails && !all_fail) finding.effect = Effect::Unknown;
      if (finding.effect == Effect::Unknown) finding.severity = Severity::Warning;
      if (finding.effect == Effect::Fails) finding.severity = Severity::Error;
      if (modes.size() < modes_.size()) finding.message += only_in(modes.front());
      findings.push_back(std::move(finding));
    }
    // What is wrong with the contents is wrong in every mode, so it stays first.
    append(result_->findings, std::move(findings));
    if (result_->verdict() == Verdict::Fails) {
      result_->least_driver.clear();
    } else if (!host_->is_driver_known() && start_->engine == Engine::Oci) {
      add_least_driver();
    }
  }

 private:
  struct Found {
    Finding finding;
    std::vector<StartMode> modes;
    bool is_reached = false;  // in some mode, no other fault comes first
  };

  static const char* only_in(StartMode mode) {
    return mode == StartMode::Hook
               ? ". This happens with the toolkit's hook, as older releases of it and of Docker "
                 "use, and not with CDI"
               : ". This happens with CDI, which Podman and newer releases of Docker and the "
                 "toolkit use";
  }

  /// Returns whether the mode is sure to fail.
  bool follow(StartMode mode) {
    bool fails = false;
    const auto add = [&](Finding finding, bool is_reached) {
      fails = fails || finding.effect == Effect::Fails;
      Found* same = find_first(
          found_, [&](const Found& each) { return each.finding.identity() == finding.identity(); });
      if (same == nullptr) same = &found_.emplace_back(Found{std::move(finding)});
      same->modes.push_back(mode);
      same->is_reached = same->is_reached || is_reached;
    };
    if (const auto refusal = find_refusal(*start_, mode, *host_))
      add(refused(*refusal, mode), true);
    // It has a fix of its own, so it is worth telling beside a refusal.
    if (const auto fault = mode == StartMode::Hook ? judge_capabilities() : std::nullopt)
      add(*fault, true);
    const auto loaded = loaded_libcuda(*start_, mode, *host_, *catalog_);
    if (loaded && uses_cuda_) add(judge_libcuda(*loaded), !fails);
    return fails;
  }

  /// Whether the contents would be served by the host's own libcuda.
  [[nodiscard]] bool suits_own_driver() const {
    return Version::leading(result_->least_driver) <= host_->driver.high &&
           std::ranges::none_of(result_->findings, [](const Finding& finding) {
             return finding.is(Trait::AboutDriver) && finding.effect >= Effect::Unknown;
           });
  }

  /// The driver from which on the toolkit neither refuses the image nor turns on a libcuda that the
  /// GPU cannot use. Empty where any will do, or none.
  [[nodiscard]] std::string least_to_start() const {
    const CudaRelease* release = least_release(*host_, start_->requirements, *catalog_);
    std::string least = release != nullptr ? release->linux_driver : "";
    for (const LibcudaCopy& copy : start_->libcudas) {
      const bool matters = uses_cuda_ && copy.is_toolkits && !start_->path_leads_to_driver &&
                           !host_->is_windows && serves_brand(copy, *host_) != Truth::Yes;
      const std::string outgrown = matters ? outgrowing(copy) : "";
      if (Version::parse(outgrown) > Version::parse(least)) least = outgrown;
    }
    return least;
  }

  /// The first driver beside which the toolkit leaves `copy` alone, if the GPU can have it.
  [[nodiscard]] std::string outgrowing(const LibcudaCopy& copy) const {
    const auto last = last_level_for(*catalog_, host_->device);
    if (last && level_of(copy, *catalog_) > last) return {};
    return copy.note ? copy.version : copy.version.substr(0, copy.version.find('.'));
  }

  /// A Jetson's drivers and those of Windows are numbered in other ways.
  [[nodiscard]] std::string in_words(const std::string& driver) const {
    if (!host_->is_jetson && !host_->is_windows) return "driver " + driver;
    return formatted("a CUDA {} driver",
                     nvidia_driver(*catalog_, driver).level.value_or(Version{}).text());
  }

  [[nodiscard]] std::vector<Fix> update_to(const std::string& driver) const {
    if (driver.empty() || nvidia_driver(*catalog_, driver).level < host_->cuda.low) return {};
    return {{formatted("Install {} or newer on the host", in_words(driver)), {}, true}};
  }

  /// One change that makes the image start in every mode, since taking away a refusal alone may
  /// only lead to a libcuda that does not work.
  [[nodiscard]] std::optional<Fix> cure_in_image() const {
    std::vector<Action> actions;
    std::vector<const LibcudaCopy*> unfit;
    bool is_refused = false;
    for (const StartMode mode : modes_) {
      is_refused = is_refused || find_refusal(*start_, mode, *host_).has_value();
      const auto loaded = loaded_libcuda(*start_, mode, *host_, *catalog_);
      if (uses_cuda_ && loaded && loaded->fit != LibcudaFit::Lifts) add_unique(unfit, loaded->copy);
    }
    // A newer libcuda may be all that lets the contents run.
    const bool needs_lift = std::ranges::any_of(unfit, [&](const LibcudaCopy* copy) {
      return Version::parse(copy->version) > host_->driver.high;
    });
    const bool is_lifted = result_->device && result_->device->driver.own_level && unfit.empty();
    if (!suits_own_driver() && (needs_lift || (is_refused && !is_lifted))) return std::nullopt;
    if (is_refused) actions.emplace_back(SetVariable{"NVIDIA_DISABLE_REQUIRE", "1"});
    for (const LibcudaCopy* copy : unfit)
      append(actions, keep_from_loading(*copy, *start_, *host_));
    if (unfit.empty())
      return image_fix("Turn the check off, in the image or with -e NVIDIA_DISABLE_REQUIRE=1",
                       actions);
    return image_fix(is_refused ? "Turn the toolkit's check off, and let the host's libcuda load"
                                : "Let the host's libcuda load",
                     actions);
  }

  [[nodiscard]] std::vector<Fix> fixes_with(std::vector<Fix> updates) const {
    if (const auto cure = cure_in_image()) updates.insert(updates.begin(), *cure);
    return updates;
  }

  [[nodiscard]] Finding refused(const Refusal& refusal, StartMode mode) const {
    const auto& [variable, expression] = *refusal.requirement;
    const Device& device = host_->device;
    const std::string quoted = first_alternative(expression);
    std::string why = formatted("it cannot read {}, which gives \"{}\"", variable, quoted);
    std::vector<Fix> updates;
    if (refusal.is_met) {
      const std::string driver = describe_driver(device);
      why = formatted("{} asks for {}{}, and the machine has {}{}{}", variable, quoted,
                      contains(trim(expression), ' ') ? " or one of its exceptions" : "",
                      device.name.empty() ? device.arch : device.name,
                      driver.empty() ? "" : " with ", driver);
      if (least_release(*host_, start_->requirements, *catalog_) != nullptr)
        updates = update_to(least_to_start());
    }
    std::vector<Fix> fixes = fixes_with(std::move(updates));
    if (fixes.empty()) fixes = {{"Start from a base image for an older CUDA"}};
    return make_finding(Code::RefusedAtStart, refusal.is_sure() ? Effect::Fails : Effect::Unknown,
                        "",
                        formatted("NVIDIA's container toolkit {} to start the image{}: {}",
                                  refusal.is_sure() ? "refuses" : "may refuse",
                                  mode == StartMode::Csv ? " in its CSV mode" : "", why),
                        std::move(fixes))
        .about(variable);
  }

  [[nodiscard]] std::optional<Finding> judge_capabilities() const {
    constexpr std::array<std::string_view, 7> kKnown = {
        "compute", "compat32", "graphics", "utility", "video", "display", "ngx"};
    const std::vector<std::string>& asked = start_->capabilities;
    if (asked.empty() || contains(asked, "all")) return std::nullopt;
    const auto is_unknown = [&](const std::string& name) { return !contains(kKnown, name); };
    std::vector<std::string> better = asked;
    std::erase_if(better, is_unknown);
    add_unique(better, "compute");
    const std::string value = join(better, ",");
    const Fix fix = image_fix(formatted("Set it in the image, or start the container with -e {}={}",
                                        kCapabilities, value),
                              {SetVariable{kCapabilities, value}});
    if (const std::string* unknown = find_first(asked, is_unknown)) {
      return make_finding(Code::RefusedAtStart, Effect::Fails, "",
                          formatted("NVIDIA's container toolkit refuses to start the image: {} "
                                    "names \"{}\", which is no capability",
                                    kCapabilities, first_alternative(*unknown)),
                          {fix})
          .about(kCapabilities);
    }
    // The video codecs need libcuda, and so bring it.
    if (!uses_cuda_ || contains(asked, "compute") || contains(asked, "video")) return std::nullopt;
    return make_finding(Code::DriverNotMounted, Effect::Fails, "",
                        formatted("{} does not name compute, so the container gets no libcuda",
                                  kCapabilities),
                        {fix})
        .about(kCapabilities);
  }

  [[nodiscard]] bool is_lifted_wherever_it_starts() const {
    return std::ranges::all_of(modes_, [&](StartMode mode) {
      const auto loaded = loaded_libcuda(*start_, mode, *host_, *catalog_);
      return !starts_in(*start_, mode, *host_) || (loaded && may_lift(loaded->fit));
    });
  }

  [[nodiscard]] Finding judge_libcuda(const LoadedLibcuda& loaded) const {
    Finding finding = describe_libcuda(loaded, *host_, *catalog_);
    const LibcudaCopy& copy = *loaded.copy;
    if (loaded.fit == LibcudaFit::Lifts) {
      if (suits_own_driver() || is_lifted_wherever_it_starts() || copy.folder.empty())
        return finding;
      finding.effect = Effect::Unknown;
      finding.fixes = {
          image_fix("Make it load in every mode",
                    {PrependToVariable{"LD_LIBRARY_PATH", copy.folder,
                                       value_in(start_->variables, "LD_LIBRARY_PATH").empty()}})};
      return finding;
    }
    finding.severity = Severity::Warning;
    if (cannot_work(loaded.fit)) {
      finding.effect = Effect::Fails;
    } else if (loaded.fit != LibcudaFit::Same && host_->is_driver_known() && !host_->is_jetson) {
      finding.effect = Effect::Unknown;
    }
    // With a newer driver the toolkit leaves its copy alone, but a search path does not.
    const bool is_outgrown =
        loaded.route == LoadedLibcuda::Route::Toolkit && copy.listed_in.empty();
    finding.fixes = fixes_with(is_outgrown ? update_to(outgrowing(copy)) : std::vector<Fix>());
    if (finding.fixes.empty()) {
      finding.fixes = {image_fix("Update the host's driver, and let its libcuda load",
                                 keep_from_loading(copy, *start_, *host_))};
    }
    return finding;
  }

  void add_least_driver() {
    const std::string least = least_to_start();
    if (Version::parse(least) <= Version::leading(result_->least_driver)) return;
    if (!host_->is_jetson && !host_->is_windows) result_->least_driver = least;
    result_->findings.push_back(
        {.code = Code::LeastDriver,
         .message = formatted("to start in every mode of NVIDIA's container toolkit, the image "
                              "needs {} or newer",
                              in_words(least)),
         .subject = "start"});
  }

  Result* result_;
  bool uses_cuda_;
  const StartFacts* start_;
  const NvidiaHost* host_;
  const Catalog* catalog_;
  std::vector<StartMode> modes_;
  std::vector<Found> found_;
};

}  // namespace

Driver driver_inside(const StartFacts& start, const NvidiaHost& host, const Catalog& catalog) {
  Driver driver = host.device.driver;
  driver.idle_compat.reset();
  if (!driver.level) return driver;
  for (const StartMode mode : start_modes(start, host)) {
    const auto loaded = loaded_libcuda(start, mode, host, catalog);
    if (loaded && may_lift(loaded->fit) && starts_in(start, mode, host))
      driver.level = std::max(driver.level, level_of(*loaded->copy, catalog));
  }
  if (driver.level > host.device.driver.level) driver.own_level = host.device.driver.level;
  std::optional<Version> best = driver.level;
  for (const LibcudaCopy& copy : start.libcudas) {
    const auto level = level_of(copy, catalog);
    if (!level || level <= best || copy.folder.empty() ||
        fit_of(copy, start, host, catalog) != LibcudaFit::Lifts)
      continue;
    driver.idle_compat = IdleCompat{copy.folder, *level};
    best = level;
  }
  return driver;
}

void judge_nvidia_start(Result& result, bool uses_cuda, const StartFacts& start,
                        const NvidiaHost& host, const Catalog& catalog) {
  NvidiaStart(result, uses_cuda, start, host, catalog).run();
}

}  // namespace willrun
