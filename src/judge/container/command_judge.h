#pragma once

#include "model/container.h"

namespace willrun {

Finding judge_command_fault(const CommandFault& fault, const ContainerImage& image);

}  // namespace willrun
