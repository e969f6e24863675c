// The rules of the willrun backend. Text that may hold a file's name crosses as bytes.

#include "python/routing.h"

#include <memory>
#include <utility>

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "app/route.h"
#include "app/user_catalog.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"
#include "python/texts.h"
#include "report/commands.h"

namespace nb = nanobind;

namespace willrun {
namespace {

using Functions = std::vector<std::pair<nb::bytes, nb::bytes>>;  // names and files
/// As PyTorch names it; and for a GPU its target or else its Intel PCI id, and its product.
using DeviceFacts = std::tuple<std::string, std::string, uint64_t, std::string>;
using TriedRule = std::tuple<std::string, std::string, bool>;  // source, text, whether it matched

nb::object to_python(const SettingValue& value) {
  switch (value.type) {
    case SettingValue::Type::None: return nb::none();
    case SettingValue::Type::Bool: return nb::bool_(value.text == "True");
    case SettingValue::Type::Int: return nb::int_(nb::cast(value.text));
    case SettingValue::Type::Float: return nb::float_(nb::cast(value.text));
    default:
      return nb::steal(PyUnicode_DecodeFSDefaultAndSize(value.text.data(), std::ssize(value.text)));
  }
}

nb::dict to_python(const Settings& settings) {
  nb::dict values;
  for (const Setting& setting : settings)
    values[nb::cast(valid_utf8(setting.key))] = to_python(setting.value);
  return values;
}

std::string causes_and_fixes(const std::vector<Finding>& findings) {
  std::vector<std::string> sentences;
  for (const Finding& finding : findings) {
    sentences.push_back(finding.message + ".");
    for (const Fix& fix : finding.fixes)
      sentences.push_back(fix.actions.empty()
                              ? fix.text + "."
                              : formatted("{}: `{}`.", fix.text, join(commands_of(fix), "; ")));
  }
  return printable(join(sentences, " "));
}

GraphFacts frame_facts(std::optional<uint64_t> id, const Functions& functions) {
  GraphFacts graph{.id = id};
  for (const auto& [name, file] : functions)
    graph.functions.push_back({text_of(name), text_of(file)});
  return graph;
}

class Rules {
 public:
  explicit Rules(const ByRuleKind<std::optional<nb::bytes>>& options)
      : catalog_(std::make_shared<const Catalog>(load_user_catalog(""))),
        router_(backend_router(given(options), *catalog_)) {}

  /// `names_of_kind` is asked only for the kinds that have rules, since it may import much.
  void refuse_unknown(const nb::callable& names_of_kind) const {
    for (const RuleList& list : router_.lists()) {
      if (list.rules.empty()) continue;
      const nb::object names = names_of_kind(std::string(names_of(list.kind).option));
      refuse_unknown_names(list, nb::cast<std::vector<std::string>>(names));
    }
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> texts;
    for (const RuleList& list : router_.lists()) {
      for (const RuleWarning& warning : list.warnings) {
        if (!warning.is_about_pytorch) texts.push_back(printable(warning.text()));
      }
    }
    return texts;
  }

  [[nodiscard]] nb::dict dynamo_settings(std::optional<uint64_t> id, const Functions& functions) {
    const GraphFacts frame = frame_facts(id, functions);
    try_rules(frame, RuleKind::Dynamo);
    return to_python(router_.route(frame).dynamo);
  }

  /// The rule, each backend to try with what stands in its way, and Inductor's settings.
  [[nodiscard]] nb::tuple choose(std::optional<uint64_t> id, const Functions& functions,
                                 std::vector<std::string> operators,
                                 std::vector<std::string> dtypes,
                                 const std::vector<DeviceFacts>& devices, bool training,
                                 std::optional<uint64_t> largest_result, bool has_inductor_settings,
                                 const nb::callable& places_with) {
    GraphFacts graph = frame_facts(id, functions);
    graph.operators = std::move(operators);
    graph.dtypes = std::move(dtypes);
    graph.training = training;
    graph.largest_result = largest_result;
    graph.has_inductor_settings = has_inductor_settings;
    for (const auto& [name, target, intel_id, product] : devices) {
      graph.devices.push_back({name, product.empty()
                                         ? std::nullopt
                                         : describe_gpu(target, intel_id, product, *catalog_)});
    }
    try_rules(graph, RuleKind::Backends);
    try_rules(graph, RuleKind::Inductor);
    const auto places = [&](const Settings& settings) {
      return nb::cast<CompilePlaces>(places_with(to_python(settings)));
    };
    const Choice choice = choose_backend(router_, graph, places, *catalog_);
    nb::list attempts;
    for (const Attempt& attempt : choice.attempts)
      attempts.append(
          nb::make_tuple(valid_utf8(attempt.backend), causes_and_fixes(attempt.obstacles)));
    return nb::make_tuple(valid_utf8(choice.route.rule), attempts,
                          to_python(choice.route.inductor));
  }

  /// The rules that were tried since the last call.
  std::vector<TriedRule> take_tried() { return std::exchange(tried_, {}); }

 private:
  void try_rules(const GraphFacts& graph, RuleKind kind) {
    for (const RuleList& list : router_.lists()) {
      if (list.kind != kind) continue;
      for (const Rule& rule : list.rules)
        tried_.emplace_back(list.source, valid_utf8(rule.text), router_.selects(rule, graph));
    }
  }

  static GivenRules given(const ByRuleKind<std::optional<nb::bytes>>& options) {
    GivenRules rules;
    for (size_t i = 0; i < rules.size(); ++i) {
      if (const auto& option = options.at(i)) rules.at(i) = text_of(*option);
    }
    return rules;
  }

  std::shared_ptr<const Catalog> catalog_;
  Router router_;
  std::vector<TriedRule> tried_;
};

void make_places(CompilePlaces* self, const std::vector<nb::bytes>& compilers,
                 const nb::bytes& include, const nb::bytes& torch, const nb::bytes& triton) {
  // Under the stable ABI, the Python that runs this may be newer than its headers.
  const Version python = Version::leading(Py_GetVersion()).value_or(Version{});
  new (self) CompilePlaces{texts_of(compilers), text_of(include), text_of(torch), text_of(triton),
                           Version{python.major, python.minor}};
}

}  // namespace

void bind_routing(nb::module_& module) {
  nb::class_<CompilePlaces>(module, "CompilePlaces").def("__init__", make_places);
  nb::class_<Rules>(module, "Rules")
      .def(nb::init<const ByRuleKind<std::optional<nb::bytes>>&>())
      .def("refuse_unknown", &Rules::refuse_unknown)
      .def("take_tried", &Rules::take_tried)
      .def("warnings", &Rules::warnings)
      .def("dynamo_settings", &Rules::dynamo_settings, nb::arg("id").none(), nb::arg("functions"))
      .def("choose", &Rules::choose, nb::arg("id").none(), nb::arg("functions"),
           nb::arg("operators"), nb::arg("dtypes"), nb::arg("devices"), nb::arg("training"),
           nb::arg("largest_result").none(), nb::arg("has_inductor_settings"), nb::arg("places"));
  nb::list options;
  nb::list variables;
  for (const RuleKind kind : kRuleKinds) {
    options.append(std::string(names_of(kind).option));
    variables.append(std::string(names_of(kind).variable));
  }
  module.attr("rule_options") = options;
  module.attr("rule_variables") = variables;
  module.def("did_you_mean", [](const std::string& name, const std::vector<std::string>& known) {
    return did_you_mean(name, known);
  });
  module.def("written_name", [](const std::string& name) { return written_name(name); });
}

}  // namespace willrun
