#include "model/graph.h"

#include "base/text.h"

namespace willrun {

std::string written_name(std::string_view function) {
  const std::string qualifier(function.substr(0, function.rfind('.') + 1));
  function.remove_prefix(qualifier.size());
  while (consume_prefix(function, "torch_dynamo_resume_in_"))
    function = function.substr(0, function.rfind("_at_"));
  return qualifier + std::string(function);
}

}  // namespace willrun
