#pragma once

#include "resolve/stack.hpp"

namespace gpuenv {

// Adds ptxas and nvdisasm, where they are demanded. A tool must be as new as the toolkit and know
// every GPU, and every driver must accept the output of ptxas. A tool that is only wished for is
// left out with a warning if none fits.
void add_tools(Stack& stack, const Context& context);

}  // namespace gpuenv
