#include "model/graph.h"

#include "base/text.h"

namespace willrun {

std::string_view written_name(std::string_view function) {
  while (consume_prefix(function, "torch_dynamo_resume_in_"))
    function = function.substr(0, function.rfind("_at_"));
  return function;
}

}  // namespace willrun
