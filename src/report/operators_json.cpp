#include "report/json.h"
#include "report/json_values.h"

namespace willrun {
namespace {

Json operator_json(const OperatorVerdict& verdict) {
  return Object()
      .add("name", verdict.name)
      .add("kind", verdict.is_view ? "view" : "out")
      .add("supported", !verdict.refusal)
      .add("reason",
           verdict.refusal ? text(kRefusalIds.at(static_cast<size_t>(*verdict.refusal))) : Json())
      .add("detail", text_or_null(verdict.detail))
      .add("functional", text_or_null(verdict.functional))
      .add("inplace", text_or_null(verdict.inplace))
      .add("cpu_kernel", verdict.has_cpu_kernel)
      .add("schema", text(verdict.schema))
      .done();
}

}  // namespace

std::string to_json(const OperatorReport& report) {
  return dump(Object()
                  .add("format", kJsonFormat)
                  .add("yaml", text(report.yaml))
                  .add("policy", kPolicyIds.at(static_cast<size_t>(report.policy)))
                  .add("operators", array_of(report.operators, operator_json))
                  .add("generated", text_or_null(report.generated))
                  .add("errors", array_of(report.errors, error_json))
                  .done());
}

}  // namespace willrun
