// willrun._core. Reports cross as the plain lists and dicts of their JSON, so that the Python API
// and --json cannot differ, and `import willrun` needs no module of the standard library for that.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "app/inspect.h"
#include "app/package_names.h"
#include "app/session.h"
#include "app/user_catalog.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/without_login.h"
#include "catalog/bounds.h"
#include "fs/disk.h"
#include "pyenv/known/torch.h"
#include "python/interruptible.h"
#include "python/routing.h"
#include "python/static/bindings.h"
#include "python/texts.h"
#include "query/queries.h"
#include "report/json.h"
#include "report/text.h"

namespace nb = nanobind;

namespace willrun {
namespace {

using Paths = std::vector<nb::bytes>;

nb::object to_python(const Json& value) {
  if (value.is_object()) {
    nb::dict object;
    for (const auto& item : value.items()) object[item.key().c_str()] = to_python(item.value());
    return object;
  }
  if (value.is_array()) {
    nb::list list;
    for (const Json& item : value) list.append(to_python(item));
    return list;
  }
  if (value.is_string()) return nb::cast(value.get<std::string>());
  if (value.is_boolean()) return nb::bool_(value.get<bool>());
  return value.is_null() ? nb::none() : nb::cast(value.get<uint64_t>());
}

/// A report's JSON, with its text as one more field.
template <typename Report>
Json document_of(const Report& report) {
  Json document = Json::parse(to_json(report));
  document["text"] = to_text(report, {});
  return document;
}

template <typename Make>
nb::object report_from(const Make& make) {
  return to_python(interruptibly([&] { return document_of(make()); }));
}

size_t index_of(const Device* device, const Session& session) {
  return static_cast<size_t>(device - session.machine().devices.data());
}

nb::object check(const Session& session, const Paths& paths, bool strict, const Paths& packages,
                 const Paths& ignored, bool may_download, const Paths& extras,
                 const Paths& groups) {
  const LockOptions locks{.may_download = may_download,
                          .choice = {texts_of(extras), texts_of(groups)}};
  const std::vector<std::string> only = split_package_names(texts_of(packages));
  const std::vector<std::string> all_but = split_package_names(texts_of(ignored));
  Verdict verdict = Verdict::Unknown;
  const nb::object document = report_from([&, names = texts_of(paths)] {
    CheckReport report = session.check(names, strict, only, all_but, locks);
    if (!report.survey) verdict = worst_verdict(report.results);
    // A snapshot that could not be read is a machine that was not judged.
    if (!report.errors.empty()) verdict = std::max(verdict, Verdict::Unknown);
    return report;
  });
  document["verdict"] = std::string(verdict_id(verdict));
  document["ok"] = verdict == Verdict::Runs || (verdict == Verdict::Jit && !strict);
  return document;
}

/// The report, and the index of the choice, whose name may not be UTF-8.
nb::object pick(const Session& session, const Paths& candidates, bool may_download) {
  const std::vector<std::string> names = texts_of(candidates);
  std::optional<size_t> chosen;
  const nb::object document = report_from([&] {
    PickReport report = session.pick(names, {.may_download = may_download});
    if (report.has_choice)
      chosen =
          std::ranges::find(names, report.candidates.front().path, without_login) - names.begin();
    return report;
  });
  return nb::make_tuple(document, chosen);
}

/// The usable install, and for each AMD device its index and why it is left out.
nb::object rocm(const Session& session, const nb::bytes& chosen, const nb::bytes& application,
                uint64_t least_memory) {
  const auto installs =
      interruptibly([&, where = std::pair(text_of(chosen), text_of(application))] {
        return session.rocm(where.first, where.second);
      });
  if (installs.empty() || !installs.back().lacks.empty()) return nb::none();
  const RocmInstall& install = installs.back();
  std::vector<std::pair<size_t, std::string>> reasons;
  for (const Device& device : session.machine().devices) {
    if (device.vendor == Vendor::Amd)
      reasons.emplace_back(
          index_of(&device, session),
          valid_utf8(why_rocm_leaves_out(device, install, least_memory, session.catalog())));
  }
  return nb::make_tuple(nb::bytes(install.folder.data(), install.folder.size()), install.version,
                        install.targets, reasons);
}

std::vector<size_t> visible(const Session& session, const std::optional<std::string>& vendor) {
  const auto known = vendor ? vendor_from_id(*vendor) : std::nullopt;
  if (vendor && !known) throw Error(formatted("there is no vendor \"{}\"", *vendor));
  std::vector<size_t> indices;
  for (const Device* device :
       known ? visible_devices(session.machine(), *known) : working_devices(session.machine()))
    indices.push_back(index_of(device, session));
  return indices;
}

std::vector<std::pair<int, int>> capabilities(const Session& session) {
  std::vector<std::pair<int, int>> pairs;
  for (const CudaArch arch : compute_capabilities(session.machine()))
    pairs.emplace_back(arch.major(), arch.minor());
  return pairs;
}

nb::object torch_build(const nb::bytes& site) {
  Package torch{.site = text_of(site)};
  const auto build = read_torch_build(*disk(), torch);
  if (!build) return nb::none();
  const auto toolkit =
      build->vendor == Vendor::Intel ? std::nullopt : Version::leading(build->toolkit);
  return nb::make_tuple(
      valid_utf8(torch.version),
      build->vendor ? nb::cast(std::string(vendor_id(*build->vendor))) : nb::none(),
      toolkit ? nb::cast(std::pair(toolkit->major, toolkit->minor)) : nb::none(),
      toolkit ? nb::cast(formatted("{}{}", toolkit->major, toolkit->minor)) : nb::none());
}

void bind_session(nb::module_& module) {
  nb::class_<Session>(module, "Session")
      .def("__init__",
           [](Session* self, const Paths& names) {
             new (self)
                 Session(interruptibly([texts = texts_of(names)] { return Session(texts); }));
           })
      .def("with_fresh_memory",
           [](const Session& self) {
             return interruptibly([&] { return self.with_fresh_memory(); });
           })
      .def("devices", [](const Session& self) { return to_python(document_of(self.found())); })
      .def("check", check)
      .def("pick", pick)
      .def("rocm", rocm)
      .def("visible", visible, nb::arg("vendor").none())
      .def("compute_capabilities", capabilities)
      .def("all_have", [](const Session& self,
                          const std::string& feature) { return all_have(self.machine(), feature); })
      .def(
          "meets",
          [](const Session& self, std::optional<size_t> index, const std::string& bounds) {
            return meets(index ? self.machine().devices.at(*index) : Device{}, bounds,
                         self.catalog());
          },
          nb::arg("device").none(), nb::arg("bounds"))
      .def("unmet",
           [](const Session& self, std::vector<std::string> features, std::string arch,
              std::string vendor, uint64_t memory, uint64_t count) {
             return valid_utf8(unmet_needs(
                 self.machine(),
                 {std::move(features), std::move(arch), std::move(vendor), memory, count},
                 self.catalog()));
           })
      .def("runs", [](const Session& self, const std::string& targets) {
        return std::string(verdict_id(judge_targets(targets, self.machine(), self.catalog())));
      });
}

/// Every failure becomes the one exception, whose message may hold any bytes of a file's name.
void bind_error(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "willrun.Error", "Something that willrun was given cannot be read.", nullptr, nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetString(static_cast<PyObject*>(python_type), printable(error.what()).c_str());
        }
      },
      type.ptr());
}

}  // namespace
}  // namespace willrun

// NOLINTNEXTLINE: the macro's expansion is nanobind's.
NB_MODULE(_core, module) {
  using namespace willrun;
  nb::set_leak_warnings(false);  // the cached machine lives as long as the interpreter
  module.attr("version") = WILLRUN_VERSION;
  bind_error(module);
  bind_session(module);
#ifndef _WIN32
  bind_routing(module);
  python::bind_static_runtime(module);
#endif
  module.def("torch_build", torch_build);
  module.def("inspect", [](const Paths& paths) {
    return report_from([names = texts_of(paths)] {
      InspectReport report = inspect(names, load_user_catalog(""));
      throw_if_any(report.errors);
      return report;
    });
  });
}
